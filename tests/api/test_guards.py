"""A valid request for every call, sent with a token that is allowed and with all that are not."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import pytest
from django.test import Client
from django.utils import timezone

from memoryhub.owners import sharing, tokens
from memoryhub.owners.models import Role, Token
from memoryhub.owners.scope import Actor
from tests import world
from tests.support import Api, scope_of
from tests.sweep import Access, Case, methods_without_a_case, routes, send, sweep
from tests.world import MARKER, populate

# The outsider has a reviewer's token for another owner. No token has the role viewer.
NO_TOKEN = {"no token": 401, "revoked token": 401, "signed-in admin": 401, "end user's link": 401}
ANYONE = Access("no token", {})
AGENT = Access("agent", NO_TOKEN | {"outsider": 403})
REVIEWER = Access("reviewer", AGENT.refused | {"agent": 403})
# An agent sees only the jobs and approvals that are its own.
HIDDEN_FROM_AGENT = Access("reviewer", AGENT.refused | {"agent": 404})
FILTERED_FOR_AGENT = Access("reviewer", AGENT.refused | {"agent": 200})


def call(method, path, access, body=None, **more):
    return Case(method, f"/api/v1{path}", access, body, **more)


get = partial(call, "GET")
post = partial(call, "POST")
patch = partial(call, "PATCH")
delete = partial(call, "DELETE")

FACT = {"topic": "Notes", "text": "Likes tea."}
SESSION = {"session": "<session_key>"}
FILE = {"path": f"{MARKER}.md"}

MEMORY = [
    get("/owners", Access("agent", NO_TOKEN | {"outsider": 200}), shows="alice"),
    get("/facts", AGENT),
    get("/facts", REVIEWER, query={"status": "forgotten"}),
    get("/facts", REVIEWER, query={"as_of": "2100-01-01T00:00:00Z"}),
    post("/facts", AGENT, FACT),
    post("/facts/batch", AGENT, {"facts": [FACT]}),
    get("/facts/<fact_id>", AGENT),
    get("/facts/<fact_id>", HIDDEN_FROM_AGENT, given=world.forgotten_fact),
    patch("/facts/<fact_id>", AGENT, {"version": 1, "text": "Keeps carp."}),
    patch("/facts/<fact_id>", REVIEWER, {"version": 1, "verified": True}),
    post("/facts/<fact_id>/forget", AGENT),
    post("/facts/<fact_id>/restore", REVIEWER, given=world.forgotten_fact),
    patch("/sources/<source_id>", REVIEWER, {"message_id": None}),
    get("/tombstones", REVIEWER),
    delete("/tombstones/<fact_id>", REVIEWER, given=world.forgotten_fact, status=204),
    get("/topics", AGENT),
    get("/topics/<topic_id>", AGENT),
    patch("/topics/<topic_id>", REVIEWER, {"version": 1, "title": "Fish"}),
    post("/topics/<topic_id>/merge", REVIEWER, {"into": "<other_topic_id>"}, given=world.second_topic),
    delete("/topics/<topic_id>", REVIEWER),
    get("/topics/<topic_id>/note", AGENT),
    call(
        "PUT", "/topics/<topic_id>/note", AGENT, {"content": "- Likes tea.", "base": '{"note": "<topic_id>"}'}
    ),
    get("/notes", AGENT),
    post("/notes/sync", AGENT, {"path": "tea.md", "content": "- Likes tea."}),
    post("/notes/context", AGENT, {"query": "keeps"}, writes=False),
    get("/changes", REVIEWER),
    post("/changes/<change_id>/undo", REVIEWER, given=world.latest_change),
    post("/sessions/undo", REVIEWER, SESSION),
    get("/search", AGENT, query={"q": "keeps"}),
    post("/search", AGENT, {"q": "keeps"}, writes=False),
    post("/context", AGENT, {"query": "keeps"}, writes=False),
    get("/recalls", REVIEWER, shows=MARKER),
    post("/messages", AGENT, {"session": "s", "messages": [{"role": "user", "text": "Hi."}]}),
    post("/messages/sift", AGENT, {"texts": ["Hi."], "session": "<session_key>"}, writes=False),
    get("/messages/search", AGENT, query={"q": "keep"}),
    get("/sessions", REVIEWER, shows=MARKER),
    get("/sessions/messages", REVIEWER, query=SESSION, shows=MARKER),
    get("/inbox", REVIEWER, shows=MARKER),
    get("/export", REVIEWER, shows=MARKER),
    get("/export", REVIEWER, query={"format": "markdown"}, shows=MARKER),
    post("/end-user-links", REVIEWER, {"user": "Alice"}),
    get("/tools", AGENT),
    post("/tools/<name>", AGENT, writes=False),
]
REVIEW = [
    post("/consolidations", AGENT, {"topic_id": "<topic_id>"}),
    post("/proposals", AGENT, {"topic_id": "<topic_id>", "version": 1, "facts": ["Keeps carp."]}),
    get("/proposals", REVIEWER),
    get("/proposals/<proposal_id>", REVIEWER),
    post("/proposals/<proposal_id>/decision", REVIEWER, {"accept": ["<hunk_id>"]}),
    get("/jobs/<job_id>", HIDDEN_FROM_AGENT),
    post("/jobs/<job_id>/retry", REVIEWER, given=world.failed_job),
]
ERASURE = [
    post("/facts/<fact_id>/erase", REVIEWER),
    post("/facts/<fact_id>/erase/preview", REVIEWER),
    post("/sessions/erase", REVIEWER, SESSION),
    post("/sessions/erase/preview", REVIEWER, SESSION),
    post("/owner/erase", REVIEWER, {"confirm": "<owner_key>"}),
    get("/receipts", REVIEWER, given=world.receipt),
    get("/receipts/<receipt_id>", REVIEWER, given=world.receipt),
    get("/suspects", REVIEWER, given=world.suspect, shows=MARKER),
    post("/suspects/<suspect_id>/decision", REVIEWER, {"decision": "keep"}, given=world.suspect),
    post("/suspects/<suspect_id>/decision", REVIEWER, {"decision": "erase"}, given=world.suspect),
]
RULES = [
    get("/rules", REVIEWER),
    post("/rules", REVIEWER, {"action": "read_*", "effect": "allow"}),
    post("/rules/test", REVIEWER, {"action": "read_file"}, writes=False),
    get("/rules/<rule_id>", REVIEWER),
    patch("/rules/<rule_id>", REVIEWER, {"version": 1, "effect": "allow"}),
    delete("/rules/<rule_id>", REVIEWER),
    post("/approvals", AGENT, {"action": "send_mail", "arguments": {}, "session": "s", "call_id": "1"}),
    get("/approvals", FILTERED_FOR_AGENT, shows=MARKER),
    get("/approvals/<approval_id>", HIDDEN_FROM_AGENT),
    post("/approvals/<approval_id>/decision", REVIEWER, {"decision": "allow"}),
]
RUNS = [
    post("/runs", AGENT, {"input": "Go."}),
    post("/runs", REVIEWER, {"input": "Go.", "mode": "execute"}),
    get("/runs", AGENT),
    get("/runs/<run_id>", AGENT),
    post("/runs/<run_id>/messages", AGENT, {"input": "Go on."}),
    post("/runs/<run_id>/cancel", AGENT),
    post("/runs/<run_id>/retry", AGENT, given=world.failed_run),
    post("/runs/<run_id>/mode", REVIEWER, {"mode": "execute"}),
    get("/files", AGENT),
    get("/files", REVIEWER, query={"deleted": "true"}),
    post("/files", AGENT, {"path": "a.md", "content": "A"}),
    delete("/files", AGENT, query=FILE, status=204),
    post("/files/upload", AGENT, query={"path": "a.txt"}, upload="body"),
    get("/files/children", AGENT),
    get("/files/content", AGENT, query=FILE),
    get("/files/<file_id>", REVIEWER),
    post("/files/<file_id>/restore", REVIEWER, given=world.deleted_file),
]
CALLS = MEMORY + REVIEW + ERASURE + RULES + RUNS
REFERENCE = [get("/docs", ANYONE), get("/openapi.json", ANYONE)]
# Django Ninja adds this route so that it can find its own prefix. It is not a call.
ROOT = "/api/v1/"


@pytest.fixture
def clients(alice, api, agent_api, bob, admin):
    revoked = Api("alice", "reviewer")
    tokens.revoke(revoked.token, actor=Actor("command", "tests"))
    found = {
        "no token": Client(),
        "revoked token": revoked.client,
        "signed-in admin": admin,
        "end user's link": world.visitor(alice),
        "outsider": Api("bob", "reviewer").client,
        "agent": agent_api.client,
        "reviewer": api.client,
    }
    # A token's first use is recorded, even when its request is refused.
    Token.objects.update(last_used_at=timezone.now(), first_status=200)
    return found


def test_every_call_refuses_an_unknown_query_parameter(alice, api):
    ids = populate(alice)
    for case in CALLS:
        response = send(
            api.client, replace(case, query=case.query | {"limt": "1"}), defaultdict(lambda: "x", ids)
        )
        assert response.status_code == 422 and "limt" in response.json()["detail"], str(case)


def test_every_method_of_every_call_has_a_valid_request(alice, api):
    every_route = {route for route in routes() if route.startswith("/api/")} - {ROOT}
    assert {case.route for case in CALLS + REFERENCE} == every_route
    calls = sorted({case.route for case in CALLS})
    assert methods_without_a_case(CALLS, calls, api.client, populate(alice)) == []


def test_a_valid_request_succeeds_with_a_token_that_is_allowed_and_with_no_other(alice, bob, clients):
    # The outsider's owner reads this one, which must open none of its calls and none of its rows.
    sharing.share(scope_of("alice", Role.ADMIN), "bob")
    faults = sweep(CALLS + REFERENCE, alice, populate(alice), clients, bob.owner)
    assert not faults, "\n".join(faults)
