from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memoryhub.approvals import deciding, handlers, requests, resolving, rules, verdicts
from memoryhub.approvals.matching.rules import RESERVED, Call
from memoryhub.approvals.models import Approval, Effect, Rule
from memoryhub.core.errors import Forbidden
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope
from tests.support import Api, fresh

BODY = {"action": "t", "arguments": {"a": 1, "b": 2}, "session": "s", "call_id": "c"}
RESUME = requests.FollowUpJob("memory.recheck", {"run": "r1"}, key="r1")


def decide(api, approval, decision="allow", **more):
    return api.call("POST", f"/approvals/{approval['id']}/decision", {"decision": decision, **more})


def now(api, approval):
    return api.get(f"/approvals/{approval['id']}")


def test_with_no_rule_a_call_waits_and_then_gets_a_persons_answer(ask, api, agent_api):
    approval = ask(to="a")
    assert (approval["decision"], approval["rule_id"]) == ("pending", None)
    assert [item["arguments"] for item in api.items("/approvals", decision="pending")] == [{"to": "a"}]
    assert decide(agent_api, approval).status_code == 403
    assert decide(api, approval, "deny", message="Not now.").status_code == 200
    assert decide(api, approval).status_code == 409
    answer = now(agent_api, approval)
    assert (answer["decision"], answer["message"], answer["arguments"]) == ("deny", "Not now.", None)
    assert api.items("/approvals", decision="pending") == []


def test_a_call_id_stands_for_one_call_and_spends_one_use(api, agent_api, rule):
    made = rule(action="t", max_uses=2)
    first = agent_api.post("/approvals", BODY)
    assert agent_api.post("/approvals", BODY | {"arguments": {"b": 2.0, "a": 1}}) == first
    assert api.get(f"/rules/{made['id']}")["uses"] == 1
    for other in ({"arguments": {"a": True, "b": 2}}, {"action": "u"}):
        assert agent_api.call("POST", "/approvals", BODY | other).status_code == 409
    assert api.call("POST", "/approvals", BODY).status_code == 409
    assert agent_api.post("/approvals", BODY | {"session": "other"})["id"] != first["id"]
    assert Api("carol", "agent").post("/approvals", BODY)["decision"] == "pending"


