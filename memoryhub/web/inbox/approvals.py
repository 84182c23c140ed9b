"""Approvals in the inbox."""

from dataclasses import dataclass

from django.db.models import Count, Q
from django.utils import timezone

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import PLAN
from memoryhub.approvals.matching.values import Truth
from memoryhub.approvals.models import Approval, Decision, Effect, Rule
from memoryhub.memory.models import Fact
from memoryhub.web.presenters.actors import in_words
from memoryhub.web.presenters.file_changes import IN_A_ROW, FileChange, Room, file_changes
from memoryhub.web.searching import contains

# What allowing and denying are called, for each kind of request.
WORDS = {
    "approval": ("Allowed", "Denied"),
    "plan": ("Approved", "Sent back"),
    "question": ("Answered", "Declined"),
}


def matching(words: str) -> Q:
    return contains("action", words) | contains("arguments", words, in_json=True) | contains("agent", words)


def kind_of(approval: Approval) -> str:
    """The name of the inbox's kind that shows this request."""
    if approval.action == PLAN:
        return "plan"
    if approval.action == "ask_user" and approval.needs_person and not approval.erased:
        return "question"
    return "approval"


@dataclass
class ApprovalDetails:
    # The version changes with the call's arguments, and with the fact or the file that they name.
    version: str
    # The fact that a memory tool would change. The call names it by id, which tells a reviewer nothing.
    fact: Fact | None
    file_change: FileChange | None
    # How many more requests wait in the same session.
    behind: int
    # Whether the rule that made the call wait still does.
    rule_asks: bool

    @property
    def is_whole(self) -> bool:
        return self.file_change is None or self.file_change.is_whole


def details(approvals: list[Approval], room: Room = IN_A_ROW) -> dict[str, ApprovalDetails]:
    facts, changes = _named_facts(approvals), file_changes(approvals, room)
    rules = Rule.objects.in_bulk({approval.rule_id for approval in approvals if approval.rule_id})
    queued = requests.waiting(Approval.objects.exclude(session="")).filter(
        owner_id__in={approval.owner_id for approval in approvals},
        session__in={approval.session for approval in approvals},
    )
    counts = queued.values_list("owner_id", "session").annotate(Count("id"))
    behind = {(owner_id, session): count - 1 for owner_id, session, count in counts}
    found = {}
    for approval in approvals:
        fact, change = facts.get(approval.id), changes.get(approval.id)
        found[approval.id] = ApprovalDetails(
            version=f"{int(approval.erased)}.{fact.version if fact else 0}.{change.file.version if change else 0}",
            fact=fact,
            file_change=change,
            behind=behind.get((approval.owner_id, approval.session), 0),
            rule_asks=_asks(rules.get(approval.rule_id or ""), approval),
        )
    return found


def _asks(rule: Rule | None, approval: Approval) -> bool:
    if rule is None or rule.effective_status != Rule.Status.ACTIVE or rule.effect == Effect.ALLOW:
        return False
    return rule.matcher().test(approval.call) != Truth.NO


def outcome(approval: Approval) -> str:
    """What became of a request that no longer waits."""
    if approval.decision == Decision.PENDING or approval.decided_by == Approval.By.EXPIRY:
        return "Expired."
    if approval.decided_by == Approval.By.WITHDRAWAL:
        return "Withdrawn."
    allowed, denied = WORDS[kind_of(approval)]
    who = in_words(approval.decider) if approval.decider else "a rule"
    return f"{allowed if approval.decision == Decision.ALLOW else denied} by {who}."


def outcomes(approvals: list[Approval]) -> dict[str, str]:
    now = timezone.now()
    return {
        approval.id: outcome(approval)
        for approval in approvals
        if approval.decision != Decision.PENDING or (approval.expires_at and approval.expires_at <= now)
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
