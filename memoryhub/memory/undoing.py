"""Undo is a new change that puts earlier states back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from memoryhub.core.errors import Conflict
from memoryhub.memory import history
from memoryhub.memory.models import (
    LIVE,
    TOPIC_STATE,
    Cause,
    Change,
    ChangeKind,
    Fact,
    FactState,
    Gone,
    Source,
    Status,
    Topic,
    fact_fields,
)
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.scope import Can, Scope

NEVER_ADDED = {"status": Status.SUPERSEDED, "cause": Cause.UNDONE, "unsure": False, "held_by": ""}


@dataclass
class Undone:
    change: Change | None
    # Facts that were left as they are, because something else has changed them since.
    skipped: int


def _state(row: FactState) -> dict[str, Any]:
    return {name: getattr(row, name) for name in fact_fields.STATE}


def undo(scope: Scope, change_id: str, *, reason: str = "") -> Change:
    """Reverse one change, whole or not at all."""
    scope.require(Can.REVIEW)
    change = scope.get(Change, change_id)
    if change.kind == ChangeKind.ERASE:
        raise Conflict("An erasure cannot be undone.")
    draft = Draft(
        scope,
        ChangeKind.UNDO,
        reason=reason or f"Undo of change {change.number}",
        detail={"undoes": change.number},
    )
    blocked = _stage(draft, [change], whole=True)
    made = None if blocked else commit(draft).change
    if made is None:
        raise Conflict(
            "This change cannot be undone: it has been undone already, or what it touched has changed since."
        )
    return made


def undo_all(scope: Scope, changes: QuerySet[Change], *, reason: str, keep: Collection[str] = ()) -> Undone:
    """Reverse many changes as one. Facts that have changed since are left, and those in `keep` stay added."""
    scope.require(Can.REVIEW)
    draft = Draft(scope, ChangeKind.UNDO, reason=reason)
    skipped = _stage(
        draft,
        scope.checked(changes.exclude(kind=ChangeKind.ERASE).order_by("-number")),
        whole=False,
        keep=keep,
    )
    return Undone(commit(draft).change, skipped)


def written_by_others(fact_ids: QuerySet[Any, Any], *, own: Q) -> set[str]:
    """Those of the facts that have a source besides the `own` ones. An edit does not say the same again."""
    others = Source.objects.filter(fact_id__in=fact_ids).exclude(own | Q(kind=ChangeKind.EDIT))
    return set(others.values_list("fact_id", flat=True))


def undo_session(scope: Scope, session: str) -> Undone:
    written = scope.rows(Change).filter(session=session).exclude(session="")
    taught = scope.rows(Source).filter(session=session).values("fact_id")
    keep = written_by_others(taught, own=Q(session=session))
    return undo_all(scope, written, reason="Undo of everything that a session wrote", keep=keep)


def _stage(draft: Draft, changes: Iterable[Change], *, whole: bool, keep: Collection[str] = ()) -> int:
    """Walk back from the newest change. Returns how many facts and topics stood in the way."""
    states: dict[str, tuple[Fact, dict[str, Any]]] = {}
    topics: dict[str, tuple[Topic, dict[str, Any]]] = {}
    created: list[Topic] = []
    blocked = set()
    for change in changes:
        for before, after in history.fact_steps(draft.scope, change.number):
            fact, state = states.get(after.fact_id) or (after.fact, _state(after.fact))
            # States, not version numbers: undoing a later change makes an earlier one undoable again.
            erased = (before and not before.text) or not fact.text
            if _unheld(state) != _unheld(_state(after)) or erased or (not before and fact.id in keep):
                blocked.add(fact.id)
            else:
                states[fact.id] = (fact, _state(before) if before else state | NEVER_ADDED)
        for earlier, later in history.topic_steps(draft.scope, change.number):
            if earlier is None:
                created.append(later.topic)
                continue
            topic, fields = topics.setdefault(later.topic_id, (later.topic, {}))
            for name in TOPIC_STATE:
                if getattr(earlier, name) == getattr(later, name):
                    continue
                if fields.get(name, getattr(topic, name)) == getattr(later, name) and earlier.title:
                    fields[name] = getattr(earlier, name)
                elif name != "gone":
                    blocked.add(topic.id)
    for fact, state in states.values():
        draft.edit(fact, typed=False, move_to="", let_in=_was_let_in(state), **state)
    for topic, fields in topics.values():
        if fields:
            draft.edit_topic(topic, lenient=not whole, **fields)
    _remove_emptied(draft, created)
    return len(blocked)


def _was_let_in(state: dict[str, Any]) -> bool:
    return bool(state["held_by"]) and state["status"] != Status.HELD


def _unheld(state: dict[str, Any]) -> dict[str, Any]:
    """A hold that only waited for the models is no edit."""
    return state | {"status": Status.ACTIVE, "held_by": "", "unsure": False} if state["unsure"] else state


def _remove_emptied(draft: Draft, created: list[Topic]) -> None:
    """Topics that the undone changes made go too, unless a fact stays in them."""
    staying = {edit.fields["topic_id"] for edit in draft.fact_edits.values() if edit.fields["status"] in LIVE}
    for start in range(0, len(created), 500):
        others = Fact.objects.filter(topic__in=created[start : start + 500], status__in=LIVE)
        staying |= {
            topic for fact, topic in others.values_list("id", "topic_id") if fact not in draft.fact_edits
        }
    for topic in created:
        if not topic.gone and topic.id not in staying:
            draft.edit_topic(topic, gone=Gone.UNDONE)
            draft.topic_versions[topic.id] = topic.version
    # A topic that is to go again must not strand facts that were added to it meanwhile.
    created_ids = {topic.id for topic in created}
    for edit in draft.topic_edits.values():
        if edit.fields.get("gone") and edit.topic.id not in created_ids:
            live = Fact.objects.filter(topic=edit.topic, status__in=LIVE).values_list("id", flat=True)
            if edit.topic.id in staying or any(fact_id not in draft.fact_edits for fact_id in live):
                del edit.fields["gone"]
            draft.topic_versions[edit.topic.id] = edit.topic.version
