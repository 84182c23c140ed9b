import json
import logging
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from memoryhub.core.logs import JsonFormatter
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue, report
from memoryhub.memory import facts
from memoryhub.memory.models import Change
from memoryhub.owners import people
from tests.support import Api, write

SCRAPER = "a-token-for-prometheus-alone"


def scrape(secret):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {secret}"})


def test_metrics_need_their_own_token_or_a_reviewers_for_every_owner(db, settings):
    refused = ["", SCRAPER, Api("alice", "reviewer").secret, Api(None, "agent").secret]
    assert [scrape(secret).status_code for secret in refused] == [401, 401, 403, 403]
    settings.METRICS_TOKEN = SCRAPER
    assert [scrape(secret).status_code for secret in (SCRAPER, Api(None, "reviewer").secret)] == [200, 200]
    assert Client().get("/api/v1/owners", headers={"Authorization": f"Bearer {SCRAPER}"}).status_code == 401


def test_metrics_show_queues_the_inbox_latency_and_model_tokens(api, alice, agent, settings):
    settings.METRICS_TOKEN = SCRAPER
    an_hour_ago = timezone.now() - timedelta(hours=1)
    gone = enqueue(alice, "extraction.extract")
    report(gone, input_tokens=11, output_tokens=7)
    gone.delete()
    enqueue(alice, "memory.recheck")
    Job.objects.update(run_after=an_hour_ago)
    enqueue(alice, "memory.recheck", delay=600)
    facts.forget(agent, write(agent, "Keeps bees.").fact.id)
    Change.objects.filter(number=2).update(at=an_hour_ago)
    api.get("/topics")

    text = scrape(SCRAPER).content.decode()
    found = {
        (sample.name.removeprefix("memoryhub_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (found["queue_depth", "upkeep"], found["queue_depth", "runs"]) == (1, 0)
    assert (found["inbox_items", "tombstone"], found["inbox_age_seconds", "proposal"]) == (1, 0)
    assert found["queue_age_seconds", "upkeep"] == pytest.approx(3600, abs=120)
    assert found["inbox_age_seconds", "tombstone"] == pytest.approx(3600, abs=120)
    assert found["model_tokens_total", "extraction.extract", "input"] == 11
    assert found["request_seconds_count", "200", "GET", "api/v1/topics"] >= 1
    assert "alice" not in text
    # Prometheus gives these two labels to every sample itself.
    assert not re.search("[{,](job|instance)=", text)


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.INFO, "memoryhub")
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_request_is_logged_by_its_route_under_the_id_in_its_answer(api, lines):
    response = api.call("GET", "/search", q="zebrafish")
    (line,) = lines()
    assert (line["route"], line["status"], line["request_id"]) == (
        "api/v1/search",
        200,
        response["X-Request-ID"],
    )
    assert "zebrafish" not in str(line) and api.secret not in str(line)


def test_a_crash_is_logged_without_its_message_or_the_invitation_in_its_path(db, lines, monkeypatch):
    def crash(secret):
        raise ValueError(secret)

    monkeypatch.setattr(people, "invitation", crash)
    response = Client(raise_request_exception=False).get("/accounts/join/zebrafish")
    crashed, request = lines()
    assert (crashed["error"], crashed["request_id"]) == ("ValueError", response["X-Request-ID"])
    assert (request["level"], request["route"]) == ("error", "accounts/join/<secret>")
    assert "zebrafish" not in str(lines())
