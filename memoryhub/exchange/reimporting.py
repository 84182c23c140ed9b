"""Importing a file again: what it no longer says leaves memory, and what release 0.1.0 stripped is put back.

A file is known only by its name, which another file may share. So a fact is retired at once only where the rest shows
that the file is the same one. In doubt, a person is asked.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryhub.consolidation import proposing
from memoryhub.consolidation.models import Proposal
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.exchange import formats
from memoryhub.exchange.items import DEFAULT_TOPIC
from memoryhub.exchange.models import Import
from memoryhub.memory import digests, sections
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import (
    LIVE,
    RECALLED,
    Cause,
    Change,
    ChangeKind,
    Fact,
    FactVersion,
    Source,
    Status,
)
from memoryhub.memory.undoing.writers import sources_of_import
from memoryhub.memory.write import Draft, NewFact, commit
from memoryhub.memory.write.draft import Fields
from memoryhub.normalize import fold_wording
from memoryhub.notes.likeness import is_alike
from memoryhub.owners.scope import Scope

# Past this many pairs of old and new facts in one file, they are not compared, and a person decides.
MAX_COMPARISONS = 1_000_000
RETIRED: Fields = {"status": Status.SUPERSEDED, "cause": Cause.RETIRED}
ACTIVE: Fields = {"status": Status.ACTIVE, "cause": ""}


def earlier_sources(scope: Scope, batch: str) -> QuerySet[Source]:
    """What other imports gave, and still give."""
    given = scope.rows(Source).filter(kind=ChangeKind.IMPORT, via="", undone=False)
    return given.exclude(Q(batch=batch) | Q(ref=""))


def stripped_facts(scope: Scope, new_facts: Sequence[NewFact]) -> list[Fact | None]:
    """For each new fact, what release 0.1.0 stored of the same line, without its section, expiry or metadata."""
    keys = [(digests.digest(scope.owner.secret, new.text), new.sources[0].ref) for new in new_facts]
    wanted = {
        digest
        for (digest, _), new in zip(keys, new_facts, strict=True)
        if new.section or new.valid_to or new.metadata
    }
    versions = scope.rows(FactVersion).filter(digest__in=wanted, section_digest="", version=1)
    first_digests = dict(versions.values_list("fact_id", "digest"))
    # Only that release wrote sources without a digest.
    released = Source.objects.filter(
        fact_id__in=first_digests, kind=ChangeKind.IMPORT, digest="", undone=False
    )
    candidates = defaultdict(list)
    for source in scope.checked(released.select_related("fact__topic").order_by("fact_id")):
        if source.fact.status not in (Status.FORGOTTEN, Status.ERASED) and not source.fact.topic.gone:
            candidates[first_digests[source.fact_id], source.ref].append(source.fact)
    found: list[Fact | None] = []
    for key, new in zip(keys, new_facts, strict=True):
        fitting = [fact for fact in candidates[key] if fact.section in ([], new.section)]
        found.append(fitting[0] if fitting else None)
        if fitting:
            candidates[key].remove(fitting[0])
    return found


def repair(draft: Draft, new_facts: Sequence[NewFact]) -> None:
    """Complete the stripped facts in place. Each new fact is then made a duplicate of the one that it completed."""
    for new, fact in zip(new_facts, stripped_facts(draft.scope, new_facts), strict=True):
        if fact is not None:
            draft.edit(fact, section=new.section, metadata=fact.metadata or new.metadata)
            if new.valid_to and not (fact.valid_from or fact.valid_to):
                draft.fact_edits[fact.id].fields["valid_to"] = new.valid_to
            new.topic = fact.topic
            new.text = fact.text
            new.metadata = fact.metadata or new.metadata
    commit(draft)


def match_plain_facts(scope: Scope, new_facts: Sequence[NewFact]) -> None:
    """A section that only repeats the topic's title does not set a fact apart from the same text in that topic."""
    secret = scope.owner.secret
    by_key = defaultdict(list)
    for new in new_facts:
        if isinstance(new.topic, str) and sections.is_only(new.section, new.topic):
            by_key[digests.title_key(secret, new.topic), digests.digest(secret, new.text)].append(new)
    fingerprints = {digests.fingerprint(secret, same[0].text) for same in by_key.values()}
    plain = scope.rows(Fact).filter(fingerprint__in=fingerprints, section_digest="", status__in=LIVE)
    for key in plain.values_list("topic__key", "digest"):
        for new in by_key[key]:
            new.section = []


@dataclass
class Leftovers:
    """The facts that earlier imports took from these files, and that this one did not find there."""

    retire: list[Fact] = field(default_factory=list)
    ask: list[Fact] = field(default_factory=list)


