"""Rules to suggest, where people keep deciding held facts or proposals in the same way."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import OuterRef, Subquery

from memoryhub.approvals import analysis, rulebook, rules
from memoryhub.approvals.matching.rules import ALLOW, DENY, FACT_WRITE, ConditionTerms
from memoryhub.approvals.models import Rule
from memoryhub.approvals.presets import APPLY_MERGES, APPLY_REWRITES, Preset, text_contains
from memoryhub.consolidation.models import Hunk
from memoryhub.memory.models import Cause, Fact, FactVersion, Status
from memoryhub.memory.write.policy import CAUSE_OF_KIND


class Habit(NamedTuple):
    # Its hint says what people have done.
    rule: Preset
    times: int


def found_in(place: rules.Place) -> list[Habit]:
    """A habit is at least three like decisions, and none the other way, among the latest."""
    habits = [
        each for each in (*_with_held_facts(place), *_with_hunks(place)) if each.times >= analysis.MIN_REPEATS
    ]
    applying = (
        Rule.objects.filter(owner=None) if isinstance(place, rules.Installation) else rules.applying_to(place)
    )
    existing = (applying & rulebook.in_force()).filter(action__in={habit.rule.action for habit in habits})
    taken = list(existing.values("action", "effect", "conditions")[: analysis.LOOK_BACK])
    new = [habit for habit in habits if habit.rule.terms not in taken]
    return sorted(new, key=lambda habit: -habit.times)[: analysis.MAX_SUGGESTIONS]


def _with_held_facts(place: rules.Place) -> Iterator[Habit]:
    held = analysis.rows_of(place, FactVersion).filter(status=Status.HELD).order_by("-id")
    now = Subquery(Fact.objects.filter(pk=OuterRef("fact_id")).values("status"))
    latest = held.annotate(now=now).values_list("fact_id", "cause", "topic__title", "now")[
        : analysis.LOOK_BACK
    ]
    decided = [(cause, title, status) for _, cause, title, status in set(latest)]

    by_cause = Counter((cause, status) for cause, _, status in decided)
    for kind, cause in CAUSE_OF_KIND.items():
        kept_out, let_in = by_cause[cause, Status.FORGOTTEN], by_cause[cause, Status.ACTIVE]
        if not let_in:
            title, hint = (
                f"Never store a {kind.label}",
                f"People kept out {kept_out} such facts, and let in none.",
            )
            yield Habit(Preset(FACT_WRITE, DENY, title, hint, text_contains(kind)), kept_out)
        if not kept_out:
            title, hint = (
                f"Store a {kind.label} without asking",
                f"People let in {let_in} such facts, and kept out none.",
            )
            yield Habit(Preset(FACT_WRITE, ALLOW, title, hint, text_contains(kind)), let_in)

    by_topic = Counter((title, status) for cause, title, status in decided if cause == Cause.POLICY)
    for (topic, status), times in by_topic.items():
        if status == Status.FORGOTTEN and not by_topic[topic, Status.ACTIVE]:
            hint = f"People kept out {times} facts of this topic, and let in none."
            condition = ConditionTerms(argument="topic", op="equals", value=topic)
            yield Habit(Preset(FACT_WRITE, DENY, f"Store nothing under “{topic}”", hint, [condition]), times)


def _with_hunks(place: rules.Place) -> Iterator[Habit]:
    latest = analysis.rows_of(place, Hunk).order_by("-id")[: analysis.LOOK_BACK]
    by_people = [hunk for hunk in latest if hunk.decision and not hunk.decided_by.startswith("rule:")]
    decisions = Counter((hunk.kind, hunk.decision) for hunk in by_people if not hunk.risky)
    for kind, preset in ((Hunk.Kind.MERGE, APPLY_MERGES), (Hunk.Kind.EDIT, APPLY_REWRITES)):
        if not decisions[kind, Hunk.Decision.REJECTED]:
            times = decisions[kind, Hunk.Decision.ACCEPTED]
            hint = f"People accepted {times} of these, and rejected none."
            yield Habit(Preset(preset.action, preset.effect, preset.title, hint), times)