@pytest.mark.parametrize(
    ("change", "status"),
    [
        *(({"action": action}, 422) for action in (*RESERVED, "", "t ", "t\u200b", "t\n")),
        ({"session": ""}, 422),
        ({"call_id": ""}, 422),
        ({"arguments": []}, 422),
        ({"agent": "someone else"}, 422),
        ({"arguments": {"a": "x" * 4_000_001}}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused(agent_api, change, status):
    assert agent_api.call("POST", "/approvals", BODY | change).status_code == status
    assert not Approval.objects.exists()


def test_an_agent_sees_only_its_own_requests(api, agent_api):
    other = api.post("/approvals", BODY)
    assert agent_api.items("/approvals") == []
    assert agent_api.call("GET", f"/approvals/{other['id']}").status_code == 404


def test_edited_arguments_reach_the_agent_and_are_what_is_remembered(ask, api, agent_api):
    approval = ask(call_id="c", to="typo")
    decide(api, approval, arguments={"to": "right"}, remember="arguments")
    for answer in (now(agent_api, approval), ask(call_id="c", to="typo")):
        assert (answer["decision"], answer["edited"], answer["arguments"]) == ("allow", True, {"to": "right"})
    assert [ask(to=to)["decision"] for to in ("right", "typo")] == ["allow", "pending"]


def test_editing_arguments_is_no_way_past_a_deny(ask, api, rule):
    rule("deny", to="press")
    approval = ask(to="a")
    assert decide(api, approval, arguments={"to": "press"}).status_code == 409
    assert now(api, approval)["decision"] == "pending"


@pytest.mark.parametrize(
    ("how", "allowed"),
    [
        ({"remember": "tool"}, {"same", "body", "extra", "address", "session"}),
        ({"remember": "tool", "scope": "session"}, {"same", "body", "extra", "address"}),
        ({"remember": "arguments"}, {"same", "session"}),
        ({"remember": "arguments", "keep": ["to"]}, {"same", "body", "extra", "session"}),
        ({"remember": "tool", "max_uses": 1}, {"same"}),
        ({"remember": "tool", "expires_at": "2001-01-01T00:00:00"}, set()),
        ({}, set()),
    ],
)
def test_a_decision_is_remembered_as_widely_as_asked(ask, api, how, allowed):
    first = {"action": "mail*", "to": "a", "body": "x"}
    assert decide(api, ask(**first), **how).status_code == 200
    later = {
        "same": {},
        "body": {"body": "y"},
        "extra": {"bcc": "b"},
        "address": {"to": "b"},
        "session": {"session": "s2"},
        "tool": {"action": "mailbomb"},
    }
    assert {name for name, change in later.items() if ask(**first | change)["decision"] == "allow"} == allowed


def test_a_decision_that_cannot_be_remembered_is_not_made(ask, api):
    approval = ask(to="a")
    assert decide(api, approval, remember="arguments", keep=["cc"]).status_code == 422
    assert now(api, approval)["decision"] == "pending"


def test_a_new_rule_settles_the_waiting_requests_that_it_matches_oldest_first(ask, api, rule):
    rule("ask", to="boss")
    waiting = [ask(to=to) for to in ("boss", "a", "a", "a")] + [ask("other")]
    made = rule(max_uses=2)
    answers = [now(api, approval) for approval in waiting]
    assert [answer["rule_id"] for answer in answers] == [None, made["id"], made["id"], None, None]
    assert (made["uses"], made["status"]) == (2, "spent")
    rule("deny", "*")
    assert [now(api, one)["decision"] for one in waiting] == ["deny", "allow", "allow", "deny", "deny"]


def test_a_sessions_requests_come_up_one_at_a_time(ask, api, alice):
    first, second, elsewhere = ask(), ask(), ask(session="s2")

    def up_next():
        return [approval.id for approval in requests.up_next(alice.rows(Approval)).order_by("id")]

    assert up_next() == [first["id"], elsewhere["id"]]
    decide(api, first)
    assert up_next() == [second["id"], elsewhere["id"]]


def test_a_request_whose_time_is_up_is_denied_even_before_the_sweep(ask, api, rule):
    approval = ask()
    Approval.objects.update(expires_at=timezone.now())
    rule()
    assert decide(api, approval).status_code == 409
    assert (now(api, approval)["decision"], now(api, approval)["decided_by"]) == ("deny", "expiry")


@pytest.mark.parametrize("way", ["person", "rule", "expiry", "withdrawal"])
def test_however_it_is_settled_its_job_is_queued_once_as_the_requester(alice, agent, way):
    life = timedelta(microseconds=1) if way == "expiry" else None
    approval = requests.request(agent, Call("plan.approve", {}), follow_up=RESUME, life=life)
    assert not Job.objects.exists()
    if way == "person":
        deciding.decide(alice, approval.id, decision="allow")
    elif way == "rule":
        rules.create(alice, action="plan.*", effect="allow")
    handlers.expire_approvals()
    resolving.withdraw(Approval.objects.all())
    job = Job.objects.get()
    assert fresh(approval).decided_by == way
    assert (job.arguments, job.key, job.role) == ({"run": "r1", "approval_id": approval.id}, "r1", "agent")


def test_a_tool_that_needs_no_approval_writes_nothing_until_a_rule_speaks(alice, agent):
    def request():
        return requests.request(agent, Call("search_memory", {"query": "x"}), default=Effect.ALLOW)

    with CaptureQueriesContext(connection) as queries:
        assert request().decision == "allow"
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"]
    rules.create(alice, action="search_*", effect="ask")
    assert request().decision == "pending"


def test_what_needs_a_person_can_be_denied_by_a_rule_but_never_allowed(alice, agent):
    earlier = requests.request(agent, Call("t", {}), needs_person=True, default=Effect.ALLOW)
    allow = rules.create(alice, action="t", effect="allow")
    assert requests.request(agent, Call("t", {}), needs_person=True).decision == "pending"
    assert (fresh(earlier).decision, fresh(allow).uses) == ("pending", 0)
    rules.create(alice, action="t", effect="deny")
    assert fresh(earlier).decision == "deny"


def test_a_verdict_rolls_back_with_its_callers_transaction(alice):
    made, call = (
        rules.create(alice, action="memory.merge", effect="allow", max_uses=1),
        Call("memory.merge", {}),
    )
    with pytest.raises(ZeroDivisionError), writing():
        assert requests.verdict(alice, call).allowed
        assert not verdicts.consult(alice, call).allowed
        raise ZeroDivisionError
    assert requests.verdict(alice, call) == verdicts.Verdict(Effect.ALLOW, made.id)
    assert not requests.verdict(alice, call).allowed
    assert Approval.objects.get().rule_id == made.id


def test_a_job_with_a_reviewers_role_neither_decides_nor_makes_rules(alice, agent):
    job = Scope(Actor("job", "x"), alice.owner, Role.REVIEWER)
    with pytest.raises(Forbidden):
        deciding.decide(job, requests.request(agent, Call("t", {})).id, decision="allow")
    with pytest.raises(Forbidden):
        rules.create(job, action="*", effect="allow")
    assert not Rule.objects.exists()
