"""Sends one valid request as each kind of caller. The pages and the API each have a table of such requests."""

import json
import re
from collections.abc import Callable
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import URLResolver, get_resolver

from tests.world import MARKER

METHODS = ("GET", "POST", "PATCH", "PUT", "DELETE")
PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
# Stands in for a status, since a form that succeeds also answers with a redirect.
TO_SIGN_IN = "a redirect to the sign-in page"


def routes(resolver=None, prefix="/"):
    for entry in (resolver or get_resolver()).url_patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def filled(text, ids):
    """Fails on a parameter that tests/world.py does not know."""
    return PARAMETER.sub(lambda match: str(ids[match[1]]), text)


@dataclass
class Access:
    """The caller with the fewest rights who is allowed, and the status that each of the others gets."""

    allowed: str
    refused: dict


@dataclass
class Case:
    """A valid request. Its route, query and body name rows as the URL configuration does: `<fact_id>`."""

    method: str
    route: str
    access: Access
    body: dict | None = None
    query: dict = field(default_factory=dict)
    # The field of a form that holds a text file. For the API, any name sends the file as the body.
    upload: str = ""
    status: int = 200
    # A function of tests/world.py that prepares what this request needs, and returns any new ids.
    given: Callable | None = None
    # Whether success changes the database. By default, every method but GET does.
    writes: bool | None = None
    # Text that the allowed caller sees and no other does. It is how a list that filters its rows is checked.
    shows: str = ""

    def __str__(self):
        return f"{self.method} {self.route} {self.query or ''} {self.body or ''}"

    @property
    def names_an_owner(self):
        return self.route.startswith(("/api/", "/owners/<owner_id>/"))

    @property
    def names_a_row(self):
        names = PARAMETER.findall(str(self))
        return any(name.endswith("_id") and name != "owner_id" for name in names)


def send(client, case, ids):
    url = filled(case.route, ids)
    query = json.loads(filled(json.dumps(case.query), ids))
    body = json.loads(filled(json.dumps(case.body or {}), ids))
    text_file = b"Likes plums.\n"
    is_api = url.startswith("/api/")
    if is_api:
        query["owner"] = ids["owner_key"]
    if case.method == "GET":
        data, content_type = b"", ""
    elif is_api and case.upload:
        data, content_type = text_file, "application/octet-stream"
    elif is_api:
        data, content_type = json.dumps(body), "application/json"
    elif case.upload:
        body[case.upload] = SimpleUploadedFile("notes.txt", text_file)
        data, content_type = encode_multipart(BOUNDARY, body), MULTIPART_CONTENT
    else:
        data, content_type = urlencode(body, doseq=True), "application/x-www-form-urlencoded"
    # Signing in or out must not carry over to the next request.
    cookies = deepcopy(client.cookies)
    response = client.generic(case.method, url, data, content_type, query_params=query)
    client.cookies = cookies
    return response


def status_of(response):
    if response.status_code == 302 and response["Location"].startswith("/accounts/login/?next="):
        return TO_SIGN_IN
    return response.status_code


def text_of(response):
    content = b"".join(response.streaming_content) if response.streaming else response.content
    return content.decode(errors="replace")


def database():
    """Every row of every model's table."""
    tables = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.django_table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            tables[table] = sorted(cursor.fetchall(), key=lambda row: row[0])
    return tables


@contextmanager
def rolled_back():
    """Lets the cases share one filled database, which takes too long to build for each."""
    block = transaction.atomic()
    # The checks on transactions then treat this one as the test's own, and not as a write in progress.
    block._from_testcase = True
    with block:
        yield
        transaction.set_rollback(True)


def faults_when_refused(case, client, ids, status):
    before = database()
    response = send(client, case, ids)
    text = text_of(response)
    if status_of(response) != status:
        yield f"got {status_of(response)}, not {status}"
    if MARKER in text or (case.shows and case.shows in text):
        yield "saw the owner's data"
    if database() != before:
        yield "changed the database"


def faults_when_allowed(case, client, ids):
    before = database()
    response = send(client, case, ids)
    text = text_of(response)
    if status_of(response) != case.status:
        yield f"got {status_of(response)}, not {case.status}: {text[-300:]}"
    if case.shows not in text:
        yield f"did not see {case.shows!r}"
    writes = case.method != "GET" if case.writes is None else case.writes
    if writes and database() == before:
        yield "changed nothing"


def sweep(cases, scope, ids, clients, other_owner):
    """What goes wrong, one line each.

    The allowed caller comes last. Its success shows that nothing but a guard stopped the others.
    The outsider also tries each row's id under `other_owner`, where they have every right.
    """
    faults = []
    for case in cases:
        with rolled_back():
            scope.owner.refresh_from_db()
            known = dict(ids)
            if case.given:
                known |= case.given(scope, ids) or {}
            for caller, status in case.access.refused.items():
                found = faults_when_refused(case, clients[caller], known, status)
                faults += [f"{case}: {caller} {fault}" for fault in found]
            if case.names_a_row and case.names_an_owner:
                moved = known | {"owner_id": other_owner.id, "owner_key": other_owner.key}
                found = faults_when_refused(case, clients["outsider"], moved, 404)
                faults += [f"{case}: outsider, under their own owner, {fault}" for fault in found]
            found = faults_when_allowed(case, clients[case.access.allowed], known)
            faults += [f"{case}: {case.access.allowed} {fault}" for fault in found]
    return faults


def methods_without_a_case(cases, every_route, client, ids):
    """Each method that a route takes, or does not refuse with 405, though no case sends it."""
    covered = {(case.method, case.route) for case in cases}
    found = []
    for route in every_route:
        for method in METHODS:
            if (method, route) not in covered:
                response = client.generic(
                    method, filled(route, ids), query_params={"owner": ids["owner_key"]}
                )
                if response.status_code != 405:
                    found.append(f"{method} {route}")
    return found
