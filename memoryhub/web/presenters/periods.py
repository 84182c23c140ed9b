"""Periods as bars on one axis of time."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from memoryhub.memory.timeline import Period

# In percent of the axis, so that a short period can still be seen.
NARROWEST = 0.8


@dataclass
class Bar:
    period: Period
    # In percent of the axis.
    left: float
    width: float
    # Whether it holds now, has ended or is still to come.
    state: str


@dataclass
class Axis:
    start: datetime
    end: datetime
    bars: list[Bar]
    # Where the present lies, in percent.
    now: float


def axis(periods: list[Period]) -> Axis | None:
    if not periods:
        return None
    now = timezone.now()
    start = min(now, *(period.start for period in periods))
    end = max(now, *(period.fact.valid_to or period.start for period in periods))
    seconds = max((end - start).total_seconds(), 1)

    def place(moment: datetime) -> float:
        return round(100 * (moment - start).total_seconds() / seconds, 2)

    bars = []
    for period in periods:
        left = min(place(period.start), 100 - NARROWEST)
        width = max(place(period.fact.valid_to or end) - left, NARROWEST)
        bars.append(Bar(period, left, round(width, 2), _state(period, now)))
    return Axis(start, end, bars, place(now))


def _state(period: Period, now: datetime) -> str:
    fact = period.fact
    if fact.valid_to and fact.valid_to <= now:
        return "ended"
    if fact.valid_from and fact.valid_from > now:
        return "coming"
    return "holds"
