"""Tries every method on every route with an empty request. test_guards.py sends the valid ones."""

import pytest
from django.apps import apps
from django.test import Client

from tests.support import Api
from tests.sweep import METHODS, PARAMETER, filled, routes
from tests.world import MARKER, populate

# What a stranger may open. None of them reads an owner's data.
PUBLIC = {
    "/health",
    "/accounts/login/",
    "/accounts/inactive/",
    "/api/v1/docs",
    "/api/v1/openapi.json",
    "/memoryhub-client.tar.gz",
}
# Parameters that name no row of an owner.
NOT_ROWS = {"secret", "name", "provider_id", "group_name"}
ROUTES = sorted(set(routes()) - {"/accounts/logout/", "/api/v1/"})


def stored(owner):
    """All that the owner has."""
    owned = [
        model for model in apps.get_models() if any(field.name == "owner" for field in model._meta.fields)
    ]
    tokens = apps.get_model("owners.Token").objects.filter(owner_key=owner.key)
    lists = [model.objects.filter(owner=owner) for model in owned] + [
        type(owner).objects.filter(pk=owner.pk),
        tokens,
    ]
    return [list(rows.order_by("pk").values()) for rows in lists]


def tries(client, url, **query):
    for method in METHODS:
        body = (
            {"data": "{}", "content_type": "application/json"}
            if url.startswith("/api/") and method != "GET"
            else {}
        )
        response = client.generic(method, url, query_params=query, **body)
        content = b"".join(response.streaming_content) if response.streaming else response.content
        assert MARKER.encode() not in content, (method, url)
        yield method, response.status_code, response


@pytest.fixture
def ids(alice):
    found = populate(alice)
    before = stored(alice.owner)
    yield found
    assert stored(alice.owner) == before


def test_a_stranger_gets_nothing_from_any_route(ids):
    for route in ROUTES:
        for method, status, response in tries(Client(), filled(route, ids), owner="alice"):
            to_sign_in = status == 302 and response["Location"].startswith("/accounts/login/")
            assert route in PUBLIC or to_sign_in or status in (401, 404, 405), (method, route, status)


def test_another_owners_member_gets_nothing_from_any_page(ids, outsider, bob):
    for route in (route for route in ROUTES if not route.startswith("/api/")):
        rows = set(PARAMETER.findall(route)) - NOT_ROWS
        # With alice's own URL, and with her rows under an owner that the outsider does have.
        for names in (ids, ids | {"owner_id": bob.owner.id}) if rows - {"owner_id"} else (ids,):
            for method, status, _ in tries(outsider, filled(route, names), owner="alice", q="keeps"):
                assert status in (403, 404, 405, 422) if rows else status < 500, (method, route, status)


def test_another_owners_token_gets_nothing_from_any_call(ids, bob):
    client = Api("bob", "reviewer").client
    for route in (route for route in ROUTES if route.startswith("/api/") and route not in PUBLIC):
        url = filled(route, ids)
        for method, status, response in tries(client, url, owner="alice", q="keeps"):
            assert status == 403 or (route == "/api/v1/owners" and b"alice" not in response.content), (
                method,
                route,
            )
        if rows := set(PARAMETER.findall(route)) - NOT_ROWS:
            unknown = filled(route, ids | dict.fromkeys(rows, "0" * 18))
            for (method, status, response), (*_, same) in zip(
                tries(client, url), tries(client, unknown), strict=True
            ):
                assert status >= 400 and response.content == same.content, (method, route, status)
