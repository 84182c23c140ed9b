"""Geometry for the SVG pictures. Each reads a bounded number of rows."""

import math
from datetime import date, datetime
from itertools import accumulate
from typing import Any

from django.utils import timezone

from memoryhub.memory.models import Census, Status
from memoryhub.owners.scope import Scope
from memoryhub.web.showing.steps import Told

BARS = 48
# From the bottom up: status, colour and label.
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


def facts_over_time(scope: Scope) -> dict[str, Any] | None:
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
    days = max(1, math.ceil(((today - min(day for day, *_ in rows)).days + 1) / BARS))
    added: dict[str, list[int]] = {status: [0] * BARS for status, *_ in BANDS}
    for day, status, count in rows:
        added[status][BARS - 1 - max(0, (today - day).days // days)] += count
    top = sum(count for *_, count in rows)
    floors, bands = [0] * BARS, []
    for status, tone, label in BANDS:
        counts = list(accumulate(added[status]))
        bars = (
            f"M{at * 10} {top - floor}h8v-{count}h-8z"
            for at, (floor, count) in enumerate(zip(floors, counts, strict=True))
            if count
        )
        bands.append({"tone": tone, "label": label, "path": "".join(bars)})
        floors = [floor + count for floor, count in zip(floors, counts, strict=True)]
    start = date.fromordinal(max(1, today.toordinal() - days * (BARS - 1)))
    return {"bands": bands, "top": top, "width": BARS * 10 - 2, "start": start}


def timeline(changes: list[Told]) -> dict[str, Any] | None:
    """A dot for each change, placed by its time."""
    if len(changes) < 2:
        return None
    times: list[datetime] = [told.change.at for told in changes]
    start, span = min(times), (max(times) - min(times)).total_seconds() or 1
    dots = [
        {
            "x": f"{1 + 98 * (told.change.at - start).total_seconds() / span:.2f}",
            "tone": next((tone for tone, kinds in TONES.items() if told.change.kind in kinds), "accent"),
            "told": told,
        }
        for told in changes[::-1]
    ]
    return {"dots": dots, "start": start, "end": max(times)}
