"""A valid request for every page and form, sent by someone who is allowed and by all who are not."""

from dataclasses import replace
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from memoryhub.owners.models import Role, Share, Staff, Token
from tests import world
from tests.conftest import signed_in
from tests.live import PASSWORD
from tests.scripted_model import capable
from tests.support import Api
from tests.sweep import TO_SIGN_IN, Access, Case, methods_without_a_case, routes, sweep
from tests.world import MARKER, populate

# A stranger is signed in and a member of no owner. The outsider is an admin of another owner.
SIGNED_OUT = {"signed out": TO_SIGN_IN}
NOT_MEMBERS = SIGNED_OUT | {"stranger": 404, "outsider": 404}
ANYONE = Access("signed out", {})
SIGNED_IN = Access("stranger", SIGNED_OUT)
VIEWER = Access("viewer", NOT_MEMBERS)
REVIEWER = Access("reviewer", NOT_MEMBERS | {"viewer": 403})
OWNER_ADMIN = Access("owner's admin", REVIEWER.refused | {"reviewer": 403})
# Sharing needs an admin of both owners.
SHARER = Access("admin", OWNER_ADMIN.refused | {"owner's admin": 403})
ALL_BUT_ADMIN = ("stranger", "outsider", "viewer", "reviewer", "owner's admin")


def only(allowed, status):
    """For a route outside an owner's pages, where everyone with fewer rights gets the same status."""
    below = ALL_BUT_ADMIN if allowed == "admin" else ALL_BUT_ADMIN[: ALL_BUT_ADMIN.index(allowed)]
    return Access(allowed, SIGNED_OUT | dict.fromkeys(below, status))


ADMIN = only("admin", 403)
# Anyone who is signed in gets the list, with only the rows that they may see.
FILTERED = only("viewer", 200)
# The reviewer made the upload, and even the owner's admin may not see it.
UPLOADER = Access("reviewer", NOT_MEMBERS | {"viewer": 404, "owner's admin": 404})
# Someone who is signed out already is only redirected.
SIGNING_OUT = Access("stranger", {"signed out": 302})
METRICS = Access("token for every owner", {"signed out": 401, "admin": 401, "token for one owner": 403})

# The end user's page is for nobody else. A link that is for another owner counts as being signed out.
NOT_END_USERS = {
    "signed out": 401,
    "link for another owner": 401,
    "outsider": 404,
    "viewer": 404,
    "admin": 404,
}
END_USERS = [Access("end user", NOT_END_USERS), Access("link", {})]
# Each of these is refused wherever its counterpart is, and in the same way.
COUNTERPARTS = {
    "link": "signed out",
    "end user": "stranger",
    "staff viewer": "viewer",
    "staff reviewer": "reviewer",
}

get = partial(Case, "GET")
post = partial(Case, "POST", status=302)

OWNER = "/owners/<owner_id>/"
RULE = {"action": "read_*", "effect": "allow"}
AGENT = {
    "name": "scout",
    "mode_name": "look",
    "mode_instructions": "Look.",
    "mode_tools": "all",
    "max_steps": 5,
    "max_tokens": 1000,
    "context_tokens": 8000,
}
POLICY = {"consolidate_after_sessions": 2, "consolidate_after_facts": 2, "consolidate_after_hours": 2}
NEW_PASSWORD = {"old_password": PASSWORD, "new_password1": "a new horse", "new_password2": "a new horse"}

