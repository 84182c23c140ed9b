"""How the pages show each kind of item in `memoryhub/inbox/kinds.py`.

Each kind has a row template, `inbox/NAME.html`, which gets the row as `item`, and its `details`.
Details that can change while the row waits have a `version`, which the row's form sends with its decision.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from memoryhub.erasure.suspects import Shown
from memoryhub.inbox import kinds
from memoryhub.web.inbox import approvals, facts, pairs, proposals, suspects

Details = (
    approvals.ApprovalDetails | facts.FactDetails | proposals.ProposalDetails | pairs.PairDetails | Shown
)


@dataclass(frozen=True)
class Display:
    kind: kinds.Kind
    label: str
    matching: Callable[[str], Q]
    # What a page of its rows shows beside them, by row id. It takes a fixed number of queries.
    details: Callable[[list[Any]], Mapping[str, Details]]
    # What became of rows that a page still shows, in a few words, by row id.
    outcomes: Callable[[list[Any]], Mapping[str, str]] = lambda rows: {}


DISPLAYS = (
    Display(kinds.APPROVAL, "Tool calls", approvals.matching, approvals.details, approvals.outcomes),
    Display(kinds.PLAN, "Plans", approvals.matching, approvals.details, approvals.outcomes),
    Display(kinds.QUESTION, "Questions", approvals.matching, approvals.details, approvals.outcomes),
    Display(kinds.PROPOSAL, "Proposals", proposals.matching, proposals.details, proposals.outcomes),
    Display(kinds.HELD, "Held facts", facts.matching, facts.details, facts.outcomes),
    Display(kinds.TOMBSTONE, "Forgotten by agents", facts.matching, facts.details, facts.outcomes),
    Display(kinds.SUSPECT, "Left by erasures", suspects.matching, suspects.details),
    Display(kinds.OUTDATED, "Probably outdated", pairs.matching, pairs.details, pairs.outcomes),
)
BY_NAME: dict[str, Display] = {display.kind.name: display for display in DISPLAYS}
