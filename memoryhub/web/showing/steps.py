"""What happened to a fact or a topic between two versions, in words and marks."""

from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from memoryhub.approvals.models import Rule
from memoryhub.memory import history
from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.models import (
    RECALLED,
    Cause,
    Change,
    ChangeKind,
    FactVersion,
    Status,
    TombstoneState,
    TopicVersion,
)
from memoryhub.web.showing.diff import marked


@dataclass
class Line:
    # "old", "new" or "same".
    side: str
    html: str
    notes: list[str] = field(default_factory=list)
    fact_id: str = ""


def _day(moment: Any) -> str:
    return str(timezone.localdate(moment)) if moment else "open"


def _notes(before: FactVersion | None, after: FactVersion) -> list[str]:
    if before is None:
        return [] if after.status == Status.ACTIVE else [after.status]
    notes = []
    if before.status != after.status:
        retired = after.status == Status.SUPERSEDED and after.cause
        notes.append(("undone" if after.cause == Cause.UNDONE else after.cause) if retired else after.status)
    elif before.tombstone != after.tombstone:
        notes.append(
            "tombstone confirmed" if after.tombstone == TombstoneState.CONFIRMED else "tombstone lifted"
        )
    if before.topic_id != after.topic_id:
        notes.append("moved")
    for name in ("verified", "pinned"):
        if getattr(before, name) != getattr(after, name):
            notes.append(name if getattr(after, name) else f"no longer {name}")
    if (before.valid_from, before.valid_to) != (after.valid_from, after.valid_to):
        notes.append(f"valid {_day(after.valid_from)} to {_day(after.valid_to)}")
    if before.confidence != after.confidence:
        notes.append("confidence cleared" if after.confidence is None else f"confidence {after.confidence:g}")
    return notes


def _pair(old: str, new: str, notes: list[str], fact_id: str = "") -> list[Line]:
    lines = [Line("old", marked(old, [new] if new else [], "del"), fact_id=fact_id)] if old else []
    return lines + [Line("new", marked(new, [old] if old else [], "ins"), notes, fact_id)] * bool(new)


def fact_lines(before: FactVersion | None, after: FactVersion, *, topic_id: str = "") -> list[Line]:
    """A fact that starts to be recalled (in this topic, if one is given) is new; one that stops is old."""

    def shown(version: FactVersion | None) -> bool:
        return version is not None and version.status in RECALLED and topic_id in ("", version.topic_id)

    notes = _notes(before, after)
    if before and before.text and after.text and before.text != after.text and shown(before) == shown(after):
        return _pair(before.text, after.text, notes, after.fact_id)
    side = "same" if shown(before) == shown(after) else "new" if shown(after) else "old"
    text = before.text if before and side == "old" else after.text
    return [Line(side, marked(text or ERASED, [], ""), notes, after.fact_id)]


def topic_lines(before: TopicVersion | None, after: TopicVersion) -> list[Line]:
    if before is None:
        return [Line("same", marked(after.title or ERASED, [], ""), ["new topic"])]
    lines = []
    for name in ("title", "summary"):
        if getattr(before, name) != getattr(after, name):
            pair = _pair(getattr(before, name), getattr(after, name), [])
            pair[-1].notes = [name]
            lines += pair
    if before.gone != after.gone:
        lines.append(
            Line(
                "old" if after.gone else "new",
                marked(after.title or ERASED, [], ""),
                [f"topic {after.gone or 'back'}"],
            )
        )
    return lines


@dataclass
class Told:
    """A change as a list shows it."""

    change: Change
    label: str
    rule: Rule | None
    # Of its first facts, and how many others it has.
    lines: list[Line]
    more: int
    # On the page of a fact or a topic, the version that it made.
    version: int | None = None


def describe(changes: list[Change], *, topic_id: str = "") -> list[Told]:
    versions = FactVersion.objects.filter(
        pk__in=[key for change in changes for key in change.detail["shown"]]
    )
    steps = {
        after.id: (before, after) for before, after in history.steps(history.with_previous(versions, "fact"))
    }
    rules = Rule.objects.in_bulk({change.actor[5:] for change in changes if change.actor.startswith("rule:")})
    told = []
    for change in changes:
        shown = [steps[key] for key in change.detail["shown"] if key in steps]
        lines = [line for step in shown for line in fact_lines(*step, topic_id=topic_id)]
        label, rule = ChangeKind(change.kind).label, rules.get(change.actor[5:])
        told.append(Told(change, label, rule, lines, change.detail["facts"] - len(shown)))
    return told
