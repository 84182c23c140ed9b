"""A rule means what its form says, and the pages say what a rule does."""

import html
import re
from datetime import timedelta
from itertools import count

import pytest
from django.contrib.messages import get_messages
from django.utils import timezone

from memoryhub.approvals import handlers, rulebook
from memoryhub.approvals.models import Rule

call_ids = count()


@pytest.fixture
def home(alice):
    return f"/owners/{alice.owner.id}/rules/"


def form(*conditions, action="tool", effect="deny", **more):
    columns = {
        name: [condition[at] for condition in conditions]
        for at, name in enumerate(("argument", "op", "value"))
    }
    return {"action": action, "effect": effect, **columns, **more}


def ask(api, action="tool", session="s", **arguments):
    body = {"action": action, "arguments": arguments, "session": session, "call_id": str(next(call_ids))}
    return api.post("/approvals", body)


def last_message(response):
    return str(list(get_messages(response.wsgi_request))[-1])


@pytest.mark.parametrize(
    ("op", "typed", "matched", "unmatched"),
    [
        ("path_under", "/etc\r\n /home/ann/.ssh \r\n", ["/etc/hosts", "/home/ann/.ssh/id"], "/tmp/a"),
        ("glob", "*.env \r\n\r\n*.pem", ["a.env", "b.pem"], "a.txt"),
        ("glob", "*.env\u00a0\u200b", ["a.env"], "a.txt"),
        ("regex", "a+\r\nb+ ", ["aa", "b"], "ab"),
        ("equals", "ann \r\nbo", ["ann", "bo"], "ann \nbo"),
        ("equals", "1\r\n2", [1, 2], 3),
        ("equals", '{\r\n  "a": 1\r\n}', [{"a": 1}], {"a": 2}),
        ("equals", '"a\\nb "', ["a\nb "], "a"),
        ("one_of", " ann\r\nbo ", ["ann", "bo"], "cy"),
        ("at_most", "5\r\n10", [5, 10], 11),
        ("at_least", "5\r\n10", [5, 10], 4),
        ("command_prefix", " git push \r\nrm", ["git push", "rm a"], "git log"),
    ],
)
@pytest.mark.parametrize(("effect", "otherwise"), [("deny", "allow"), ("allow", "pending")])
def test_each_line_is_a_value_without_stray_spaces(
    reviewer, api, agent_api, home, op, typed, matched, unmatched, effect, otherwise
):
    if otherwise == "allow":
        api.post("/rules", {"action": "tool", "effect": "allow"})
    filled_in = form((" x ", op, typed), action=" tool ", effect=effect, agent="agent ", session=" s")
    assert reviewer.post(f"{home}new", filled_in).status_code == 302
    assert {ask(agent_api, x=value)["decision"] for value in matched} == {effect}
    assert ask(agent_api, x=unmatched)["decision"] == otherwise


def test_values_from_rest_and_remembered_arguments_stay_exact(api, agent_api):
    api.post(
        "/rules",
        {
            "action": "tool",
            "effect": "deny",
            "conditions": [{"argument": "x", "op": "glob", "value": "a\nb "}],
        },
    )
    remembered = ask(agent_api, x="c\nd ")
    api.post(
        f"/approvals/{remembered['id']}/decision",
        {"decision": "deny", "remember": "arguments", "keep": ["x"]},
    )
    decisions = [ask(agent_api, x=value)["decision"] for value in ("a\nb ", "c\nd ", "a", "a\nb", "c")]
    assert decisions == ["deny", "deny", "pending", "pending", "pending"]


