import base64
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from standardwebhooks import Webhook

from memoryhub.jobs.models import Job
from memoryhub.memory import facts
from memoryhub.webhook import handlers
from memoryhub.webhook.announcing import announce
from tests.support import run_jobs, write


@pytest.fixture(autouse=True)
def configured(settings, receiver):
    settings.WEBHOOK_URL, settings.WEBHOOK_SECRET = receiver.url, "s" * 24


def test_whatever_comes_to_wait_is_announced_once_and_without_its_text(agent, ask, rule, receiver):
    rule(action="allowed")
    ask("allowed")
    approval = ask(call_id="c", to="zebrafish")
    ask(call_id="c", to="zebrafish")
    forgotten = facts.forget(agent, write(agent, "Keeps zebrafish.").fact.id)
    held = write(agent, "Keeps zebrafish.").fact
    write(agent, "Keeps zebrafish.")
    run_jobs()
    sent = [json.loads(body)["data"] for _, body in receiver.got]
    assert [(data["kind"], *data["ids"]) for data in sent] == [
        ("approval", approval["id"]),
        ("tombstone", forgotten.id),
        ("held", held.id),
    ]
    assert "zebrafish" not in str(sent)


def test_a_failing_receiver_is_tried_again_and_then_reported_without_its_url(ask, receiver, monkeypatch):
    monkeypatch.setattr(handlers, "PAUSES", (0, 0))
    receiver.status = 500
    ask()
    run_jobs()
    assert [headers["webhook-id"] for headers, _ in receiver.got] == [Job.objects.get().id] * 3
    assert Job.objects.get().error == "The webhook was not delivered (HTTP 500)."


def test_an_announcement_does_not_read_those_that_wait(alice):
    with CaptureQueriesContext(connection) as queries:
        announce(alice, "held", ["a"])
    assert [query["sql"].split()[0] for query in queries if "jobs_job" in query["sql"]] == ["INSERT"]


def test_the_standards_own_library_verifies_an_announcement(ask, receiver, settings):
    settings.WEBHOOK_SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"
    ask()
    run_jobs()
    ((headers, body),) = receiver.got
    assert Webhook(settings.WEBHOOK_SECRET).verify(body, dict(headers))["type"] == "inbox.added"
