import re

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext

from memoryhub.approvals import deciding, requests, rules
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Approval, Rule
from memoryhub.web.rules import forms
from tests.live import sign_in
from tests.support import fresh

MAIL = {"to": "ann@example.com", "body": "Hello"}


@pytest.fixture
def home(alice):
    return f"/owners/{alice.owner.id}/rules/"


def ask(scope, arguments=MAIL, session="s1", action="send_email"):
    return requests.request(scope, Call(action, arguments, session, "mailer"))


def test_a_preset_is_added_disabled_and_revoked(reviewer, home):
    assert "Add: Apply merges that lose nothing" in reviewer.get(home).text
    reviewer.post(f"{home}new", {"action": "memory.merge", "effect": "allow"})
    assert "Add: Apply merges that lose nothing" not in reviewer.get(home).text
    url = f"{home}{Rule.objects.get().id}/"
    reviewer.post(f"{url}switch", {"to": "disabled", "version": 1})
    assert reviewer.post(f"{url}switch", {"to": "enabled", "version": 1}).status_code == 409
    assert reviewer.post(f"{url}switch", {"to": "revoked", "version": 1}).status_code == 409
    reviewer.post(f"{url}switch", {"to": "revoked", "version": 2})
    assert re.findall(r'"meta">(\w+) by', reviewer.get(url).text) == ["Revoked", "Disabled", "Created"]


def test_a_viewer_reads_and_tests_but_changes_nothing(viewer, alice, agent, home):
    rule, approval = rules.create(alice, action="x", effect="deny"), ask(agent)
    for url in ("/", home, f"{home}{rule.id}/", f"{home}calls/", f"{home}calls/{approval.id}"):
        page = viewer.get(url)
        assert page.status_code == 200
        assert not re.search(r'name="(decision|to|effect)" value|<select name="effect"', page.text)
    assert "Denied." in viewer.post(f"{home}test", {"action": "x"}).text
    for url in ("new", "preview", f"{rule.id}/", f"{rule.id}/switch", f"calls/{approval.id}"):
        assert viewer.post(home + url, {"to": "revoked", "decision": "allow"}).status_code == 403


def test_only_an_admin_of_the_installation_sets_rules_for_every_owner(admin, reviewer, agent, bob, home):
    approval, elsewhere = ask(agent), ask(bob, {"to": "bob's friend"})
    always = {"decision": "deny", "remember": "tool", "scope": "installation"}
    assert reviewer.post(f"{home}calls/{approval.id}", always).status_code == 403
    assert reviewer.post("/rules/new", {"action": "*", "effect": "allow"}).status_code == 403
    admin.post(f"{home}calls/{approval.id}", always)
    rule = Rule.objects.get(owner=None)
    assert fresh(elsewhere).rule_id == rule.id
    draft = {"action": "*", "effect": "allow"}
    assert "s friend" in admin.post("/rules/preview", draft).text
    assert "s friend" not in reviewer.post(f"{home}preview", draft).text
    assert "holds for every owner" in reviewer.get(f"{home}{rule.id}/").text
    ask(agent, {"to": "later"})
    decided = reviewer.get(f"{home}calls/?rule={rule.id}").text
    assert re.findall("later|ann@|s friend", decided) == ["later"]
    assert reviewer.post(f"{home}{rule.id}/switch", {"to": "revoked", "version": 1}).status_code == 404


def test_the_form_gives_back_each_value_as_it_was():
    values = [
        "a",
        "5",
        5,
        "true",
        True,
        None,
        "",
        " a",
        '"a"',
        "a\nb",
        "a\r\nb",
        "a\u202eb\x7f",
        [1],
        {"a": "b"},
    ]
    conditions = [{"argument": "x", "op": "equals", "value": value} for value in values]
    conditions += [
        {"argument": "x", "op": "one_of", "value": values},
        {"argument": "x", "op": "regex", "value": "5 "},
        {"argument": "x", "op": "regex", "value": '".*"'},
        {"argument": "x", "op": "glob", "value": ["a\nb", '"a "', "5", " a"]},
        {"argument": "x", "op": "at_most", "value": [1, 2.5]},
        {"argument": "x", "op": "command_prefix", "value": "ls\ngit status"},
    ]
    data = QueryDict("action=t&effect=allow", mutable=True)
    for row in forms.rows_of(Rule(conditions=conditions)):
        data.update(row | {"value": row["value"].replace("\n", "\r\n")})
    assert repr(forms.terms_from(data)["conditions"]) == repr(conditions)


