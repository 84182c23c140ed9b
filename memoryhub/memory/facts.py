"""What can be done to a fact."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid, NotFound, TooLarge
from memoryhub.memory import wording
from memoryhub.memory.history import topic_steps
from memoryhub.memory.models import LIVE, RECALLED, Cause, Fact, FactVersion, Status, Tomb
from memoryhub.memory.write import Draft, NewFact, Result, commit
from memoryhub.memory.write.draft import check_bounds
from memoryhub.owners.scope import Can, Scope

AGENT_FIELDS = {"text", "confidence", "valid_from", "valid_to"}


def get(scope: Scope, fact_id: str) -> Fact:
    """To an agent, a fact that is not recalled does not exist."""
    fact = scope.get(Fact, fact_id)
    if fact.status not in RECALLED and not scope.can(Can.READ):
        raise NotFound("No such fact.")
    return fact


def add(scope: Scope, new: Sequence[NewFact]) -> list[Result]:
    """Write facts, as one change for each run from one session, so that a session can be undone."""
    scope.require(Can.WRITE)
    if len(new) > limits.BATCH:
        raise TooLarge(f"A batch has {len(new):,} facts; the limit is {limits.BATCH:,}.")
    runs = groupby(new, lambda fact: fact.origins[0].session if fact.origins else "")
    commit(*(Draft(scope, "add", session=session, new_facts=list(run)) for session, run in runs))
    return [fact.result for fact in new]


def edit(
    scope: Scope, fact_id: str, *, version: int | None, session: str = "", reason: str = "", **changes: Any
) -> Result:
    """Change text, confidence, valid_from or valid_to; a reviewer also topic (a title), status, verified, pinned."""
    scope.require(Can.WRITE if changes.keys() <= AGENT_FIELDS else Can.REVIEW)
    fact = get(scope, fact_id)
    if version not in (None, fact.version):
        raise Conflict(f"The fact is at version {fact.version}, not {version}. Read it again.")
    draft = Draft(scope, "edit", session=session, reason=reason)
    result = stage_edit(draft, fact, **changes)
    commit(draft)
    return result


def stage_edit(draft: Draft, fact: Fact, *, topic: str | None = None, **changes: Any) -> Result:
    status = changes.get("status", fact.status)
    if fact.status in (Status.FORGOTTEN, Status.ERASED):
        raise Conflict(f"This fact is {fact.status} and cannot be edited.")
    if status in (Status.FORGOTTEN, Status.ERASED):
        raise Invalid("Use the forget or erase action for that status.")
    if "text" in changes:
        changes["text"] = wording.valid_text(changes["text"])
        if fact.status not in LIVE and status not in LIVE:
            raise Conflict("This fact is superseded. Make it active before you edit it.")
    for name in changes.keys() & {"valid_from", "valid_to"}:
        changes[name] = limits.valid_time(changes[name])
    check_bounds(
        *(changes.get(name, getattr(fact, name)) for name in ("confidence", "valid_from", "valid_to"))
    )
    let_in = fact.status == Status.HELD and status in RECALLED
    if status != fact.status:
        causes = {Status.HELD: Cause.PERSON, Status.SUPERSEDED: Cause.RETIRED}
        changes |= {"cause": causes.get(status, ""), "unsure": False, "merged_into": []}
    draft.kind = _kind(fact, changes, moved=topic is not None, let_in=let_in)
    move_to = "" if topic is None else wording.valid_title(topic)
    return draft.edit(fact, move_to=move_to, typed=True, let_in=let_in, **changes)


def _kind(fact: Fact, changes: dict[str, Any], *, moved: bool, let_in: bool) -> str:
    changed = {name for name, value in changes.items() if getattr(fact, name) != value}
    if "text" in changed:
        return "edit"
    if let_in:
        return "let_in"
    if "status" in changed:
        return {Status.HELD: "hold", Status.DISPUTED: "dispute", Status.SUPERSEDED: "retire"}.get(
            changes["status"], "edit"
        )
    return (
        "verify" if "verified" in changed else "pin" if "pinned" in changed else "move" if moved else "edit"
    )


def forgotten(scope: Scope, fact: Fact) -> dict[str, Any]:
    """The fields of a forgotten fact. Only a person's tombstone refuses; an agent's holds."""
    return {
        "status": Status.FORGOTTEN,
        "tombstone": Tomb.CONFIRMED if scope.speaks_for_person else fact.tombstone or Tomb.PENDING,
        # Only a rewording that is kept out shares the fate of the tombstone that held it.
        "held_by": "" if fact.status in RECALLED or fact.unsure else fact.held_by,
        "unsure": False,
        "cause": "" if fact.cause == Cause.CONTESTED else fact.cause,
    }


def stage_forget(draft: Draft, fact: Fact) -> Result:
    """Forget a fact, keep a held one out, or confirm the tombstone that an agent made."""
    draft.kind = "confirm" if fact.tombstone else "keep_out" if fact.status == Status.HELD else "forget"
    return draft.edit(fact, **forgotten(draft.scope, fact))


def stage_restore(draft: Draft, fact: Fact) -> Result:
    """Reverse a forgetting and all that it reached, or bring back a superseded fact."""
    if fact.status in LIVE:
        raise Conflict("This fact is not forgotten.")
    draft.kind = "restore"
    state: dict[str, Any] = {"status": Status.ACTIVE, "cause": "", "merged_into": []}
    if fact.status == Status.FORGOTTEN:
        before = fact.versions.exclude(status=Status.FORGOTTEN).latest("version")
        state = {name: getattr(before, name) for name in state}
        if before.status == Status.HELD and not before.cause:
            state["status"] = Status.ACTIVE
        _restore_summaries(draft, fact.versions.filter(version__gt=before.version))
    _lift_twins(draft, fact)
    return draft.edit(fact, tombstone="", held_by="", **state)


def _lift_twins(draft: Draft, fact: Fact) -> None:
    """Two tombstones with one wording would each refuse the other's fact."""
    for twin in draft.scope.rows(Fact).filter(fingerprint=fact.fingerprint):
        if twin.status == Status.FORGOTTEN and twin.tombstone and twin.id not in draft.fact_edits:
            draft.edit(twin, tombstone="", held_by="")


def _restore_summaries(draft: Draft, versions: Iterable[FactVersion]) -> None:
    for version in versions:
        for before, after in topic_steps(draft.scope, version.number):
            if before and before.summary and not after.summary and not after.topic.summary:
                draft.edit_topic(after.topic, summary=before.summary, lenient=True)


def stage_lift(draft: Draft, fact: Fact) -> Result:
    """Let a forgotten text be learned again. The fact itself stays forgotten."""
    if not fact.tombstone:
        raise Conflict("This fact has no tombstone.")
    draft.kind = "lift"
    _lift_twins(draft, fact)
    return draft.edit(fact, tombstone="", held_by="")


STAGES = {"forget": stage_forget, "restore": stage_restore, "lift": stage_lift}


def _alone(
    action: str, ability: Can, scope: Scope, fact_id: str, *, reason: str = "", session: str = ""
) -> Fact:
    scope.require(ability)
    fact = get(scope, fact_id)
    draft = Draft(scope, action, reason=reason, session=session)
    result = STAGES[action](draft, fact)
    commit(draft)
    return result.fact or fact


forget = partial(_alone, "forget", Can.WRITE)
restore = partial(_alone, "restore", Can.REVIEW)
lift = partial(_alone, "lift", Can.REVIEW)