@pytest.mark.parametrize(
    ("filled_in", "reason"),
    [
        (form(("to", "equals", "a"), ("to", "equals", "b")), "meets both conditions 1 and 2"),
        (form(("to", "equals", "a.org"), ("to", "glob", "*.com"), effect="allow"), "meets both"),
        (form(("p", "path_under", "/a"), ("p", "path_under", "/b")), "meets both"),
        (form(("p", "glob", "*.env"), ("p", "glob", "*.pem")), "meets both"),
        (form(("c", "command_prefix", "ls"), ("c", "command_prefix", "cat"), effect="allow"), "meets both"),
        (form(("n", "at_least", "10"), ("n", "at_most", "5")), "no number between"),
        (form(("x", "regex", "a^b")), "No text fits"),
        (form(("$", "glob", "*secret*")), "all the arguments"),
        (form(("x", "glob", " ")), "has no value"),
        (form(("x", "at_most", "five")), "needs a number"),
        (form(("p", "path_under", "/etc/*")), "not a pattern"),
        (form(("title", "equals", "Health"), action="memory.merge"), "no argument “title”"),
        (form(action="memory.rewrite", agent="laptop"), "no session or agent"),
        (form(action="Bash|Write"), "names one action"),
        (form(expires_at="2020-01-01T00:00"), "has passed"),
        (form(max_uses=0), "Uses in all: Give a whole number"),
    ],
)
def test_a_rule_that_cannot_match_is_refused_and_the_preview_says_so(reviewer, home, filled_in, reason):
    refused = reviewer.post(f"{home}new", filled_in)
    assert (refused.status_code, Rule.objects.count()) == (422, 0)
    assert reason in refused.text
    assert reason in reviewer.post(f"{home}preview", filled_in).text


def test_rest_refuses_what_cannot_match_but_takes_a_deny_that_a_list_can_meet(api, agent_api):
    both = [{"argument": "to", "op": "equals", "value": name} for name in ("ann", "bo")]
    for body in ({"effect": "allow", "conditions": both}, {"effect": "deny", "agent": "agent "}):
        assert api.call("POST", "/rules", {"action": "tool"} | body).status_code == 422
    deny = api.post("/rules", {"action": "tool", "effect": "deny", "conditions": both})
    assert ask(agent_api, to=["ann", "bo"])["decision"] == "deny"
    assert api.call("PATCH", f"/rules/{deny['id']}", {"version": 1, "effect": "allow"}).status_code == 422


def test_a_stored_rule_that_cannot_match_can_still_be_disabled(api):
    rule = api.post("/rules", {"action": "tool", "effect": "allow"})
    Rule.objects.update(agent="agent ")
    assert api.ok("PATCH", f"/rules/{rule['id']}", {"version": 1, "enabled": False})["status"] == "disabled"


@pytest.mark.parametrize(
    ("filled_in", "warning"),
    [
        (form(action="delete_memory_topic", effect="allow"), "name the action memory.delete_topic"),
        (form(action="bash"), "Did you mean Bash?"),
        (form(agent="Assistant"), "The hosted agent is assistant"),
        (form(("text", "glob", "*"), action="write_memory"), "has no argument “text”"),
    ],
)
def test_the_preview_warns_of_a_rule_that_will_probably_miss(reviewer, agent_api, home, filled_in, warning):
    ask(agent_api, "Bash", command="ls")
    assert warning in reviewer.post(f"{home}preview", filled_in).text


def test_the_preview_judges_a_call_as_it_was_asked(reviewer, api, agent_api, home):
    edited = ask(agent_api, to="eve")
    api.post(f"/approvals/{edited['id']}/decision", {"decision": "allow", "arguments": {"to": "ann"}})
    shown = reviewer.post(f"{home}preview", form(("to", "equals", "eve"), effect="allow")).text
    assert "1 allowed" in shown and "decided 1 of these the other way" in shown


def test_no_message_calls_a_rule_in_force_that_is_not(reviewer, api, agent_api, home):
    ask(agent_api)
    created = last_message(reviewer.post(f"{home}new", form(max_uses=1)))
    assert "in force" not in created and "uses are spent" in created

    expired = api.post("/rules", {"action": "old", "effect": "deny", "expires_at": "2020-01-01T00:00:00.5Z"})
    url = f"{home}{expired['id']}/"
    saved = reviewer.post(url, form(action="older", expires_at="2020-01-01T00:00:00", version=1))
    assert "has expired" in last_message(saved)
    reviewer.post(f"{url}switch", {"to": "disabled", "version": 2})
    assert "has expired" in last_message(reviewer.post(f"{url}switch", {"to": "enabled", "version": 3}))