def test_arguments_stay_text_and_nothing_in_them_is_invisible(reviewer, agent, home):
    approval = ask(agent, {"items": "<script>x</script>", "command": "ls \u202e; rm\u200b"})
    for url in ("/", f"{home}calls/{approval.id}"):
        text = reviewer.get(url).text
        assert "&lt;script&gt;" in text
        assert "ls \\u202e; rm\\u200b" in text
        assert not re.search("<script>x|\u202e|\u200b", text)


@pytest.mark.parametrize("arguments", [{"a": "x" * 400}, {"a": "x\n" * 9}, dict.fromkeys("abcdefg", 1)])
def test_a_call_that_the_inbox_cuts_short_cannot_be_allowed_from_there(reviewer, agent, arguments):
    ask(agent, arguments)
    text = reviewer.get("/").text
    assert 'value="deny"' in text
    assert 'value="allow"' not in text


def test_the_pages_make_no_more_queries_as_rules_and_calls_grow(reviewer, alice, agent, home):
    def grow(number):
        rules.create(alice, action=f"tool{number}", effect="allow")
        ask(agent, action=f"tool{number}")
        deciding.decide(alice, ask(agent, {"n": number}).id, decision="allow")
        ask(agent, session=f"s{number}")

    def counts():
        for url in ("/", home, f"{home}calls/"):
            reviewer.get(url)
            with CaptureQueriesContext(connection) as queries:
                reviewer.get(url)
            yield len(queries)

    grow(0)
    few = list(counts())
    for number in range(1, 6):
        grow(number)
    assert list(counts()) == few
    assert "Rules saved 6 of 12 prompts" in reviewer.get(home).text
    assert Approval.objects.count() == 18


def test_a_person_edits_remembers_and_refines_in_the_browser(server, page):
    agent = server.api(server.agent_token, "mailbox")

    def email(number, to="ann@example.com"):
        call = {"action": "send_email", "arguments": {"to": to, "body": f"Report {number}"}}
        return agent.ok("POST", "/approvals", call | {"session": "s", "call_id": str(number)})

    first, second, third = email(1), email(2), email(3, "eve@example.com")
    sign_in(page, server.url)
    page.goto(f"{server.url}/?owner=mailbox")
    page.get_by_text("2 more behind it").wait_for()
    page.get_by_role("link", name="send_email").click()
    page.get_by_text("Edit the arguments").click()
    page.get_by_label("Arguments, as JSON").fill('{"to": "ann@example.com", "body": "Edited"}')
    page.get_by_label("Always, for these arguments").check()
    page.get_by_label("body").uncheck()
    page.get_by_role("button", name="Allow with edits").click()
    page.get_by_role("link", name="Next waiting request").click()
    page.wait_for_url(f"**/{third['id']}")
    assert agent.ok("GET", f"/approvals/{first['id']}")["arguments"]["body"] == "Edited"
    assert agent.ok("GET", f"/approvals/{second['id']}")["decided_by"] == "rule"

    page.get_by_label("This owner", exact=True).get_by_role("link", name="Rules").click()
    page.get_by_role("link", name="New rule").click()
    page.get_by_label("Effect").select_option("deny")
    page.get_by_label("Action").fill("send_*")
    page.get_by_role("button", name="Remove this condition").click()
    page.get_by_text("A person decided 1 of these the other way.").wait_for()
    page.get_by_role("button", name="Add a condition").click()
    page.get_by_label("Argument").fill("to")
    page.get_by_label("Test").select_option("glob")
    page.get_by_label("Value").fill("eve@*")
    page.get_by_text("0 allowed, 1 denied").wait_for()
    page.get_by_role("button", name="Create rule").click()
    page.get_by_text("It settled 1 waiting request.").wait_for()
    assert agent.ok("GET", f"/approvals/{third['id']}")["decision"] == "deny"
