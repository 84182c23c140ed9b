"""Taking back all that one writer gave: a session or an import."""

from collections.abc import Collection, Iterable

from django.db.models import F, Q, QuerySet

from memoryhub.core.errors import Invalid
from memoryhub.memory import history
from memoryhub.memory.forgetting.actions import add_restoring
from memoryhub.memory.models import (
    LIVE,
    Cause,
    Change,
    ChangeKind,
    Fact,
    FactVersion,
    Source,
    Status,
    Topic,
    TopicVersion,
)
from memoryhub.memory.undoing import replacements
from memoryhub.memory.undoing.reversal import NEVER_ADDED, Kept, Reversal, Undone
from memoryhub.memory.write import Draft
from memoryhub.memory.write.draft import FactEdit
from memoryhub.owners.scope import Can, Scope

# An import is undone in changes of this many sources, so that neither memory nor the lock grows with it.
SOURCES_AT_ONCE = 2000
FORGETTINGS = (ChangeKind.FORGET, ChangeKind.DELETE_TOPIC)
# An agent can edit these too, and no source records who set them.
DETAILS = ("confidence", "valid_from", "valid_to")
STAYS_FORGOTTEN = "The session forgot it, and it stays forgotten."


def sources_of_session(scope: Scope, session: str) -> QuerySet[Source]:
    """What an import says of a session belongs to the import."""
    return scope.rows(Source).filter(session=session).exclude(Q(session="") | Q(kind=ChangeKind.IMPORT))


def sources_of_import(scope: Scope, batch: str) -> QuerySet[Source]:
    # The first condition lets the database use its partial index.
    return Source.objects.filter(batch__gt="", batch=batch, owner_id=scope.owner.id)


def forgotten_by_session(scope: Scope, session: str) -> QuerySet[Fact]:
    """The facts that this session forgot, and that still are forgotten."""
    changes = _changes_of_session(scope, session).filter(kind__in=FORGETTINGS)
    versions = scope.rows(FactVersion).filter(number__in=changes.values("number"), status=Status.FORGOTTEN)
    return Fact.objects.filter(pk__in=versions.values("fact_id"), status=Status.FORGOTTEN).order_by("id")


def undo_session(scope: Scope, session: str, *, restore: Collection[str] = ()) -> Undone:
    """Take back what a session wrote. What it forgot stays forgotten, except the facts in `restore`."""
    scope.require(Can.REVIEW)
    forgotten = {fact.id: fact for fact in scope.checked(forgotten_by_session(scope, session))}
    if not forgotten.keys() >= set(restore):
        raise Invalid(
            "Only a fact that this session forgot, and that still is forgotten, can be restored with it."
        )
    sources = sources_of_session(scope, session)
    reversal = Reversal(Draft(scope, ChangeKind.UNDO, reason="Undo of everything that a session wrote"))
    for fact_id in restore:
        add_restoring(reversal.draft, forgotten.pop(fact_id))
    returning = _revert_edits(reversal, _changes_of_session(scope, session).filter(kind=ChangeKind.EDIT))
    returning |= replacements.revert(reversal, _changes_of_session(scope, session))
    change = _take_back(reversal, sources.filter(undone=False), also={*restore, *returning})
    kept = [Kept(fact.id, why) for fact, why in reasons(left_by(sources))]
    kept += [Kept(fact_id, STAYS_FORGOTTEN) for fact_id in forgotten]
    return Undone(change, len(kept), kept)


def undo_import(scope: Scope, batch: str) -> None:
    """Take back what an import gave. Called again after an interruption, this goes on."""
    scope.require(Can.REVIEW)
    standing = sources_of_import(scope, batch).filter(undone=False).order_by("-id")
    while sources := list(standing[:SOURCES_AT_ONCE]):
        _take_back(Reversal(Draft(scope, ChangeKind.UNDO, reason="Undo of an import")), sources)
    # An import can also make topics that have no facts.
    changes = scope.rows(Change).filter(batch__gt="", batch=batch)
    created = (
        scope.rows(TopicVersion).filter(number__in=changes.values("number"), version=1).values("topic_id")
    )
    reversal = Reversal(Draft(scope, ChangeKind.UNDO, reason="Undo of an import"))
    reversal.created_topics += Topic.objects.filter(pk__in=created, gone="", size=0)
    reversal.apply_support(replacements.revert(reversal, changes))
    reversal.commit()


