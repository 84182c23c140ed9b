"""Approvals in the inbox."""

from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import PLAN
from memoryhub.approvals.models import Approval
from memoryhub.memory.models import Fact
from memoryhub.web.searching import contains

# Only a hosted agent's questions need a person, whatever an outside agent calls its tools.
QUESTIONS = Q(action="ask_user", needs_person=True, erased=False)


def tool_calls() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.exclude(Q(action=PLAN) | QUESTIONS))


def plans() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.filter(action=PLAN))


def questions() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.filter(QUESTIONS))


def matching(words: str) -> Q:
    return contains("action", words) | contains("arguments", words, in_json=True) | contains("agent", words)


@dataclass
class ApprovalDetails:
    # The fact that a memory tool would change. The call names it by id, which tells a reviewer nothing.
    fact: Fact | None
    # How many more requests wait in the same session.
    behind: int


def details(approvals: list[Approval]) -> dict[str, ApprovalDetails]:
    facts = _named_facts(approvals)
    queued = requests.waiting(Approval.objects.exclude(session="")).filter(
        owner_id__in={approval.owner_id for approval in approvals},
        session__in={approval.session for approval in approvals},
    )
    counts = queued.values_list("owner_id", "session").annotate(Count("id"))
    behind = {(owner_id, session): count - 1 for owner_id, session, count in counts}
    return {
        approval.id: ApprovalDetails(
            fact=facts.get(approval.id), behind=behind.get((approval.owner_id, approval.session), 0)
        )
        for approval in approvals
    }


def _named_facts(approvals: list[Approval]) -> dict[str, Fact]:
    fact_ids = {
        approval: str(approval.arguments.get("fact_id"))
        for approval in approvals
        if approval.action in ("update_memory", "forget_memory")
    }
    facts = Fact.objects.in_bulk(fact_ids.values())
    return {
        approval.id: facts[fact_id]
        for approval, fact_id in fact_ids.items()
        if fact_id in facts and facts[fact_id].owner_id == approval.owner_id
    }
