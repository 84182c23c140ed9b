"""Geometry for the SVG pictures. Each reads a bounded number of rows."""

import math
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate

from django.utils import timezone

from memoryhub.memory.models import Census, Status
from memoryhub.owners.scope import Scope
from memoryhub.web.presenters.changes import ChangeRow

BARS = 48
# Each band is a status, a colour and a label. They are stacked from the bottom up.
BANDS = (
    (Status.ACTIVE, "good", "Active"),
    (Status.DISPUTED, "accent", "Disputed"),
    (Status.HELD, "warn", "Held"),
    (Status.SUPERSEDED, "plain", "Superseded"),
    (Status.FORGOTTEN, "bad", "Forgotten"),
)
TONES = {
    "good": ("add", "extract", "import", "restore", "let_in"),
    "bad": ("forget", "keep_out", "erase", "delete_topic"),
}


@dataclass
class Band:
    tone: str
    label: str
    path: str


@dataclass
class BarChart:
    bands: list[Band]
    top: int
    width: int
    start: date


@dataclass
class Dot:
    x: str
    tone: str
    row: ChangeRow


@dataclass
class Timeline:
    dots: list[Dot]
    start: datetime
    end: datetime


def facts_over_time(scope: Scope) -> BarChart | None:
    """Stacked bars of the facts observed by each date, by the status that they have now."""
    rows = list(
        scope.rows(Census)
        .filter(facts__gt=0)
        .exclude(status=Status.ERASED)
        .values_list("day", "status", "facts")
    )
    if not rows:
        return None
    today = timezone.localdate()
    first_day = min(day for day, *_ in rows)
    days_per_bar = max(1, math.ceil(((today - first_day).days + 1) / BARS))
    added: dict[str, list[int]] = {status: [0] * BARS for status, *_ in BANDS}
    for day, status, count in rows:
        added[status][BARS - 1 - max(0, (today - day).days // days_per_bar)] += count
    top = sum(count for *_, count in rows)
    baselines, bands = [0] * BARS, []
    for status, tone, label in BANDS:
        counts = list(accumulate(added[status]))
        bars = (
            f"M{at * 10} {top - baseline}h8v-{count}h-8z"
            for at, (baseline, count) in enumerate(zip(baselines, counts, strict=True))
            if count
        )
        bands.append(Band(tone, label, "".join(bars)))
        baselines = [baseline + count for baseline, count in zip(baselines, counts, strict=True)]
    start = date.fromordinal(max(1, today.toordinal() - days_per_bar * (BARS - 1)))
    return BarChart(bands, top, width=BARS * 10 - 2, start=start)


def timeline(rows: list[ChangeRow]) -> Timeline | None:
    """A dot for each change, placed by its time."""
    if len(rows) < 2:
        return None
    times = [row.change.at for row in rows]
    start, end = min(times), max(times)
    span = (end - start).total_seconds() or 1
    dots = []
    for row in reversed(rows):
        percent = 1 + 98 * (row.change.at - start).total_seconds() / span
        tone = next((tone for tone, kinds in TONES.items() if row.change.kind in kinds), "accent")
        dots.append(Dot(f"{percent:.2f}", tone, row))
    return Timeline(dots, start, end)
