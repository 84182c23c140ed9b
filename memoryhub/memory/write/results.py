"""What `commit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from memoryhub.memory.index import Entry
from memoryhub.memory.models import Change, Fact, Source


class Outcome(StrEnum):
    STORED = "stored"
    DUPLICATE = "duplicate"
    HELD = "held"
    REFUSED = "refused"


@dataclass(frozen=True)
class Result:
    """What became of one new or edited fact."""

    outcome: Outcome
    # The fact that now holds the text. A refused text has none.
    fact: Fact | None = None
    # All its sources, when the fact is new and so they are known without a query.
    sources: list[Source] | None = None
    # The recalled facts that it may replace, if the draft asks for them.
    similar: Sequence[Entry] = ()
    # The id of the rule that refused it. A refusal without one is a tombstone's.
    rule_id: str = ""


@dataclass(frozen=True)
class Committed:
    """What became of one draft."""

    # None if the draft changed nothing.
    change: Change | None
    # One for each of the draft's new facts, in their order.
    added: list[Result]
    # One for each of the draft's edits, by the id of the fact.
    edited: dict[str, Result]
