"""Testing a call gives what the real call then meets."""

from itertools import product

import pytest

from memoryhub.approvals.models import Rule
from memoryhub.memory.models import Fact
from tests.harness.scripts import call
from tests.support import write

EFFECTS = (None, "allow", "ask", "deny")


def tried(api, action, arguments, **more):
    return api.post("/rules/test", {"action": action, "arguments": arguments, **more})


def real_effect(api, name, arguments):
    answer = api.call("POST", f"/tools/{name}", {"arguments": arguments})
    assert answer.status_code in (200, 403), answer.text
    if answer.status_code == 403:
        return "deny"
    return "ask" if '"pending"' in answer.text else "allow"


@pytest.mark.parametrize("verified", [False, True])
def test_deleting_a_topic_is_tested_as_it_is_decided(alice, api, agent_api, verified):
    seen = set()
    for number, (by_name, by_action) in enumerate(product(EFFECTS, EFFECTS)):
        title = f"Topic {number}"
        Fact.objects.filter(pk=write(alice, f"Owns {number} bikes.", title).fact.id).update(verified=verified)
        only_this = [{"argument": "topic", "op": "equals", "value": title}]
        for action, effect in (("delete_memory_topic", by_name), ("memory.delete_topic", by_action)):
            if effect:
                api.post("/rules", {"action": action, "effect": effect, "conditions": only_this})
        arguments = {"topic": title.upper()}
        expected = tried(api, "delete_memory_topic", arguments)["effect"]
        assert tried(api, "memory.delete_topic", arguments)["effect"] == expected
        assert real_effect(agent_api, "delete_memory_topic", arguments) == expected, (by_name, by_action)
        seen.add(expected)
    assert seen == ({"ask", "deny"} if verified else {"allow", "ask", "deny"})


def test_defaults_and_verified_facts_count_as_in_a_real_call(alice, api, agent_api, reviewer):
    fact = write(alice, "Plays the cello.").fact
    Fact.objects.update(verified=True)
    api.post("/rules", {"action": "forget_memory", "effect": "allow"})
    by_default = [{"argument": "limit", "op": "at_least", "value": 20}]
    api.post("/rules", {"action": "search_memory_transcripts", "effect": "deny", "conditions": by_default})
    for name, arguments, effect in [
        ("search_memory", {"query": "music"}, "allow"),
        ("search_memory_transcripts", {"query": "music"}, "deny"),
        ("forget_memory", {"fact_id": fact.id}, "ask"),
    ]:
        assert tried(api, name, arguments)["effect"] == real_effect(agent_api, name, arguments) == effect
    form = {"action": "forget_memory ", "arguments": f'{{"fact_id": "{fact.id}"}}'}
    assert "No rule can allow this call" in reviewer.post(f"/owners/{alice.owner.id}/rules/test", form).text


def test_a_call_that_the_tool_would_refuse_is_not_called_allowed(alice, api, reviewer):
    api.post("/rules", {"action": "*", "effect": "allow"})
    assert "memory: Field required" in tried(api, "write_memory", {"topic": "Pets"})["problem"]
    form = {"action": "delete_memory_topic", "arguments": '{"topic": "None such"}'}
    page = reviewer.post(f"/owners/{alice.owner.id}/rules/test", form).text
    assert "It would fail" in page and "Allowed." not in page
    assert Rule.objects.get().uses == 0


def test_a_hosted_agents_tools_are_tested_with_its_sessions_mode(bench):
    api, writing = bench.api, {"file_name": "a.md", "content": "A"}
    api.post("/rules", {"action": "file_access_write", "effect": "allow"})
    api.post("/rules", {"action": "mode_set", "effect": "allow"})
    bench.run(call("mode_set", "A plan.", mode="execute"), session="planning")
    assert bench.pending()[0]["action"] == "plan.approve"
    assert tried(api, "mode_set", {"mode": "execute"})["effect"] == "ask"
    assert tried(api, "file_access_write", writing)["effect"] == "allow"
    refused = tried(api, "file_access_write", writing, session="planning")
    assert refused["effect"] == "deny" and "plan mode" in refused["problem"]
    assert tried(api, "todos_get_all", {}, agent="assistant")["effect"] == "allow"
    assert tried(api, "todos_get_all", {}, agent="laptop")["effect"] == "ask"


def test_a_deny_on_the_tools_name_reaches_a_request_that_waits_as_its_action(alice, api, agent_api, reviewer):
    write(alice, "Plays the cello.", "Music")
    assert real_effect(agent_api, "delete_memory_topic", {"topic": "Music"}) == "ask"
    deny = {"action": "delete_memory_topic", "effect": "deny"}
    assert "1 denied" in reviewer.post(f"/owners/{alice.owner.id}/rules/preview", deny).text
    api.post("/rules", deny)
    assert [approval["decision"] for approval in api.items("/approvals")] == ["deny"]
