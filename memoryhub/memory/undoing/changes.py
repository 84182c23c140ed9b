"""Reversing one change, or several as one."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet
from django.dispatch import Signal

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import history
from memoryhub.memory.models import (
    TOPIC_STATE,
    Cause,
    Change,
    ChangeKind,
    FactState,
    FactVersion,
    Source,
    Status,
    fact_fields,
)
from memoryhub.memory.undoing.reversal import NEVER_ADDED, Reversal, Undone
from memoryhub.memory.write import Draft
from memoryhub.memory.write.draft import FactEdit, Fields, TopicEdit
from memoryhub.owners.scope import Can, Scope

# Sent in an undo's transaction, with `change` and `undone`, for each change that stops or starts again to count.
change_reversed = Signal()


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
    reversal = Reversal(draft)
    blocked = _put_back_states(reversal, [change], whole=True)
    made = None if blocked else _finish(reversal, [change])
    if made is None:
        raise Conflict(
            "This change cannot be undone: it has been undone already, or what it touched has changed since."
        )
    return made


def undo_all(scope: Scope, changes: QuerySet[Change], *, reason: str) -> Undone:
    """Reverse many changes as one. Facts that have changed since are left as they are."""
    scope.require(Can.REVIEW)
    newest_first = scope.checked(changes.exclude(kind=ChangeKind.ERASE).order_by("-number"))
    numbers = [change.number for change in newest_first]
    reversal = Reversal(Draft(scope, ChangeKind.UNDO, reason=reason, detail={"undoes_all": numbers}))
    blocked = _put_back_states(reversal, newest_first, whole=False)
    return Undone(_finish(reversal, newest_first), len(blocked))


def _finish(reversal: Reversal, changes: list[Change]) -> Change | None:
    scope = reversal.draft.scope
    effects = [effect for change in changes for effect in _effects(scope, change, undone=True)]
    for change, undone in effects:
        _turn_sources(reversal, change, undone=undone)
    reversal.apply_support(_facts_to_check(reversal.draft))
    with one_transaction():
        made = reversal.commit()
        if made:
            with writing():
                for change, undone in effects:
                    change_reversed.send(Change, change=change, undone=undone)
    return made


def _effects(scope: Scope, change: Change, *, undone: bool) -> Iterator[tuple[Change, bool]]:
    """The change with whether it will be undone, and the opposite for each change that it undid itself."""
    yield change, undone
    numbers = change.detail.get("undoes_all", [change.detail.get("undoes", 0)])
    for earlier in scope.rows(Change).filter(number__in=numbers):
        yield from _effects(scope, earlier, undone=not undone)


def _turn_sources(reversal: Reversal, change: Change, *, undone: bool) -> None:
    """A change's own sources share its fate. Those that it took back have the opposite one."""
    scope = reversal.draft.scope
    if change.kind == ChangeKind.UNDO:
        sources = scope.rows(Source).filter(undone_in__gt=0, undone_in=change.number)
        undone = not undone
    else:
        # The sources of a change carry its time.
        edited = scope.rows(FactVersion).filter(number=change.number).values("fact_id")
        sources = Source.objects.filter(fact_id__in=edited, at=change.at, via="")
    for source in sources.exclude(undone=undone):
        if change.kind == ChangeKind.UNDO or source.fact_id in reversal.draft.fact_edits:
            turned = reversal.undone if undone else reversal.redone
            turned[source.id] = source


def _facts_to_check(draft: Draft) -> set[str]:
    """The facts that come back from being superseded, and those that a merged fact leaves."""
    fact_ids = set()
    for edit in draft.fact_edits.values():
        # A fact that an undo of release 0.1.0 removed has no source to bring back, so it is not checked.
        if edit.fact.status == Status.SUPERSEDED and edit.fact.cause != Cause.UNDONE:
            fact_ids |= {edit.fact.id, *edit.fact.merged_into}
    return fact_ids


def _put_back_states(reversal: Reversal, changes: Iterable[Change], *, whole: bool) -> set[str]:
    """Walk back from the newest change. Returns the ids of the facts and topics that have changed since."""
    draft = reversal.draft
    blocked = set()
    for change in changes:
        for before, after in history.fact_steps(draft.scope, change.number):
            edit = draft.fact_edits.get(after.fact_id)
            state = edit.fields if edit else _state(after.fact)
            if before is None and state["cause"] == Cause.UNDONE and change.kind == ChangeKind.CONSOLIDATE:
                continue  # This merged wording has gone already, with the writers of its parts.
            # States are compared, and not version numbers, so undoing a later change frees an earlier one.
            erased = not after.fact.text or (before is not None and not before.text)
            # Saying a fact again gives it a later date, which stands in the way of no other change's undo.
            later_date: Fields = {}
            if before is None or before.observed_at == after.observed_at:
                later_date = {"observed_at": state["observed_at"]}
            if erased or _without_unsure_hold(state) != _without_unsure_hold(_state(after) | later_date):
                blocked.add(after.fact_id)
                continue
            earlier = _state(before) | later_date if before else state | NEVER_ADDED
            was_let_in = bool(earlier["held_by"]) and earlier["status"] != Status.HELD
            draft.fact_edits[after.fact_id] = FactEdit(after.fact, earlier, let_in=was_let_in)
        blocked |= _put_back_topics(reversal, change, lenient=not whole)
    return blocked


def _put_back_topics(reversal: Reversal, change: Change, *, lenient: bool) -> set[str]:
    draft = reversal.draft
    blocked = set()
    for before, after in history.topic_steps(draft.scope, change.number):
        if before is None:
            reversal.created_topics.append(after.topic)
            continue
        edit = draft.topic_edits.get(after.topic_id) or TopicEdit(after.topic, {}, lenient)
        for name in TOPIC_STATE:
            if getattr(before, name) == getattr(after, name):
                continue
            unchanged_since = edit.fields.get(name, getattr(edit.topic, name)) == getattr(after, name)
            # A version without a title has been erased.
            if unchanged_since and before.title:
                edit.fields[name] = getattr(before, name)
            elif name != "gone":
                blocked.add(after.topic_id)
        if edit.fields:
            draft.topic_edits[after.topic_id] = edit
    return blocked


def _state(row: FactState) -> Fields:
    return {name: getattr(row, name) for name in fact_fields.STATE}


def _without_unsure_hold(state: Fields) -> Fields:
    """A hold that only waited for the models does not count as a change."""
    if state["unsure"]:
        return state | {"status": Status.ACTIVE, "held_by": "", "unsure": False}
    return state
