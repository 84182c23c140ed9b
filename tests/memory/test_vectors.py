"""Vectors of another model, as an upgrade leaves them."""

import pytest

from memoryhub.jobs.models import Job
from memoryhub.meaning.loader import Status
from memoryhub.memory import handlers, recall, vectors
from memoryhub.memory.forgetting import actions
from memoryhub.memory.model_loader import loader
from memoryhub.memory.models import Fact
from memoryhub.memory.revisions import invalidate_caches
from tests.support import remember, run_jobs, write


def found(scope, query):
    return [hit.fact.text for hit in recall.search(scope, query)]


@pytest.fixture
def upgraded(alice, bob):
    *_, home = remember(alice, "Has a dog.", "Plays the cello.", "User lives in Berlin.")
    remember(bob, "Drinks tea.")
    actions.forget(alice, [home])
    Fact.objects.update(vector=b"old!" + bytes(range(1, 129)) * 3)
    invalidate_caches(alice)


def test_tombstones_hold_and_words_are_found_before_the_vectors_are_remade(alice, upgraded):
    assert write(alice, "El usuario vive en Berlín.").outcome == "held"
    assert write(alice, "Bakes bread.").outcome == "stored"
    assert found(alice, "cello")[0] == "Plays the cello."


def test_every_owners_vectors_are_remade_though_nobody_searches(alice, models, upgraded):
    assert vectors.lacking(Fact.objects.all(), models).count() == 4
    handlers.notice_a_new_model()
    handlers.notice_a_new_model()
    assert Job.objects.filter(name="memory.remake_vectors").count() == 1
    run_jobs()
    assert models.unpack(list(Fact.objects.values_list("vector", flat=True)))[1].all()
    assert found(alice, "¿Tiene mascota?")[0] == "Has a dog."


def test_search_goes_by_meaning_while_the_second_model_downloads(alice, upgraded, monkeypatch):
    monkeypatch.setattr(loader, "models", None)
    monkeypatch.setattr(loader, "status", Status("downloading", 0.5, can_search=True))
    assert found(alice, "¿Tiene mascota?") == []
    run_jobs()
    assert found(alice, "¿Tiene mascota?")[0] == "Has a dog."
    assert write(alice, "El usuario vive en Berlín.").outcome == "held"
