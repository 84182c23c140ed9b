from dataclasses import replace

import pytest

from memoryhub.approvals import verdicts
from memoryhub.approvals.models import Approval, Effect, Rule
from memoryhub.memory import facts
from memoryhub.tools.memory import TOOLS
from tests.support import recalled, write
from tests.tools.test_memory_tools import call, settle

FLU = {"topic": "Health", "memory": "Has flu."}


def send(api, name, key=None, **arguments):
    return api.call("POST", f"/tools/{name}", {"arguments": arguments}, key and {"Idempotency-Key": key})


def rule(api, action, effect, op="equals", topic=None, **terms):
    conditions = [{"argument": "topic", "op": op, "value": topic}] if topic else []
    return api.post("/rules", {"action": action, "effect": effect, "conditions": conditions} | terms)


def test_a_keyed_call_that_a_rule_allows_is_counted_once_and_holds_no_lock_for_its_models(api, agent_api):
    rule(api, "*", "allow")
    for _ in range(2):
        assert send(agent_api, "write_memory", "a", **FLU).json()["result"]["outcome"] == "stored"
    assert "Has flu." in send(agent_api, "search_memory", "b", query="illness").text
    assert (Rule.objects.get().uses, Approval.objects.count()) == (2, 2)


@pytest.mark.parametrize("key", [None, "k"])
def test_a_deny_that_is_made_while_a_tool_runs_still_wins(alice, api, agent_api, monkeypatch, key):
    rule(api, "write_memory", "deny")
    consult, outdated = verdicts.consult, [verdicts.Verdict(Effect.ALLOW)]
    monkeypatch.setattr(verdicts, "consult", lambda *a, **k: outdated.pop() if outdated else consult(*a, **k))
    assert (send(agent_api, "write_memory", key, **FLU).status_code, recalled(alice)) == (403, [])
    assert Rule.objects.get().uses == 1


def test_a_refused_write_that_a_rule_allowed_is_recorded_without_its_text(alice, api, agent_api):
    facts.forget(alice, write(alice, FLU["memory"]).fact.id)
    rule(api, "*", "allow")
    assert call(agent_api, "write_memory", **FLU)["outcome"] == "refused"
    assert Approval.objects.get().arguments == {}


def test_a_keyed_denial_is_recorded_once_and_its_retry_is_denied_too(alice, api, agent_api):
    rule(api, "write_memory", "deny", max_uses=1)
    assert [send(agent_api, "write_memory", "k", **FLU).status_code for _ in range(2)] == [403, 403]
    assert (Rule.objects.get().uses, Approval.objects.get().decision, recalled(alice)) == (1, "deny", [])


@pytest.mark.parametrize("stored", [None, "Mental Health", "MENTAL HEALTH"])
@pytest.mark.parametrize(
    ("op", "value"),
    [
        ("equals", "Mental Health"),
        ("one_of", ["mental  health"]),
        ("glob", "Mental H*"),
        ("regex", "M.*l Health"),
    ],
)
def test_a_deny_on_a_topic_holds_however_its_title_is_typed(alice, api, agent_api, stored, op, value):
    if stored:
        write(alice, "Sleeps badly.", stored)
    rule(api, "memory.delete_topic", "allow")
    rule(api, "*", "deny", op, value)
    rule(api, "*", "deny", op, ["Other"] if op == "one_of" else "Other")  # Two are looked up by the index.
    typed = " mental   HEALTH"
    assert send(agent_api, "write_memory", topic=typed, memory="Has flu.").status_code == 403
    assert send(agent_api, "read_memory_topic", topic=typed).status_code == 403
    assert send(agent_api, "delete_memory_topic", topic=typed).status_code == (403 if stored else 404)
    assert send(agent_api, "write_memory", topic="Home", memory="Has a cat.").status_code == 200


def test_an_allow_on_a_topic_sees_its_stored_title(alice, api, agent_api):
    write(alice, "Plays the cello.", "Music")
    rule(api, "memory.delete_topic", "allow", topic="Music")
    assert call(agent_api, "delete_memory_topic", topic="music")["outcome"] == "deleted"


def test_a_read_that_a_person_allows_is_answered_once_when_it_is_repeated(alice, api, agent_api):
    write(alice, "Plays the cello.")
    rule(api, "search_memory", "ask")
    pending = call(agent_api, "search_memory", query="music")
    assert call(agent_api, "search_memory", query="music") == pending
    assert "Do not call" not in pending["message"]
    settle(api, pending, "allow")
    assert call(agent_api, "search_memory", query="cello")["outcome"] == "pending"
    assert call(api, "search_memory", query="music")["outcome"] == "pending"
    assert "cello" in call(agent_api, "search_memory", query="music")

    again = call(agent_api, "search_memory", query="music")
    api.post(f"/approvals/{again['approval_id']}/decision", {"decision": "deny", "message": "Not now."})
    body = {"arguments": {"query": "music"}, "session": "s"}
    assert "Not now." in agent_api.call("POST", "/tools/search_memory", body).json()["detail"]


def test_a_tool_may_answer_with_any_object(agent_api, monkeypatch):
    counting = replace(TOOLS["search_memory"], run=lambda context, arguments: {"count": 0})
    monkeypatch.setitem(TOOLS, "search_memory", counting)
    assert call(agent_api, "search_memory", query="music") == {"count": 0}
