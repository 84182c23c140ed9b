import re

import httpx
import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from memoryhub.owners import people
from memoryhub.owners.models import Invitation, Role
from tests.live import PASSWORD, Installation
from tests.operations.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.support import scope_of

pytestmark = pytest.mark.slow

DANA = {"sub": "u-1", "preferred_username": "dana", "email": "dana@example.com", "email_verified": True}


@pytest.fixture
def provider(db, settings):
    with Provider() as started:
        started.person = DANA
        app = settings.OIDC_APP | {"client_id": CLIENT_ID, "secret": CLIENT_SECRET}
        app["settings"] = app["settings"] | {"server_url": started.url}
        settings.OIDC_ISSUER, settings.SOCIALACCOUNT_PROVIDERS = (
            started.url,
            {"openid_connect": {"APPS": [app]}},
        )
        yield started


def way_back(client, **form):
    leaving = client.post("/accounts/oidc/", form)
    return httpx.get(leaving["Refresh"].partition("url=")[2]).headers["Location"]


def through_provider(client=None, **form):
    """The last response, and who is then signed in."""
    client = client or Client()
    return client.get(way_back(client, **form)), get_user(client)


def invitation():
    return people.invite(scope_of("alice", Role.ADMIN), role="viewer")


def test_an_invitation_makes_an_account_that_signs_in_again(provider):
    secret = invitation()
    _, dana = through_provider(invitation=secret)
    assert (dana.username, dana.is_superuser, dana.has_usable_password()) == ("dana", False, False)
    assert [(member.owner.key, member.role) for member in dana.memberships.all()] == [("alice", "viewer")]

    provider.person = DANA | {"preferred_username": "renamed"}
    response, again = through_provider(next="/owners/")
    assert (again, response["Location"]) == (dana, "/owners/")
    assert through_provider(next="https://elsewhere.example/")[0]["Location"] == "/"

    provider.person = DANA | {"sub": "u-2"}
    response, nobody = through_provider(invitation=secret)
    assert (response.status_code, nobody.is_anonymous, User.objects.count()) == (404, True, 1)


def test_the_same_name_and_address_are_not_the_same_person(provider):
    admin = User.objects.create_superuser("dana", DANA["email"])
    response, nobody = through_provider()
    assert (response.status_code, nobody.is_anonymous, User.objects.count()) == (403, True, 1)
    _, invited = through_provider(invitation=invitation())
    assert invited != admin and not invited.is_superuser


def test_linking_an_account_takes_its_password(provider):
    client, user = Client(), User.objects.create_user("dee", password=PASSWORD)
    client.force_login(user)
    assert client.post("/accounts/oidc/", {"password": "a guess"}).status_code == 403
    through_provider(client, password=PASSWORD)
    assert through_provider()[1] == user

    client.force_login(User.objects.create_user("eve", password=PASSWORD))
    assert through_provider(client, password=PASSWORD)[0].status_code == 409
    assert through_provider()[1] == user


def test_a_disabled_person_stays_out(provider):
    through_provider(invitation=invitation())
    User.objects.update(is_active=False)
    assert through_provider(invitation=invitation())[1].is_anonymous
    assert Invitation.objects.count() == 1


@pytest.mark.parametrize("claims", [{"aud": "another-app"}, {"iss": "https://other.example"}, {"exp": 1}])
def test_a_token_that_is_not_for_us_signs_nobody_in(provider, claims):
    provider.tampering = claims
    response, nobody = through_provider(invitation=invitation())
    assert (response.status_code, nobody.is_anonymous, User.objects.count()) == (401, True, 0)


def test_an_answer_works_only_in_the_browser_that_asked(provider):
    assert Client().get(way_back(Client(), invitation=invitation())).status_code == 401


def test_a_refusal_and_an_outage_are_explained(provider):
    provider.person = None
    assert b"cancelled or failed" in through_provider()[0].content
    provider.__exit__()
    assert b"provider does not answer" in Client().post("/accounts/oidc/").content


def test_the_first_admin_joins_through_the_provider_in_a_browser(tmp_path, models, page):
    with Provider() as provider, Installation(tmp_path, **provider.environ()) as hub:
        provider.person = DANA
        hub.serve("--no-worker", ready=False)
        for url in (re.search(r"link: (\S+)", hub.log.read_text())[1], hub.url):
            page.context.clear_cookies()
            page.goto(url)
            page.get_by_role("button", name="Continue with Acme ID").click()
            expect(page.get_by_role("link", name="People")).to_be_visible(timeout=30_000)
