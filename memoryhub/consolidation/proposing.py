"""Checking rewrites and storing them as proposals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memoryhub.consolidation import checking, reading
from memoryhub.consolidation.aligning import aligned
from memoryhub.consolidation.models import Hunk, Proposal, hunk_side, section_for
from memoryhub.consolidation.snapshot import Rewrite, Snapshot, state_of
from memoryhub.core import limits
from memoryhub.core.digests import keyed
from memoryhub.core.errors import Conflict
from memoryhub.core.sql import insert
from memoryhub.core.transactions import writing
from memoryhub.memory import queries, recency, validation
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import ChangeKind, Fact, Status, Topic
from memoryhub.memory.write import Draft
from memoryhub.memory.write.policy import DENIED_WRITE, DeniedByRule, Policy
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.scope import Can, Scope
from memoryhub.webhook.announcing import announce


def _kind_by_shape(rewrite: Rewrite) -> Hunk.Kind:
    if not rewrite.old:
        return Hunk.Kind.ADD
    if not rewrite.new:
        return Hunk.Kind.DROP
    if len(rewrite.old) > len(rewrite.new):
        return Hunk.Kind.MERGE
    return Hunk.Kind.EDIT


def _parts_taken(hunk: Hunk) -> set[str]:
    """What no other hunk may share with this one: its key, its facts, and the topic's summary."""
    parts = {hunk.key, *(side["id"] for side in hunk.old)}
    if hunk.kind == Hunk.Kind.SUMMARY:
        parts.add("summary")
    return parts


def hunk_of(snapshot: Snapshot, rewrite: Rewrite) -> Hunk:
    secret, topic = snapshot.scope.owner.secret, snapshot.topic
    old, new = rewrite.old, rewrite.new
    before = [
        hunk_side(fact.text, fact.section) | {"id": fact.id, "state": state_of(secret, fact)} for fact in old
    ]
    sections = rewrite.sections or [section_for(text, before) for text in new]
    if rewrite.kind == Hunk.Kind.SUMMARY and topic.summary:
        before = [{"id": topic.id, "text": topic.summary, "flags": []}]
    proposed = [
        topic.id,
        str(rewrite.kind),
        sorted(fact.digest for fact in old),
        sorted(map(collapse_spaces, new)),
    ]
    if any(sections) or any(fact.section for fact in old):
        proposed.append(repr([sorted(fact.section_digest for fact in old), sorted(sections)]))
    if old and old[0].metadata_digest:
        proposed.append(old[0].metadata_digest)
    return Hunk(
        owner_id=topic.owner_id,
        kind=rewrite.kind or _kind_by_shape(rewrite),
        before=before,
        after=[hunk_side(text, section) for text, section in zip(new, sections, strict=True)],
        key=keyed(secret, repr(proposed)),
    )


def _by_metadata(rewrite: Rewrite) -> list[Rewrite]:
    """Facts whose metadata differ are never merged. Each group is rewritten, and checked, by itself."""
    groups = defaultdict(list)
    for fact in rewrite.old:
        groups[fact.metadata_digest].append(fact)
    if len(groups) < 2:
        return [rewrite]
    changed = (old for old in groups.values() if [fact.text for fact in old] != rewrite.new)
    return [replace(rewrite, old=old) for old in changed]


def waiting_hunks(scope: Scope, topic: Topic) -> list[Hunk]:
    """The hunks of this topic that can still be accepted."""
    proposals = list(
        reading.with_hunks(scope.rows(Proposal).filter(topic=topic, status=Proposal.Status.OPEN))
    )
    reading.mark_stale(proposals)
    return [hunk for proposal in proposals for hunk in reading.waiting(proposal) if not hunk.stale]


def checked(snapshot: Snapshot, rewrites: Iterable[Rewrite], *, beside: Sequence[Hunk] = ()) -> list[Hunk]:
    """The new hunks among these rewrites, with their flags."""
    hunks = _new_hunks(snapshot, rewrites, beside)
    checking.flag(snapshot, hunks, among=[*hunks, *beside])
    return hunks