MEMORY = [
    get(OWNER, VIEWER),
    post(OWNER + "consolidate", REVIEWER, {"topic": "<topic_id>"}),
    get(OWNER + "recall", VIEWER, query={"q": "keeps"}),
    get(OWNER + "titles", VIEWER),
    get(OWNER + "topics/<topic_id>", VIEWER),
    post(OWNER + "topics/<topic_id>", REVIEWER, {"do": "edit", "title": "Fish"}),
    post(OWNER + "topics/<topic_id>", REVIEWER, {"do": "merge", "into": "Notes"}),
    post(OWNER + "topics/<topic_id>", REVIEWER, {"do": "delete"}),
    get(OWNER + "topics/<topic_id>/note", VIEWER),
    post(OWNER + "topics/<topic_id>/note", REVIEWER, {"content": "- Tea.", "base": '{"note": "<topic_id>"}'}),
    get(OWNER + "topics/<topic_id>/history", VIEWER),
    get(OWNER + "topics/<topic_id>/timeline", VIEWER),
    get(OWNER + "topics/<topic_id>/compare", VIEWER),
    get(OWNER + "facts/", VIEWER),
    post(OWNER + "facts/", REVIEWER, {"topic": "Notes", "text": "Likes tea."}),
    post(OWNER + "facts/act", REVIEWER, {"do": "verify", "fact": "<fact_id>.1"}),
    post(OWNER + "facts/act", REVIEWER, {"do": "forget <fact_id>.1"}),
    get(OWNER + "facts/<fact_id>", VIEWER),
    get(OWNER + "facts/<fact_id>/edit", REVIEWER),
    post(OWNER + "facts/<fact_id>/edit", REVIEWER, {"version": 1, "topic": "Notes", "text": "Keeps carp."}),
    get(OWNER + "facts/<fact_id>/copies", VIEWER, given=world.forgotten_fact),
    get(OWNER + "sources/<source_id>", REVIEWER),
    post(OWNER + "sources/<source_id>", REVIEWER, {"cited": "<message_id>"}),
    get(OWNER + "tombstones", VIEWER),
    get(OWNER + "activity", VIEWER),
    get(OWNER + "changes/<change_id>", VIEWER),
    post(OWNER + "changes/<change_id>/undo", REVIEWER, given=world.latest_change),
    get(OWNER + "sessions/", VIEWER),
    get(OWNER + "sessions/<session_id>", VIEWER),
    post(OWNER + "sessions/<session_id>", REVIEWER),
    get(OWNER + "messages/<message_id>", VIEWER, status=302),
]
REVIEW = [
    get("/", FILTERED, shows=MARKER),
    get("/status", SIGNED_IN),
    get("/inbox/flow", FILTERED, shows="Still waiting"),
    get("/inbox/together/<group_name>", only("reviewer", 200), shows=MARKER),
    # It skips the facts that are not the caller's to decide.
    post("/inbox/together/<group_name>", only("reviewer", 302), {"do": "keep", "fact": "<held_id>.1"}),
    get("/updates", FILTERED, query={"shown": "approval-<approval_id>:0"}, shows=MARKER),
    # It skips the proposals that are not the caller's to decide.
    post("/accept", only("reviewer", 302), {"proposal": "<proposal_id>"}, given=world.harmless_proposal),
    post("/accept/<change_id>/undo", only("reviewer", 404), given=world.accepted_batch),
    get(OWNER + "proposals/<proposal_id>", VIEWER),
    post(OWNER + "proposals/<proposal_id>", REVIEWER, {"choice-<hunk_id>": "accept"}),
    post(OWNER + "proposals/<proposal_id>/preview", REVIEWER, status=200, writes=False),
    post(OWNER + "proposals/<proposal_id>/quick", REVIEWER, {"do": "reject"}),
    post(OWNER + "proposals/<proposal_id>/reopen", REVIEWER, given=world.rejected_proposal),
]
ERASURE = [
    post(OWNER + "erasures/", REVIEWER, {"fact": "<fact_id>"}),
    post(OWNER + "erasures/", REVIEWER, {"session": "<session_id>"}),
    get(OWNER + "erasures/<job_id>", REVIEWER, given=world.erasure_preview),
    post(OWNER + "erasures/<job_id>", REVIEWER, given=world.erasure_preview),
    post(OWNER + "erase", OWNER_ADMIN, {"confirm": "<owner_key>"}),
    get("/receipts/", FILTERED, given=world.receipt, shows="Fact erased"),
    post("/receipts/rewrite", ADMIN, given=world.put_off_rewrite),
    get("/receipts/<job_id>", VIEWER, given=world.erasure),
    get("/receipts/<job_id>", VIEWER, given=world.receipt),
    get("/receipts/<job_id>/download", VIEWER, given=world.receipt),
    *(
        post(
            OWNER + "pairs/<pair_id>",
            REVIEWER,
            {"do": decision, "version": "0.1.1"},
            given=world.outdated_pair,
        )
        for decision in ("replace", "both", "keep_earlier")
    ),
    post(OWNER + "pairs/<pair_id>/reopen", REVIEWER, {}, given=world.true_pair),
    post(OWNER + "suspects/<suspect_id>", REVIEWER, {"do": "keep"}, given=world.suspect),
    post(OWNER + "suspects/<suspect_id>", REVIEWER, {"do": "erase"}, given=world.suspect),
]
RULES = [
    get(OWNER + "rules/", VIEWER),
    get(OWNER + "rules/new", REVIEWER, query={"like": "<approval_id>"}),
    post(OWNER + "rules/new", REVIEWER, RULE),
    post(OWNER + "rules/preview", REVIEWER, RULE, status=200, writes=False),
    get(OWNER + "rules/<rule_id>/", VIEWER),
    post(OWNER + "rules/<rule_id>/", REVIEWER, RULE | {"version": 1}),
    post(OWNER + "rules/<rule_id>/switch", REVIEWER, {"to": "revoked", "version": 1}),
    get(OWNER + "rules/test", VIEWER),
    post(OWNER + "rules/test", VIEWER, {"action": "read_file"}, status=200, writes=False),
    get(OWNER + "rules/calls/", VIEWER),
    get(OWNER + "rules/calls/<approval_id>", VIEWER),
    post(OWNER + "rules/calls/<approval_id>", REVIEWER, {"decision": "allow"}),
    post(
        OWNER + "rules/calls/<approval_id>",
        Access("admin", OWNER_ADMIN.refused | {"owner's admin": 403}),
        {"decision": "allow", "remember": "tool", "scope": "installation"},
    ),
    get("/rules/", ADMIN),
    get("/rules/new", ADMIN),
    post("/rules/new", ADMIN, RULE),
    post("/rules/preview", ADMIN, RULE, status=200, writes=False),
    get("/rules/<rule_id>/", ADMIN, given=world.installation_rule),
    post("/rules/<rule_id>/", ADMIN, RULE | {"version": 1}, given=world.installation_rule),
    post("/rules/<rule_id>/switch", ADMIN, {"to": "revoked", "version": 1}, given=world.installation_rule),
]
RUNS = [
    get(OWNER + "runs/", VIEWER),
    post(OWNER + "runs/", REVIEWER, {"input": "Go."}),
    get(OWNER + "runs/<run_id>", VIEWER),
    post(OWNER + "runs/<run_id>", REVIEWER, {"input": "Go on."}),
    post(OWNER + "runs/<run_id>", REVIEWER, {"mode": "execute"}),
    post(OWNER + "runs/<run_id>", REVIEWER, {"cancel": 1}),
    post(OWNER + "runs/<run_id>", REVIEWER, {"retry": 1}, given=world.failed_run),
    get(OWNER + "runs/<run_id>/live", VIEWER),
    get(OWNER + "runs/<run_id>/requests", VIEWER),
    post(OWNER + "questions/<approval_id>", REVIEWER, {"other0": "That one."}, given=world.question),
    get(OWNER + "files/", VIEWER),
    post(OWNER + "files/", REVIEWER, upload="file"),
    get(OWNER + "files/<file_id>", VIEWER),
    post(OWNER + "files/<file_id>", REVIEWER, {"delete": 1}),
    post(OWNER + "files/<file_id>", REVIEWER, {"version": 1}, given=world.deleted_file),
    get(OWNER + "files/<file_id>/download", VIEWER),
    get("/agents/", ADMIN),
    get("/agents/new", ADMIN),
    post("/agents/new", ADMIN, AGENT),
    get("/agents/<name>/", ADMIN, given=world.built_in_agent),
    post("/agents/<name>/", ADMIN, AGENT | {"version": 0}, given=world.built_in_agent),
]
IMPORT_AND_EXPORT = [
    get("/import/", only("reviewer", 200), given=world.reviewers_import, shows=MARKER),
    post("/import/", only("reviewer", 403), {"owner": "<owner_key>"}, upload="file"),
    get("/import/<import_id>/", UPLOADER, given=world.previewed_upload),
    post("/import/<import_id>/owner", UPLOADER, {"owner": "<owner_key>"}, given=world.previewed_upload),
    post("/import/<import_id>/confirm", UPLOADER, given=world.previewed_upload),
    post("/import/<import_id>/discard", UPLOADER, given=world.previewed_upload),
    post("/import/<import_id>/undo", UPLOADER, given=world.reviewers_import),
    get(OWNER + "export", VIEWER),
    get(OWNER + "export", VIEWER, query={"format": "markdown"}),
    get(OWNER + "export", REVIEWER, query={"format": "json"}),
    get("/export", ADMIN),
    post("/samples/load", ADMIN),
    get("/samples/remove", ADMIN, given=world.sample_owners),
    post("/samples/remove", ADMIN, given=world.sample_owners),
]
ADMINISTRATION = [
    get("/owners/", FILTERED, shows="alice"),
    post("/owners/", ADMIN, {"key": "carol"}),
    get("/search", FILTERED, query={"q": "keeps"}, shows=MARKER),
    get("/activity", FILTERED, shows=MARKER),
    get("/jobs/", FILTERED, shows="alice"),
    get(OWNER + "jobs/<job_id>", VIEWER),
    post("/jobs/<job_id>/retry", only("reviewer", 404), given=world.failed_job),
    get(OWNER + "settings/", REVIEWER),
    post(OWNER + "settings/", REVIEWER, POLICY),
    post(OWNER + "settings/defaults", REVIEWER),
    post(OWNER + "settings/instructions", OWNER_ADMIN, {"instructions": "Never note health."}),
    get("/defaults", ADMIN),
    post("/defaults", ADMIN, POLICY),
    get(OWNER + "settings/sharing", OWNER_ADMIN),
    post(OWNER + "settings/sharing", SHARER, {"reader": "carol"}),
    post(OWNER + "settings/sharing", OWNER_ADMIN, {"do": "stop", "reader": "carol"}, given=world.reader),
    get(OWNER + "settings/members", OWNER_ADMIN),
    post(OWNER + "settings/members", OWNER_ADMIN, {"username": "stranger", "role": "admin"}),
    post(OWNER + "settings/members", OWNER_ADMIN, {"do": "invite", "role": "admin"}, status=200),
    post(
        OWNER + "settings/members",
        OWNER_ADMIN,
        {"username": "viewer", "role": "reviewer", "version": "viewer"},
    ),
    post(
        OWNER + "settings/members", OWNER_ADMIN, {"do": "remove", "username": "viewer", "version": "viewer"}
    ),
    get("/connect/", only("owner's admin", 200), shows=MARKER),
    post(
        "/connect/", only("owner's admin", 403), {"name": "a", "role": "agent", "owner": "alice"}, status=200
    ),
    post("/connect/", ADMIN, {"name": "a", "role": "agent", "every_owner": "on"}, status=200),
    get("/connect/<token_id>", only("owner's admin", 404)),
    post("/connect/<token_id>", only("owner's admin", 404)),
    get("/people", ADMIN),
    post("/people", ADMIN, {"do": "create", "username": "carol", "password": PASSWORD}),
    post("/people", ADMIN, {"do": "staff stranger", "staff": "reviewer", "version": ""}),
    post("/people", ADMIN, {"do": "promote stranger"}),
    post("/people", ADMIN, {"do": "password stranger"}, status=200),
    get("/people/confirm", ADMIN, query={"change": "disable", "name": "stranger"}),
    get("/models", ADMIN),
    post("/models", ADMIN, writes=False),
    get("/memoryhub-client.tar.gz", ANYONE),
    get("/health", ANYONE),
    get("/metrics", METRICS),
]
ACCOUNTS = [
    get("/accounts/login/", ANYONE),
    post("/accounts/login/", ANYONE, {"login": "stranger", "password": PASSWORD}),
    get("/accounts/logout/", SIGNING_OUT),
    post("/accounts/logout/", SIGNING_OUT),
    get("/accounts/password/", SIGNED_IN),
    post("/accounts/password/", SIGNED_IN, NEW_PASSWORD),
    get("/accounts/inactive/", ANYONE),
    get("/accounts/reset/<secret>", ANYONE, given=world.password_link),
    post("/accounts/reset/<secret>", ANYONE, {"password": "a new horse"}, given=world.password_link),
    get("/accounts/join/<secret>", ANYONE, given=world.invitation),
    post(
        "/accounts/join/<secret>", ANYONE, {"username": "carol", "password": PASSWORD}, given=world.invitation
    ),
]
ME = "/me/<owner_id>/"
SHOWN = {"fact": "<fact_id>", "version": 1}
OWN_PAGE = [
    case
    for access in END_USERS
    for case in (
        get(ME, access, shows=MARKER),
        post(ME, access, SHOWN | {"do": "correct", "text": "Keeps carp."}),
        post(ME, access, SHOWN | {"do": "forget"}),
        get(ME + "download", access, shows=MARKER),
    )
]
LINKS = [
    get("/me/open/<secret>", ANYONE, given=world.end_user_link),
    post("/me/open/<secret>", ANYONE, given=world.end_user_link),
]
DASHBOARD = MEMORY + REVIEW + ERASURE + RULES + RUNS + IMPORT_AND_EXPORT + ADMINISTRATION + ACCOUNTS
CASES = DASHBOARD + OWN_PAGE + LINKS
UPLOADS = (world.previewed_upload, world.reviewers_import)
# These need an identity provider, so tests/operations/test_oidc.py tries them.
SINGLE_SIGN_ON = {"/accounts/oidc/", "/accounts/oidc/callback"}
# This view of allauth answers methods that no form sends, such as PUT.
TAKE_MORE_METHODS = {"/accounts/login/"}
PAGES = sorted({route for route in routes() if not route.startswith("/api/")} - SINGLE_SIGN_ON)


