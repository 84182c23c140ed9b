"""Everything that waits for a person.

Each kind has a row template, `inbox/NAME.html`, which gets the row as `item`, and its `details`.
Details that can change while the row waits have a `version`, which the row's form sends with its decision.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from memoryhub.erasure.suspects import Shown
from memoryhub.outdating import deciding
from memoryhub.web.inbox import approvals, facts, pairs, proposals, suspects

Details = (
    approvals.ApprovalDetails | facts.FactDetails | proposals.ProposalDetails | pairs.PairDetails | Shown
)


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    # The waiting rows of every owner. Give them a partial index on `id`, so that the count stays cheap.
    waiting: Callable[[], QuerySet[Any]]
    matching: Callable[[str], Q]
    # What a page of its rows shows beside them, by row id. It takes a fixed number of queries.
    details: Callable[[list[Any]], Mapping[str, Details]]
    # What became of rows that a page still shows, in a few words, by row id.
    outcomes: Callable[[list[Any]], Mapping[str, str]] = lambda rows: {}
    # Whether an agent is stopped until the item is decided. Such items come first.
    blocking: bool = False
    # Whether memory works well enough if the item is never decided. Such items come last.
    optional: bool = False


KINDS = (
    Kind(
        "approval",
        "Tool calls",
        approvals.tool_calls,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        blocking=True,
    ),
    Kind(
        "plan",
        "Plans",
        approvals.plans,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        blocking=True,
    ),
    Kind(
        "question",
        "Questions",
        approvals.questions,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        blocking=True,
    ),
    Kind(
        "proposal", "Proposals", proposals.waiting, proposals.matching, proposals.details, proposals.outcomes
    ),
    Kind("held", "Held facts", facts.held, facts.matching, facts.details, facts.outcomes),
    Kind(
        "tombstone",
        "Forgotten by agents",
        facts.pending_tombstones,
        facts.matching,
        facts.details,
        facts.outcomes,
    ),
    Kind("suspect", "Left by erasures", suspects.waiting, suspects.matching, suspects.details),
    Kind(
        "outdated",
        "Probably outdated",
        deciding.waiting,
        pairs.matching,
        pairs.details,
        pairs.outcomes,
        optional=True,
    ),
)
BY_NAME = {kind.name: kind for kind in KINDS}
