"""Helpers for tests that run in this process. tests/live.py has those for a real server."""

import json
import os
import re
import time
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from memoryhub.approvals import rules
from memoryhub.approvals.presets import HOLD_AGENT_FACTS
from memoryhub.erasure.postgres import OLDER_TRANSACTION
from memoryhub.jobs import runner
from memoryhub.jobs.models import Job
from memoryhub.memory import facts
from memoryhub.memory.handlers import queue_linking
from memoryhub.memory.models import RECALLED, Fact
from memoryhub.memory.write import NewFact, NewSource
from memoryhub.outdating.handlers import queue_comparing
from memoryhub.owners import tokens
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope

DATA = Path(__file__).parent / "data"


def missing(reason):
    """Skip where a real part is missing, but never in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def scope_of(key, role=Role.REVIEWER):
    scope = Scope.of(key, actor=Actor("token" if role == Role.AGENT else "person", str(role)), role=role)
    scope.lock_owner()
    return scope


def write(scope, text, topic="Notes", session="", **more):
    """The result of writing one fact."""
    return facts.add(scope, [NewFact(topic=topic, text=text, sources=[NewSource(session=session)], **more)])[
        0
    ]


def remember(scope, *texts, topic="Notes"):
    """The facts, written as one change."""
    return [result.fact for result in facts.add(scope, [NewFact(topic=topic, text=text) for text in texts])]


def recalled(scope):
    return list(scope.rows(Fact).filter(status__in=RECALLED).order_by("id").values_list("text", flat=True))


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def link_sources():
    """Do what the sweeper's chore and the linking job do within seconds."""
    queue_linking()
    run_jobs()


def compare_facts():
    """Do what the sweeper's chore and the job that finds outdated facts do within seconds."""
    queue_comparing()
    run_jobs()


def run_jobs(most=200, *, patient=True):
    """Run each job that is due through the worker's own runner, until none is left.

    On PostgreSQL an erasure waits for the transactions of tests that run beside this one. `patient` waits with it.
    """
    # Within a test's own transaction an erasure would wait for that one.
    patient = patient and not connection.in_atomic_block
    waits = 0
    while most and waits < 1000:
        queued = Job.objects.filter(status="queued").order_by("run_after", "id")
        job = queued.filter(run_after__lte=timezone.now()).first()
        if job:
            runner.run(job.id)
            was_waiting = patient and job.waiting_for == OLDER_TRANSACTION
            if not was_waiting:
                most -= 1
        elif patient and queued.filter(waiting_for=OLDER_TRANSACTION).update(run_after=timezone.now()):
            waits += 1
            time.sleep(0.3)
        else:
            return
    raise AssertionError("The jobs keep queueing more jobs.")


def without_layout(html):
    """The page without its templates' line breaks, which would otherwise split the phrases that tests look for."""
    parts = re.split(r"(<pre\b.*?</pre>|<textarea\b.*?</textarea>)", html, flags=re.S)
    for at in range(0, len(parts), 2):
        parts[at] = re.sub(r"(<\w[^<>]*>)\s*\n\s*", r"\1", parts[at])
        parts[at] = re.sub(r"\s*\n\s*(?=</)", "", parts[at])
        parts[at] = re.sub(r"\s*\n\s*", " ", parts[at])
    return "".join(parts)


class PageClient(Client):
    """A page's `text` comes without its layout. Its `content` is as it was sent."""

    def request(self, **request):
        response = super().request(**request)
        if response.get("Content-Type", "").startswith("text/html"):
            response.text = without_layout(response.text)
        return response


class Api:
    """The REST API with one token. Keyword arguments are query parameters."""

    def __init__(self, owner, role):
        self.token, self.secret = tokens.create(
            actor=Actor("command", "tests"), name=role, role=role, owner_key=owner
        )
        self.client = Client(headers={"Authorization": f"Bearer {self.secret}"})

    def call(self, method, path, /, body=None, headers=None, **query):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        url = f"/api/v1{path}?{urlencode(query)}" if query else f"/api/v1{path}"
        return self.client.generic(method, url, data, content_type="application/json", headers=headers)

    def ok(self, method, path, /, body=None, **query):
        response = self.call(method, path, body, **query)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def get(self, path, /, **query):
        return self.ok("GET", path, **query)

    def post(self, path, body=None, **query):
        return self.ok("POST", path, body, **query)

    def items(self, path, **query):
        return self.get(path, **query)["items"]


class Forms(HTMLParser):
    """The POST forms of a page, each with the fields that a browser would send if nothing were typed."""

    def __init__(self, response):
        super().__init__()
        self.url, self.found, self.current = response.wsgi_request.get_full_path(), [], None
        self.feed(response.content.decode())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "form" and attributes.get("method") == "post":
            self.current = Form(attributes.get("action", self.url))
            self.found.append(self.current)
        elif self.current and tag == "option" and "selected" in attributes:
            self.current.is_prefilled = True
        elif self.current and attributes.get("name"):
            self.current.note(tag, attributes)

    def handle_endtag(self, tag):
        if tag == "form":
            self.current = None


@dataclass
class Form:
    action: str
    fields: dict = field(default_factory=dict)
    # The name and the value of each button and field, whether or not it would be sent.
    words: set = field(default_factory=set)
    # Whether a field that can be typed in starts with a value.
    is_prefilled: bool = False

    def note(self, tag, attributes):
        name, value = attributes["name"], attributes.get("value", "")
        self.words |= {name, value}
        is_typed_in = tag == "input" and attributes.get("type") not in ("hidden", "radio", "checkbox")
        self.is_prefilled |= is_typed_in and bool(value)
        is_unticked = attributes.get("type") in ("radio", "checkbox") and "checked" not in attributes
        if tag == "input" and not is_unticked:
            self.fields[name] = attributes.get("value", "on" if "checked" in attributes else "")

    def send(self, client, follow=False, **typed):
        return client.post(self.action, self.fields | typed, follow=follow)


def form_on(response, *words):
    """The page's first form that has a field or a button with each of these names or values."""
    return next(form for form in Forms(response).found if form.words >= set(words))


def toast(response):
    """The message on a page, which must be the response to a form that was sent with `follow`."""
    return " ".join(str(message) for message in response.context["messages"])


def hold_agent_facts(scope):
    rules.create(scope, **HOLD_AGENT_FACTS.terms)
