from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.approvals import analysis, rules, verdicts
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.matching.values import Truth
from memoryhub.approvals.models import Rule
from memoryhub.core.errors import Forbidden
from tests.support import Api


def test_deny_beats_ask_and_ask_beats_allow(ask, rule):
    for effect, decision in (("allow", "allow"), ("ask", "pending"), ("deny", "deny")):
        made = rule(effect, "send_*")
        answer = ask()
        assert (answer["decision"], answer["rule_id"]) == (decision, None if effect == "ask" else made["id"])


def test_a_rule_reaches_only_its_session_agent_and_owner(ask, rule):
    rule(action="a", session="s2")
    rule(action="b", agent="agent")
    rule(action="c", agent="another")
    answers = [ask("a"), ask("a", session="s2"), ask("b"), ask("c")]
    assert [answer["decision"] for answer in answers] == ["pending", "allow", "allow", "pending"]
    body = {"action": "b", "arguments": {}, "session": "s2", "call_id": "c"}
    assert Api("bob", "agent").post("/approvals", body)["decision"] == "pending"


def test_an_installations_rule_binds_every_owner_and_only_its_admin_changes_it(
    ask, api, rule, admin, reviewer
):
    waiting = ask()
    wide = rules.create(rules.Installation.of(admin.user), action="send_email", effect="deny")
    rule()
    assert api.get(f"/approvals/{waiting['id']}")["rule_id"] == ask()["rule_id"] == wide.id
    assert [item["installation_wide"] for item in api.items("/rules")] == [True, False]
    assert api.call("DELETE", f"/rules/{wide.id}").status_code == 404
    with pytest.raises(Forbidden):
        rules.Installation.of(reviewer.user)


def test_a_rule_stops_at_its_time_though_it_is_cached(ask, rule, monkeypatch):
    end = timezone.now() + timedelta(hours=1)
    rule(expires_at=end.isoformat())
    assert ask()["decision"] == "allow"
    monkeypatch.setattr(timezone, "now", lambda: end)
    assert ask()["decision"] == "pending"


def test_malformed_calls_do_not_use_up_a_deny(ask, rule):
    rule()
    rule("deny", to="press", max_uses=1)
    assert [ask(to=to)["decision"] for to in (1, 1, "press")] == ["pending", "pending", "deny"]


def test_a_limited_rule_is_spared_while_another_allows(ask, rule):
    rule(max_uses=1)
    unlimited = rule()
    assert ask()["rule_id"] == unlimited["id"]


def test_each_change_takes_effect_at_once_and_is_kept(ask, api, rule):
    url = f"/rules/{rule(to='a')['id']}"
    seen = [ask(to="a")["decision"]]
    for version, change in enumerate([{"enabled": False}, {"enabled": True}, {"effect": "deny"}], 1):
        api.ok("PATCH", url, {"version": version} | change)
        seen.append(ask(to="a")["decision"])
    assert api.call("PATCH", url, {"version": 1, "effect": "allow"}).status_code == 409
    revoked = api.ok("DELETE", url)
    assert api.ok("DELETE", url) == revoked
    assert api.call("PATCH", url, {"version": 5, "enabled": True}).status_code == 409
    assert [*seen, ask(to="a")["decision"]] == ["allow", "pending", "allow", "deny", "pending"]
    assert revoked["uses"] == 4
    assert revoked["last_used_at"]
    kinds = Rule.objects.get().versions.order_by("version").values_list("kind", flat=True)
    assert list(kinds) == ["created", "disabled", "enabled", "edited", "revoked"]
    assert (api.items("/rules"), api.items("/rules", revoked=True)) == ([], [revoked])


@pytest.mark.parametrize(
    "change",
    [
        {"action": " "},
        {"action": "[z-a]"},
        {"effect": "maybe"},
        {"max_uses": 0},
        {"max_uses": 2**70},
        {"max_uses": True},
        {"session": ""},
        {"expires_at": "soon"},
        {"condition": []},
        {"conditions": [{"argument": "a", "op": "regex", "value": "("}]},
        {"conditions": [{"argument": "", "op": "equals", "value": 1}]},
        {"conditions": [{"argument": "a", "op": "equals"}]},
        {"conditions": [{"argument": "a", "op": "equals", "value": 1, "negate": True}]},
    ],
    ids=str,
)
def test_a_rule_that_makes_no_sense_is_refused(api, change):
    assert api.call("POST", "/rules", {"action": "t", "effect": "allow"} | change).status_code == 422
    assert not Rule.objects.exists()


def test_an_agent_neither_reads_nor_changes_rules(agent_api, rule):
    url = f"/rules/{rule('deny')['id']}"
    for method, path, body in [
        ("GET", "/rules", None),
        ("POST", "/rules", {"action": "*", "effect": "allow"}),
        ("POST", "/rules/test", {"action": "t"}),
        ("GET", url, None),
        ("PATCH", url, {"version": 1, "enabled": False}),
        ("DELETE", url, None),
    ]:
        assert agent_api.call(method, path, body).status_code == 403


def answered(api, approval, decision="allow", **more):
    api.post(f"/approvals/{approval['id']}/decision", {"decision": decision, **more})


def test_a_preview_shows_first_what_a_person_decided_otherwise(ask, api, rule, alice):
    answered(api, refused := ask(to="a"), "deny")
    answered(api, ask(to="b"))
    rule("ask", to="boss")
    ask(to="boss")
    ask("other")
    preview = analysis.preview(alice, Rule(action="send_*", effect="allow"))
    assert (preview.looked_at, preview.counts, preview.overturned) == (4, {"allow": 2, "ask": 1}, 1)
    assert preview.calls[0][0].id == refused["id"]
    assert Rule.objects.count() == 1


def test_the_tester_names_the_deciding_rule_and_spends_nothing(api, rule, alice):
    allow, deny = rule(), rule("deny", to="press")
    trial = {"action": "send_email", "arguments": {}}
    assert api.post("/rules/test", trial) == {"effect": "ask", "rule_id": deny["id"], "doubt": True}
    call = Call("send_email", {"to": "a"})
    steps = analysis.explain(alice, call, verdicts.consult(alice, call))
    assert [(s.rule.id, s.truth, s.rule.uses) for s in steps] == [
        (allow["id"], Truth.YES, 0),
        (deny["id"], Truth.NO, 0),
    ]


def test_a_call_that_is_always_allowed_is_suggested_until_a_rule_covers_it(ask, api, rule, alice):
    for to in "aaabbbccddd":
        answered(api, ask(to=to), **({"arguments": {"to": "e"}} if to == "d" else {}))
    answered(api, ask(to="b"), "deny")
    assert [(one.arguments, times) for one, times in analysis.suggestions(alice)] == [({"to": "a"}, 3)]
    rule(to="a")
    ask(to="a")
    assert analysis.suggestions(alice) == []
    assert analysis.tally(alice)[-1][1:] == (1, 12)