def with_counterparts(case):
    refused = dict(case.access.refused)
    for caller, counterpart in COUNTERPARTS.items():
        if counterpart in case.access.refused:
            refused[caller] = refused[counterpart]
    if (case.method, case.route) == ("GET", "/"):
        refused["end user"] = 302
    return replace(case, access=Access(case.access.allowed, refused))


def staff_member(role):
    client = Client()
    client.force_login(Staff.objects.create(user=User.objects.create_user(f"staff-{role}"), role=role).user)
    return client


@pytest.fixture
def clients(alice, bob, admin, reviewer, viewer, outsider):
    stranger = Client()
    stranger.force_login(User.objects.create_user("stranger", password=PASSWORD))
    found = {
        "signed out": Client(),
        "stranger": stranger,
        "outsider": outsider,
        "viewer": viewer,
        "reviewer": reviewer,
        "owner's admin": signed_in("manager", alice, Role.ADMIN),
        "admin": admin,
        "staff viewer": staff_member(Role.VIEWER),
        "staff reviewer": staff_member(Role.REVIEWER),
        "end user": signed_in("customer", alice, Role.END_USER),
        "link": world.visitor(alice),
        "link for another owner": world.visitor(bob),
        "token for one owner": Api("alice", "reviewer").client,
        "token for every owner": Api(None, "reviewer").client,
    }
    # A token's first use is recorded, even when its request is refused.
    Token.objects.update(last_used_at=timezone.now(), first_status=200)
    return found


def test_every_method_of_every_page_has_a_valid_request(alice, admin):
    assert sorted({case.route for case in CASES}) == PAGES
    ours = [route for route in PAGES if route not in TAKE_MORE_METHODS]
    assert methods_without_a_case(CASES, ours, admin, populate(alice)) == []


def test_a_valid_request_succeeds_for_whoever_is_allowed_and_for_nobody_else(alice, bob, clients, hosted):
    ids = populate(alice)
    # The outsider's owner reads this one, which must open none of its pages.
    Share.objects.create(owner=alice.owner, reader_key="bob")
    hosted(capable)
    faults = sweep([*map(with_counterparts, DASHBOARD), *OWN_PAGE, *LINKS], alice, ids, clients, bob.owner)
    assert not faults, "\n".join(faults)


def test_staff_can_do_what_a_member_with_their_role_can(alice, bob, clients):
    cases = [
        replace(case, access=Access(f"staff {case.access.allowed}", {}))
        for case in DASHBOARD
        # An upload is its maker's alone.
        if case.access.allowed in ("viewer", "reviewer") and case.given not in UPLOADS
    ]
    faults = sweep(cases, alice, populate(alice), clients, bob.owner)
    assert not faults, "\n".join(faults)
