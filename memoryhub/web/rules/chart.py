"""The picture of how many prompts the rules saved: one stacked bar a day."""

from dataclasses import dataclass

from memoryhub.approvals.analysis import DayTally

HEIGHT = 100
BAR_SPACING = 10


@dataclass(frozen=True)
class Segment:
    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    tally: DayTally
    x: int
    by_person: Segment
    by_rule: Segment


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    saved: int
    asked: int

    @property
    def total(self) -> int:
        return self.saved + self.asked

    @property
    def width(self) -> int:
        return len(self.bars) * BAR_SPACING


def prompts_saved(days: list[DayTally]) -> Chart | None:
    busiest = max(day.by_rule + day.by_person for day in days)
    if not busiest:
        return None
    scale = HEIGHT / busiest
    bars = []
    for position, day in enumerate(days):
        person_height = round(day.by_person * scale, 2)
        rule_height = round(day.by_rule * scale, 2)
        by_person = Segment(HEIGHT - person_height, person_height)
        by_rule = Segment(by_person.y - rule_height, rule_height)
        bars.append(Bar(day, position * BAR_SPACING + 1, by_person, by_rule))
    return Chart(bars, saved=sum(day.by_rule for day in days), asked=sum(day.by_person for day in days))