def left_by(sources: QuerySet[Source]) -> QuerySet[Fact]:
    """The facts that a writer gave, and that are in memory although the writer has been undone."""
    reverted_edit = Q(kind=ChangeKind.EDIT) & ~Q(digest=F("fact__digest"))
    given = sources.filter(undone=True).exclude(reverted_edit).values("fact_id")
    return Fact.objects.filter(pk__in=given, status__in=LIVE).defer("vector").order_by("id")


def reasons(facts: Iterable[Fact]) -> list[tuple[Fact, str]]:
    """Each fact of `left_by`, with why it stayed."""
    by_id = {fact.id: fact for fact in facts}
    standing = Source.objects.filter(fact_id__in=by_id, undone=False).order_by("id")
    latest = {source.fact_id: source for source in standing}
    return [(fact, _reason(fact, latest.get(fact.id))) for fact in by_id.values()]


def _reason(fact: Fact, source: Source | None) -> str:
    if fact.verified:
        return "A person verified it."
    if source is None or source.via:
        return "It was merged with a fact that another writer gave."
    if source.kind == ChangeKind.IMPORT:
        return "An import also gave it."
    writer = "A session" if source.session else "A person or a program"
    if source.kind == ChangeKind.EDIT:
        return f"{writer} has reworded it since."
    return f"{writer} also wrote it."


def _changes_of_session(scope: Scope, session: str) -> QuerySet[Change]:
    return scope.rows(Change).filter(session=session).exclude(session="")


def _take_back(reversal: Reversal, sources: Iterable[Source], also: Collection[str] = ()) -> Change | None:
    reversal.undone = {source.id: source for source in reversal.draft.scope.checked(sources)}
    staying = reversal.apply_support(also)
    support = reversal.support()
    support.load(fact.id for fact in staying)
    for fact in staying:
        if not fact.verified and (earlier := support.wording_to_return_to(fact)):
            _return_to(reversal, fact, earlier)
    return reversal.commit(of_writer=True)


def _return_to(reversal: Reversal, fact: Fact, earlier: FactVersion) -> None:
    """Give a fact an earlier wording. If that has been forgotten or erased since, the fact goes instead."""
    if not earlier.text or reversal.is_refused(earlier.text):
        reversal.set_fields(fact, NEVER_ADDED)
    else:
        reversal.set_fields(fact, {"text": earlier.text})


def _revert_edits(reversal: Reversal, edits: QuerySet[Change]) -> set[str]:
    """Reverse what these edits did besides rewording, where nobody has changed it since.

    Returns the ids of the facts that come back: an edit into a known fact retires the edited one.
    """
    draft = reversal.draft
    returning = set()
    for change in edits.order_by("-number"):
        for before, after in history.fact_steps(draft.scope, change.number):
            fact = after.fact
            if before is None or fact.verified or fact.status in (Status.FORGOTTEN, Status.ERASED):
                continue
            edit = draft.fact_edits.get(fact.id) or FactEdit(fact, {})
            for name in DETAILS:
                if getattr(before, name) != getattr(after, name) == edit.after(name):
                    reversal.set_fields(fact, {name: getattr(before, name)})
            retired_by_it = (
                before.status in LIVE and after.cause == Cause.RETIRED and fact.version == after.version
            )
            if retired_by_it and not reversal.is_refused(fact.text):
                reversal.set_fields(fact, {"status": before.status, "cause": before.cause})
                returning.add(fact.id)
    return returning