def test_a_stale_form_saves_nothing_and_says_who_changed_the_rule(reviewer, admin, api, home):
    url = home + api.post("/rules", {"action": "tool", "effect": "deny"})["id"] + "/"
    admin.post(url, form(action="first", version=1))
    for stale in (
        reviewer.post(url, form(action="second", version=1)),
        reviewer.post(f"{url}switch", {"to": "revoked", "version": 1}),
    ):
        assert stale.status_code == 409 and "edited by admin" in stale.text
    assert Rule.objects.values_list("action", "status").get() == ("first", "active")


@pytest.mark.parametrize("ending", ["revoked", "disabled", "edited", "expired"])
def test_the_inbox_says_that_a_rule_asks_only_while_one_does(reviewer, api, agent_api, ending):
    waiting = ask(agent_api)
    path = "/rules/" + api.post("/rules", {"action": "tool", "effect": "ask"})["id"]
    assert "A rule asks" in reviewer.get("/").text
    if ending == "revoked":
        api.ok("DELETE", path)
    elif ending == "expired":
        Rule.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
        rulebook.restamp(Rule.objects.get().owner_id)
        handlers.expire_approvals()
    else:
        api.ok(
            "PATCH",
            path,
            {"version": 1} | ({"enabled": False} if ending == "disabled" else {"action": "other"}),
        )
    assert "A rule asks" not in reviewer.get("/").text
    assert api.get(f"/approvals/{waiting['id']}")["decision"] == "pending"


def test_a_refused_decision_names_the_rule_or_the_person(api, agent_api):
    path = f"/approvals/{ask(agent_api, to='ann')['id']}/decision"
    api.post(
        "/rules",
        {
            "action": "tool",
            "effect": "deny",
            "conditions": [{"argument": "to", "op": "equals", "value": "eve"}],
        },
    )
    refused = api.call("POST", path, {"decision": "allow", "arguments": {"to": "eve"}})
    assert "“Deny tool”" in refused.json()["detail"]
    api.post(path, {"decision": "deny"})
    assert api.call("POST", path, {"decision": "allow"}).json()["detail"].endswith("denied, by reviewer.")


def conditions_on(page):
    text = page.content.decode().split("<template>")[0]
    arguments = re.findall(r'name="argument"\s+value="(.*?)"', text)
    values = re.findall(r'name="value".*?>(.*?)</textarea>', text, re.S)
    return dict(zip(arguments, map(html.unescape, values), strict=True))


def test_a_finer_rule_starts_with_an_exact_row_for_each_argument(reviewer, agent_api, home):
    approval = ask(agent_api, command="cd a\nmake", retries=2)
    rows = conditions_on(reviewer.get(f"{home}new?like={approval['id']}"))
    assert rows == {"command": '"cd a\\nmake"', "retries": "2"}
    reviewer.post(
        f"{home}new", form(*((name, "equals", text) for name, text in rows.items()), effect="allow")
    )
    assert agent_api.get(f"/approvals/{approval['id']}")["decision"] == "allow"
    assert ask(agent_api, command="make", retries=2)["decision"] == "pending"

    dotted = ask(agent_api, **{"a.b": 1})
    assert conditions_on(reviewer.get(f"{home}new?like={dotted['id']}")) == {"$": '{"a.b": 1}'}


def test_always_leaves_out_the_description_of_a_command(reviewer, agent_api, home):
    url = f"{home}calls/" + ask(agent_api, "Bash", command="ls", description="List files")["id"]
    ticked = re.findall(r'name="(keep\d)"\s+checked', reviewer.get(url).text)
    reviewer.post(url, {"decision": "allow", "remember": "arguments", **dict.fromkeys(ticked, "on")})
    assert ask(agent_api, "Bash", command="ls", description="Look around")["decision"] == "allow"
    assert ask(agent_api, "Bash", command="rm a", description="List files")["decision"] == "pending"


def test_a_command_is_suggested_as_a_rule_however_it_was_described(reviewer, api, agent_api, home):
    for description in ("List", "Look", "See"):
        approval = ask(agent_api, "Bash", command="ls", description=description)
        api.post(f"/approvals/{approval['id']}/decision", {"decision": "allow"})
    (link,) = re.findall(r'href="([^"]*\?like=[^"]*)"', reviewer.get(home).text)
    assert conditions_on(reviewer.get(html.unescape(link))) == {"command": "ls"}
