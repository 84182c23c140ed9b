"""Everything that waits for a person.

Each kind has a row template, `inbox/NAME.html`, which gets the row as `item`, and its `details`.
Details that can change while the row waits have a `version`, which the row's form sends with its decision.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet

from memoryhub.erasure.suspects import Shown
from memoryhub.memory import recency
from memoryhub.outdating import deciding
from memoryhub.web.inbox import approvals, facts, pairs, proposals, suspects
from memoryhub.web.inbox.ranks import Rank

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
    # The rank of its rows, but for those that meet a condition in `higher`. The first that is met counts.
    rank: Rank = Rank.USUAL
    higher: Mapping[Rank, Q] = field(default_factory=dict)

    def by_rank(self) -> Iterator[tuple[Rank, QuerySet[Any]]]:
        rest = self.waiting()
        for rank, condition in self.higher.items():
            yield rank, rest.filter(condition)
            rest = rest.exclude(condition)
        yield self.rank, rest


KINDS = (
    Kind(
        "approval",
        "Tool calls",
        approvals.tool_calls,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        rank=Rank.BLOCKING,
    ),
    Kind(
        "plan",
        "Plans",
        approvals.plans,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        rank=Rank.BLOCKING,
    ),
    Kind(
        "question",
        "Questions",
        approvals.questions,
        approvals.matching,
        approvals.details,
        approvals.outcomes,
        rank=Rank.BLOCKING,
    ),
    Kind(
        "proposal",
        "Proposals",
        proposals.waiting,
        proposals.matching,
        proposals.details,
        proposals.outcomes,
        higher=proposals.HIGHER,
    ),
    Kind(
        "held", "Held facts", facts.held, facts.matching, facts.details, facts.outcomes, higher=facts.HIGHER
    ),
    Kind(
        "tombstone",
        "Forgotten by agents",
        facts.pending_tombstones,
        facts.matching,
        facts.details,
        facts.outcomes,
        higher={Rank.OFTEN_RECALLED: recency.OFTEN_RECALLED},
    ),
    Kind("suspect", "Left by erasures", suspects.waiting, suspects.matching, suspects.details),
    Kind(
        "outdated",
        "Probably outdated",
        deciding.waiting,
        pairs.matching,
        pairs.details,
        pairs.outcomes,
        rank=Rank.LOW,
    ),
)
BY_NAME = {kind.name: kind for kind in KINDS}
