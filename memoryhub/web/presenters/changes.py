"""What happened to a fact or a topic between two versions, in words and marks."""

from dataclasses import dataclass, field

from django.utils import timezone

from memoryhub.approvals.models import Rule
from memoryhub.core import metadata
from memoryhub.memory import history
from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.models import (
    RECALLED,
    Change,
    ChangeKind,
    FactVersion,
    Status,
    TombstoneState,
    TopicVersion,
)
from memoryhub.owners.scope import Actor
from memoryhub.web.forms import last_day
from memoryhub.web.presenters.actors import in_words
from memoryhub.web.presenters.diff import marked


@dataclass
class DiffLine:
    # The side is "old", "new" or "same".
    side: str
    html: str
    notes: list[str] = field(default_factory=list)
    fact_id: str = ""
    section: list[str] = field(default_factory=list)


def _validity(version: FactVersion) -> str:
    bounds = []
    if version.valid_from:
        bounds.append(f"from {timezone.localdate(version.valid_from)}")
    if version.valid_to:
        bounds.append(f"until {last_day(version.valid_to)}")
    return f"true {' '.join(bounds) or 'at any time'}"


def _notes(before: FactVersion | None, after: FactVersion) -> list[str]:
    if before is None:
        return [] if after.status == Status.ACTIVE else [after.status]
    notes = []
    if before.status != after.status:
        has_cause = after.status == Status.SUPERSEDED and after.cause
        notes.append(after.cause if has_cause else after.status)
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
        notes.append(_validity(after))
    if before.metadata != after.metadata:
        notes.append(f"metadata: {metadata.label(after.metadata)}" if after.metadata else "metadata cleared")
    if before.observed_at != after.observed_at:
        notes.append(f"last said {timezone.localdate(after.observed_at)}")
    if before.confidence != after.confidence:
        notes.append("confidence cleared" if after.confidence is None else f"confidence {after.confidence:g}")
    return notes


def _pair(old: str, new: str, notes: list[str], fact_id: str = "") -> list[DiffLine]:
    lines = []
    if old:
        lines.append(DiffLine("old", marked(old, [new] if new else [], "del"), fact_id=fact_id))
    if new:
        lines.append(DiffLine("new", marked(new, [old] if old else [], "ins"), notes, fact_id))
    return lines


def fact_lines(before: FactVersion | None, after: FactVersion, *, topic_id: str = "") -> list[DiffLine]:
    """A fact that starts to be recalled (in this topic, if one is given) is new; one that stops is old."""

    def shown(version: FactVersion | None) -> bool:
        return version is not None and version.status in RECALLED and topic_id in ("", version.topic_id)

    notes = _notes(before, after)
    if shown(before) == shown(after):
        if (
            before
            and before.text
            and after.text
            and (before.text, before.section) != (after.text, after.section)
        ):
            old, new = _pair(before.text, after.text, notes, after.fact_id)
            old.section, new.section = before.section, after.section
            return [old, new]
        side, version = "same", after
    elif before and shown(before):
        side, version = "old", before
    else:
        side, version = "new", after
    return [DiffLine(side, marked(version.text or ERASED, [], ""), notes, after.fact_id, version.section)]


def topic_lines(before: TopicVersion | None, after: TopicVersion) -> list[DiffLine]:
    if before is None:
        return [DiffLine("same", marked(after.title or ERASED, [], ""), ["new topic"])]
    lines = []
    for name in ("title", "summary"):
        if getattr(before, name) != getattr(after, name):
            pair = _pair(getattr(before, name), getattr(after, name), [])
            pair[-1].notes = [name]
            lines += pair
    if before.gone != after.gone:
        lines.append(
            DiffLine(
                "old" if after.gone else "new",
                marked(after.title or ERASED, [], ""),
                [f"topic {after.gone or 'back'}"],
            )
        )
    return lines


@dataclass
class ChangeRow:
    """A change as a list shows it."""

    change: Change
    label: str
    rule: Rule | None
    # The lines cover the change's first facts, and `more` counts the others.
    lines: list[DiffLine]
    more: int
    # On the page of a fact or a topic, the version that it made.
    version: int | None = None


def change_rows(changes: list[Change], *, topic_id: str = "") -> list[ChangeRow]:
    versions = FactVersion.objects.filter(
        pk__in=[key for change in changes for key in change.detail["shown"]]
    )
    steps = {
        after.id: (before, after) for before, after in history.steps(history.with_previous(versions, "fact"))
    }
    rules = Rule.objects.in_bulk({_rule_id(change) for change in changes} - {""})
    rows = []
    for change in changes:
        shown = [steps[key] for key in change.detail["shown"] if key in steps]
        row = ChangeRow(
            change,
            label=ChangeKind(change.kind).label,
            rule=rules.get(_rule_id(change)),
            lines=[line for step in shown for line in fact_lines(*step, topic_id=topic_id)],
            more=change.detail["facts"] - len(shown),
        )
        rows.append(row)
    return rows


def describe(change: Change) -> str:
    """Who made a change and what kind it was, such as "edited, by ann". It holds no memory text."""
    return f"{ChangeKind(change.kind).label.lower()}, by {in_words(change.actor)}"


def _rule_id(change: Change) -> str:
    actor = Actor.parse(change.actor)
    return actor.name if actor.kind == "rule" else ""