def leftovers(scope: Scope, record: Import) -> Leftovers:
    own = sources_of_import(scope, record.id)
    earlier = earlier_sources(scope, record.id)
    given_again = Exists(Source.objects.filter(fact_id=OuterRef("fact_id"), batch=record.id))
    # An earlier import is of the same files if it shares a fact with this one.
    related = set(earlier.filter(given_again).values_list("batch", flat=True).distinct())
    in_these_files = Q(ref__in=own.values("ref"))
    if any(formats.known()[name].find_folders for name in record.formats):
        # A folder is imported whole, so a file that is missing from it has been deleted.
        in_these_files |= Q(batch__in=Import.objects.filter(pk__in=related, name=record.name).values("id"))
    missing = earlier.filter(in_these_files, ~given_again, fact__status__in=RECALLED)
    by_file: defaultdict[str, dict[str, Source]] = defaultdict(dict)
    for source in scope.checked(missing.select_related("fact__topic").order_by("id")):
        by_file[source.ref][source.fact_id] = source

    present_ids = defaultdict(list)
    if by_file:
        for ref, fact_id in own.values_list("ref", "fact_id").iterator():
            if ref in by_file:
                present_ids[ref].append(fact_id)

    found = Leftovers()
    for ref, sources in by_file.items():
        others = Source.objects.filter(fact_id__in=sources, undone=False).exclude(
            Q(kind=ChangeKind.IMPORT, ref=ref, via="")
        )
        given_by_others = set(others.values_list("fact_id", flat=True))
        old = [source.fact for source in sources.values() if source.fact_id not in given_by_others]
        present = scope.each(Fact.objects.defer("vector"), present_ids[ref]).values()
        is_related = any(source.batch in related for source in sources.values())
        _sort_out(found, old, list(present), record, is_related=is_related)
    return found


def _sort_out(
    found: Leftovers, old: list[Fact], present: list[Fact], record: Import, *, is_related: bool
) -> None:
    """Decide on one file's leftovers, by how much of the earlier file is still there."""
    new = [fact for fact in present if fact.recorded_at >= record.created_at]
    unchanged = len(present) - len(new)
    continued = 0
    if len(old) * len(new) <= MAX_COMPARISONS:
        statements = "\n".join(fold_wording(" ".join([*fact.section, fact.text])) for fact in new)
        for fact in old:
            is_part_of_one = fold_wording(fact.text.strip("*")).replace("*", "") in statements.replace(
                "*", ""
            )
            # Likeness alone proves little, unless something else ties the two imports together.
            peers = [other for other in new if is_related or _share_a_topic(fact, other)]
            if is_part_of_one or any(is_alike(_stated(fact), _stated(other)) for other in peers):
                continued += 1
    still_there = unchanged + continued
    if still_there and 2 * still_there >= unchanged + len(old):
        found.retire += [fact for fact in old if not (fact.verified or fact.pinned)]
        found.ask += [fact for fact in old if fact.verified or fact.pinned]
    elif still_there or is_related:
        found.ask += old


def _stated(fact: Fact) -> str:
    return sections.stated(fact.section[-1:], fact.text)


def _share_a_topic(one: Fact, other: Fact) -> bool:
    return one.topic_id == other.topic_id and one.topic.title != DEFAULT_TOPIC


def retire(draft: Draft, facts: Iterable[Fact]) -> None:
    """Retire these facts. Those that an earlier import retired, and that this one gave again, come back."""
    for fact in facts:
        draft.edit(fact, **RETIRED)
    given = sources_of_import(draft.scope, draft.batch).values("fact_id")
    for fact in _retired_by(draft.scope, draft.scope.rows(Change).filter(kind=ChangeKind.IMPORT)).filter(
        pk__in=given
    ):
        draft.edit(fact, **ACTIVE)
    commit(draft)


def ask_about(scope: Scope, facts: Iterable[Fact]) -> None:
    """Propose to drop these facts, in one proposal for each topic."""
    by_topic = defaultdict(list)
    for fact in facts:
        by_topic[fact.topic].append(fact)
    for topic, theirs in by_topic.items():
        topic.refresh_from_db()
        snapshot = Snapshot.of(scope, topic, local_models())
        rewrites = [Rewrite([fact], []) for fact in snapshot.facts if fact in theirs]
        if hunks := proposing.checked(snapshot, rewrites, beside=proposing.waiting_hunks(scope, topic)):
            proposing.store(snapshot, hunks, author=Proposal.Author.FOLDER)


def bring_back(scope: Scope, batch: str) -> None:
    """When an import is undone, what it retired returns, if another import still gives it."""
    draft = Draft(scope, ChangeKind.UNDO, reason="Undo of an import")
    retired = _retired_by(scope, scope.rows(Change).filter(batch__gt="", batch=batch))
    for fact in scope.checked(retired.filter(pk__in=earlier_sources(scope, batch).values("fact_id"))):
        draft.edit(fact, **ACTIVE)
    commit(draft)


def _retired_by(scope: Scope, changes: QuerySet[Change]) -> QuerySet[Fact]:
    """The retired facts that one of these changes touched last."""
    last_change = changes.filter(owner_id=OuterRef("owner_id"), number=OuterRef("number"))
    return scope.rows(Fact).filter(Exists(last_change), **RETIRED)
