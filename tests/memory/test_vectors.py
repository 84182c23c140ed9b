"""Facts that lack a vector: just after a write, or after an upgrade to another model."""

import pytest

from memoryhub.jobs.models import Job
from memoryhub.meaning.loader import Status
from memoryhub.memory import facts, handlers, recall, vectors
from memoryhub.memory.forgetting import actions
from memoryhub.memory.model_loader import loader
from memoryhub.memory.models import Fact
from memoryhub.memory.revisions import invalidate_caches
from tests.support import fresh, remember, run_jobs, write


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


def test_a_write_that_needs_no_vector_gets_it_afterwards(alice, models, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        dog, cello = (write(alice, text).fact for text in ("Has a dog.", "Plays the cello."))
    assert dog.vector is None
    facts.edit(alice, cello.id, version=None, text="Plays the viola.")
    vectors.flush()
    stored = models.unpack([fresh(dog).vector, fresh(cello).vector])[0]
    assert (stored * models.embed(["Has a dog.", "Plays the viola."])).sum(axis=1).min() > 0.99


def test_the_next_search_finds_a_fact_whose_vector_was_never_stored(alice):
    for text in ("Plays the cello.", "Has a dog.", "Drinks tea."):
        write(alice, text)
    assert found(alice, "¿Tiene mascota?")[0] == "Has a dog."
    vectors.flush()
    assert not Fact.objects.filter(vector=None).exists() and not Job.objects.exists()