def _new_hunks(snapshot: Snapshot, rewrites: Iterable[Rewrite], beside: Sequence[Hunk]) -> list[Hunk]:
    """Without those that a person has rejected, or that overlap an earlier one or one `beside`."""
    scope = snapshot.scope
    hunks = [hunk_of(snapshot, part) for rewrite in rewrites for part in _by_metadata(rewrite)]
    rejected = scope.rows(Hunk).filter(key__in=[hunk.key for hunk in hunks], decision=Hunk.Decision.REJECTED)
    known = set(rejected.exclude(decided_by__startswith="rule:").values_list("key", flat=True))

    taken = known.union(*map(_parts_taken, beside))
    kept = []
    for hunk in hunks:
        if hunk.kind == Hunk.Kind.SUMMARY and (
            hunk.texts[0] in ("", snapshot.summary) or Sieve.of(scope).catches(hunk.texts)[0]
        ):
            continue
        if taken.isdisjoint(_parts_taken(hunk)):
            taken |= _parts_taken(hunk)
            kept.append(hunk)
    return kept


def stake_of(hunks: list[Hunk]) -> str:
    # In a conflict a person chooses which fact stands, so nothing is lost unseen.
    if any("lost" in hunk.flags for hunk in hunks if hunk.kind != Hunk.Kind.SUPERSEDE):
        return Proposal.Stake.LOSS
    touched = Fact.objects.filter(pk__in=[side["id"] for hunk in hunks for side in hunk.old][: limits.BATCH])
    return Proposal.Stake.OFTEN_RECALLED if touched.filter(recency.OFTEN_RECALLED).exists() else ""


def store(snapshot: Snapshot, hunks: list[Hunk], *, author: str) -> Proposal:
    topic = snapshot.topic
    proposal = Proposal(
        owner=snapshot.scope.owner,
        topic=topic,
        version=topic.version,
        checked_version=topic.version,
        status=Proposal.Status.OPEN if hunks else Proposal.Status.EMPTY,
        author=author,
        stake=stake_of(hunks),
        actor=str(snapshot.scope.actor),
        facts=len(snapshot.facts),
        characters=sum(len(fact.text) for fact in snapshot.facts),
    )
    with writing():
        # What was forgotten or erased while the models ran must not come back in a hunk.
        gone = Fact.objects.filter(topic=topic, status__in=[Status.FORGOTTEN, Status.ERASED])
        if {fact.id for fact in snapshot.facts}.intersection(gone.values_list("id", flat=True)):
            raise Conflict("A fact of this topic was forgotten meanwhile. Read it again.")
        proposal.save()
        # The hunks get new ids in the order in which they are shown, the riskiest first.
        ordered = sorted(hunks, key=lambda hunk: ("lost" not in hunk.flags, not hunk.flags))
        insert(
            [
                Hunk(
                    **{name: getattr(hunk, name) for name in ("owner_id", "kind", "before", "after", "key")},
                    proposal=proposal,
                )
                for hunk in ordered
            ]
        )
        announce(snapshot.scope, "proposal", [proposal.id] if hunks else [])
    return proposal


def from_outside(
    scope: Scope, *, topic_id: str, version: int, facts: Sequence[str], summary: str | None = None
) -> Proposal:
    """A whole-topic rewrite from any tool, aligned into hunks and checked like our own."""
    scope.require(Can.WRITE)
    # The answer shows the topic's facts.
    sweeping.finish(scope)
    topic = scope.get(queries.visible_topics(scope), topic_id)
    if version != topic.version:
        raise Conflict(f"The topic is at version {topic.version}, not {version}. Read it again.")
    bullets = [(validation.valid_text(text), ()) for text in facts]
    summarised = Rewrite([], [validation.valid_summary(summary or "")], Hunk.Kind.SUMMARY)
    snapshot = Snapshot.of(scope, topic, local_models())
    _refuse_what_rules_deny(snapshot, [text for text, _ in bullets])
    hunks = _new_hunks(snapshot, [*aligned(snapshot, snapshot.facts, bullets), summarised], ())
    is_long = checking.is_long(hunks)
    # Without the models every changed text is flagged "unsure", until the job has checked it.
    checking.flag(replace(snapshot, models=None) if is_long else snapshot, hunks, among=hunks)
    with writing():
        proposal = store(snapshot, hunks, author=Proposal.Author.OUTSIDE)
        if is_long:
            checking.check_later(scope, proposal)
    return proposal


def _refuse_what_rules_deny(snapshot: Snapshot, texts: list[str]) -> None:
    """A proposal would store such a text, although it could never be applied."""
    policy = Policy(Draft(snapshot.scope, ChangeKind.CONSOLIDATE))
    new = set(texts) - {fact.text for fact in snapshot.facts}
    if any(policy.on_write(snapshot.topic, text).denied_by for text in new):
        with writing():
            policy.record()
        raise DeniedByRule(DENIED_WRITE)
