"""Forgetting facts, restoring them, and lifting their tombstones. Each call is one change."""

from collections.abc import Iterable, Sequence

from memoryhub.core.errors import Conflict
from memoryhub.memory.history import before_summaries_were_reset
from memoryhub.memory.models import (
    LIVE,
    RECALLED,
    Cause,
    ChangeKind,
    Fact,
    FactVersion,
    Status,
    TombstoneState,
)
from memoryhub.memory.write import Committed, Draft, commit
from memoryhub.memory.write.draft import Fields
from memoryhub.owners.scope import Can, Scope


def forgotten_fields(scope: Scope, fact: Fact) -> Fields:
    """The fields of a fact that this scope forgets. A person's tombstone refuses, and an agent's only holds."""
    fields: Fields = {"status": Status.FORGOTTEN, "unsure": False}
    if scope.speaks_for_person:
        fields["tombstone"] = TombstoneState.CONFIRMED
    else:
        fields["tombstone"] = fact.tombstone or TombstoneState.PENDING
    # Only a rewording that is kept out stays tied to the tombstone that held it.
    if fact.status in RECALLED or fact.unsure:
        fields["held_by"] = ""
    if fact.cause == Cause.CONTESTED:
        fields["cause"] = ""
    return fields


def forget(
    scope: Scope, facts: Sequence[Fact], *, reason: str = "", session: str = "", batch: str = ""
) -> Committed:
    """Forget facts. This keeps a held fact out, and confirms a tombstone that an agent made."""
    scope.require(Can.WRITE)
    draft = Draft(scope, forgetting_kind(facts), reason=reason, session=session, batch=batch)
    for fact in facts:
        draft.edit(fact, **forgotten_fields(scope, fact))
    return commit(draft)


def forgetting_kind(facts: Sequence[Fact]) -> ChangeKind:
    """What forgetting these facts amounts to."""
    if all(fact.tombstone for fact in facts):
        return ChangeKind.CONFIRM
    if all(fact.status == Status.HELD for fact in facts):
        return ChangeKind.KEEP_OUT
    return ChangeKind.FORGET


def restore(scope: Scope, facts: Sequence[Fact], *, reason: str = "", batch: str = "") -> Committed:
    """Reverse the forgetting of these facts, with all that followed from it, or bring superseded ones back."""
    scope.require(Can.REVIEW)
    draft = Draft(scope, ChangeKind.RESTORE, reason=reason, batch=batch)
    for fact in facts:
        add_restoring(draft, fact)
    return commit(draft)


def add_restoring(draft: Draft, fact: Fact) -> None:
    """Add to a draft the edits that restore one fact."""
    if fact.status in LIVE:
        raise Conflict("This fact is not forgotten.")
    state: Fields = {"status": Status.ACTIVE, "cause": "", "merged_into": []}
    if fact.status == Status.FORGOTTEN:
        before = fact.versions.exclude(status=Status.FORGOTTEN).latest("version")
        state = {name: getattr(before, name) for name in state}
        if before.status == Status.HELD and not before.cause:
            state["status"] = Status.ACTIVE
        _restore_summaries(draft, fact.versions.filter(version__gt=before.version))
    _lift_same_wording(draft, fact)
    draft.edit(fact, tombstone="", held_by="", **state)


def lift(scope: Scope, facts: Sequence[Fact], *, reason: str = "") -> Committed:
    """Let these forgotten texts be learned again. The facts themselves stay forgotten."""
    scope.require(Can.REVIEW)
    draft = Draft(scope, ChangeKind.LIFT, reason=reason)
    for fact in facts:
        if not fact.tombstone:
            raise Conflict("This fact has no tombstone.")
        _lift_same_wording(draft, fact)
        draft.edit(fact, tombstone="", held_by="")
    return commit(draft)


def _lift_same_wording(draft: Draft, fact: Fact) -> None:
    """Another tombstone with the same wording would refuse this fact, so it is lifted too."""
    for other in draft.scope.rows(Fact).filter(fingerprint=fact.fingerprint):
        if other.status == Status.FORGOTTEN and other.tombstone and other.id not in draft.fact_edits:
            draft.edit(other, tombstone="", held_by="")


def _restore_summaries(draft: Draft, versions: Iterable[FactVersion]) -> None:
    """Put back the summaries that were reset with these versions, unless a new one has been set since."""
    for version in versions:
        for before in before_summaries_were_reset(draft.scope, version.number):
            if not before.topic.summary:
                draft.edit_topic(before.topic, summary=before.summary, lenient=True)
