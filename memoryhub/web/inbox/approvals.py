"""Approvals in the inbox."""

from typing import Any

from django.db.models import Count, Q, QuerySet

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import PLAN
from memoryhub.approvals.models import Approval
from memoryhub.memory.models import Fact
from memoryhub.web.searching import contains

# A hosted agent's. Only those need a person, whatever an outside agent calls its tools.
QUESTIONS = Q(action="ask_user", needs_person=True, erased=False)


def tool_calls() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.exclude(Q(action=PLAN) | QUESTIONS))


def plans() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.filter(action=PLAN))


def questions() -> QuerySet[Approval]:
    return requests.up_next(Approval.objects.filter(QUESTIONS))


def matching(words: str) -> Q:
    return contains("action", words) | contains("arguments", words, in_json=True) | contains("agent", words)


def name_facts(shown: list[Any]) -> None:
    """A memory tool names its fact by id, which tells a reviewer nothing."""
    named = {
        one: str(one.arguments.get("fact_id"))
        for one in shown
        if one.action in ("update_memory", "forget_memory")
    }
    facts = Fact.objects.in_bulk(named.values())
    for one, fact_id in named.items():
        if fact_id in facts and facts[fact_id].owner_id == one.owner_id:
            one.fact = facts[fact_id]


def count_behind(shown: list[Any]) -> None:
    name_facts(shown)
    rows = requests.waiting(Approval.objects.exclude(session="")).filter(
        owner_id__in={one.owner_id for one in shown}, session__in={one.session for one in shown}
    )
    lines = rows.values("owner_id", "session").annotate(length=Count("id"))
    lengths = {(line["owner_id"], line["session"]): line["length"] for line in lines}
    for one in shown:
        one.behind = lengths.get((one.owner_id, one.session), 1) - 1
