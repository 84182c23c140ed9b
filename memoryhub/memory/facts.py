"""What can be done to facts. `forgetting.actions` has the details of forgetting them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid, NotFound, TooLarge
from memoryhub.core.metadata import matches, valid_metadata
from memoryhub.memory import validation
from memoryhub.memory.citations import linking
from memoryhub.memory.forgetting import actions as forgetting
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.models import LIVE, RECALLED, Cause, ChangeKind, Fact, Status, fact_fields
from memoryhub.memory.write import Committed, Draft, NewFact, NewSource, Result, commit, commit_all
from memoryhub.memory.write.draft import FactEdit, Fields
from memoryhub.owners.scope import Can, Scope

CAUSE_OF_STATUS = {Status.HELD: Cause.PERSON, Status.SUPERSEDED: Cause.RETIRED}
KIND_OF_STATUS = {
    Status.HELD: ChangeKind.HOLD,
    Status.DISPUTED: ChangeKind.DISPUTE,
    Status.SUPERSEDED: ChangeKind.RETIRE,
}


def get(scope: Scope, fact_id: str) -> Fact:
    """One fact. To an agent, a fact that is not recalled does not exist."""
    sweeping.hold_copies_among(scope, [fact_id])
    return _as_stored(scope, fact_id)


def _as_stored(scope: Scope, fact_id: str) -> Fact:
    fact = scope.get(Fact, fact_id)
    is_hidden = fact.status not in RECALLED and not scope.can(Can.READ)
    if is_hidden or not matches(fact.metadata, scope.metadata):
        raise NotFound("No such fact.")
    return fact


def source_from(scope: Scope, *, session: str = "", message_id: str = "", quote: str = "") -> NewSource:
    """The source that a caller describes. A message that it names tells the session."""
    if message_id:
        message = linking.named_message(scope, message_id, session=session, quote=quote)
        return NewSource(session=message.session.key, message_id=message.id, quote=quote.strip())
    if quote:
        raise Invalid("A quote needs the message_id of the message that it stands in.")
    return NewSource(session=session)


def add(scope: Scope, new_facts: Sequence[NewFact]) -> list[Result]:
    """Write facts. Neighbours from one session are one change, so that a session can be undone."""
    scope.require(Can.WRITE)
    if len(new_facts) > limits.BATCH:
        raise TooLarge(f"A batch has {len(new_facts):,} facts; the limit is {limits.BATCH:,}.")
    new_facts = [_marked(scope, new) for new in new_facts]
    drafts = [
        Draft(scope, ChangeKind.ADD, session=session, new_facts=list(neighbours), said_now=True)
        for session, neighbours in groupby(new_facts, _session_of)
    ]
    return [result for committed in commit_all(drafts) for result in committed.added]


def add_one(scope: Scope, new_fact: NewFact, *, similar: int = 0) -> Committed:
    """Write one fact, for a caller that also needs the change, or so many of the facts that it may replace."""
    session = _session_of(new_fact)
    return commit(
        Draft(
            scope,
            ChangeKind.ADD,
            session=session,
            new_facts=[_marked(scope, new_fact)],
            said_now=True,
            similar=similar,
        )
    )


def _marked(scope: Scope, new_fact: NewFact) -> NewFact:
    if not scope.metadata:
        return new_fact
    return replace(new_fact, metadata=new_fact.metadata | scope.metadata)


def _session_of(new_fact: NewFact) -> str:
    return new_fact.sources[0].session if new_fact.sources else ""


def edit(
    scope: Scope,
    fact_id: str,
    *,
    version: int | None,
    session: str = "",
    message_id: str = "",
    reason: str = "",
    **changes: Any,
) -> Result:
    """Change one fact, as `edit_all` does, if it still has this version."""
    _require_right_to_edit(scope, changes)
    fact = get(scope, fact_id)
    if version not in (None, fact.version):
        raise Conflict(f"The fact is at version {fact.version}, not {version}. Read it again.")
    return edit_all(scope, [fact], changes, session=session, message_id=message_id, reason=reason).edited[
        fact.id
    ]


def edit_all(
    scope: Scope,
    facts: Sequence[Fact],
    changes: Fields,
    *,
    session: str = "",
    message_id: str = "",
    reason: str = "",
    batch: str = "",
) -> Committed:
    """Give these facts new values, as one change. `changes` has editable fields, and "topic" for a title."""
    _require_right_to_edit(scope, changes)
    edits = {fact.id: _checked_edit(fact, changes) for fact in facts}
    kind = _kind_of(list(edits.values()))
    return commit(
        Draft(
            scope, kind, session=session, message_id=message_id, reason=reason, batch=batch, fact_edits=edits
        )
    )


def _require_right_to_edit(scope: Scope, changes: Fields) -> None:
    needs_reviewer = any(fact_fields.EDITABLE.get(name) != Can.WRITE for name in changes)
    scope.require(Can.REVIEW if needs_reviewer else Can.WRITE)


def _checked_edit(fact: Fact, changes: Fields) -> FactEdit:
    edit = FactEdit(fact, dict(changes), typed=True)
    title = edit.fields.pop("topic", None)
    status = edit.after("status")
    if fact.status in (Status.FORGOTTEN, Status.ERASED):
        raise Conflict(f"This fact is {fact.status} and cannot be edited.")
    if status in (Status.FORGOTTEN, Status.ERASED):
        raise Invalid("Use the forget or erase action for that status.")
    if "text" in changes:
        edit.fields["text"] = validation.valid_text(changes["text"])
    if "section" in changes:
        edit.fields["section"] = validation.valid_section(changes["section"])
    if "metadata" in changes:
        edit.fields["metadata"] = valid_metadata(changes["metadata"])
    if changes.keys() & {"text", "section"} and fact.status not in LIVE and status not in LIVE:
        raise Conflict("This fact is superseded. Make it active before you edit it.")
    for name in changes.keys() & {"valid_from", "valid_to"}:
        edit.fields[name] = limits.valid_time(changes[name])
    validation.check_bounds(edit.after("confidence"), edit.after("valid_from"), edit.after("valid_to"))
    if edit.changes("status"):
        edit.fields |= {"cause": CAUSE_OF_STATUS.get(status, ""), "unsure": False, "merged_into": []}
    edit.let_in = fact.status == Status.HELD and status in RECALLED
    if title is not None:
        edit.move_to = validation.valid_title(title)
    return edit


def _kind_of(edits: list[FactEdit]) -> ChangeKind:
    """A change is named after the weightiest thing that it does to any of its facts."""
    if any(edit.rewords for edit in edits):
        return ChangeKind.EDIT
    if any(edit.let_in for edit in edits):
        return ChangeKind.LET_IN
    for edit in edits:
        if edit.changes("status"):
            return KIND_OF_STATUS.get(edit.after("status"), ChangeKind.EDIT)
    if any(edit.changes("verified") for edit in edits):
        return ChangeKind.VERIFY
    if any(edit.changes("pinned") for edit in edits):
        return ChangeKind.PIN
    if any(edit.move_to for edit in edits):
        return ChangeKind.MOVE
    return ChangeKind.EDIT


def forget(scope: Scope, fact_id: str, *, reason: str = "", session: str = "") -> Fact:
    scope.require(Can.WRITE)
    # A sweep for another forgetting may hold the fact just as it is read.
    with suppress(Conflict):
        return _act_on(scope, fact_id, forgetting.forget, reason=reason, session=session)
    return _act_on(scope, fact_id, forgetting.forget, reason=reason, session=session)


def restore(scope: Scope, fact_id: str, *, reason: str = "") -> Fact:
    scope.require(Can.REVIEW)
    return _act_on(scope, fact_id, forgetting.restore, reason=reason)


def lift(scope: Scope, fact_id: str, *, reason: str = "") -> Fact:
    scope.require(Can.REVIEW)
    return _act_on(scope, fact_id, forgetting.lift, reason=reason)


def _act_on(scope: Scope, fact_id: str, action: Callable[..., Committed], **options: str) -> Fact:
    """Apply an action to the fact with this id, and return the fact as it then is."""
    fact = _as_stored(scope, fact_id)
    return action(scope, [fact], **options).edited[fact.id].fact or fact
