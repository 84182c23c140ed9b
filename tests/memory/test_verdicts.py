"""A stored text meets each tombstone once, in any process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.utils import timezone

from memoryhub.core import ids, turns
from memoryhub.core.errors import CallerLeft
from memoryhub.erasure import requests
from memoryhub.meaning.models import Embedder
from memoryhub.memory import facts, judged, transcripts
from memoryhub.memory.forgetting import in_force, verdicts
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import TextVector, Verdict
from memoryhub.memory.transcripts import NewMessage
from tests.memory.test_forgetting import forget
from tests.support import run_jobs, write

HOME, MUSIC, HARMLESS = (
    "Well, I am based in Berlin.",
    "Well, I am a cello player.",
    "Well, the rain has stopped.",
)


@pytest.fixture
def said(alice):
    transcripts.append(alice, "s", [NewMessage(role="user", text=text) for text in (HOME, MUSIC, HARMLESS)])
    return lambda: {message.text for message in transcripts.search(alice, "well").items}


def restart(models):
    judged.flush()
    for cache in (verdicts._recent, in_force._cache, models._recent):
        cache.clear()


def test_a_new_tombstone_meets_only_the_texts_that_have_passed(alice, said, meetings):
    forget(alice, "User lives in Berlin.")
    assert said() == {MUSIC, HARMLESS}
    forget(alice, "User plays the cello.")
    meetings.clear()
    assert said() == {HARMLESS}
    assert sorted(meetings) == [(MUSIC, "User plays the cello."), (HARMLESS, "User plays the cello.")]


def test_a_restart_judges_and_embeds_no_message_again(alice, said, meetings, models, monkeypatch):
    restart(models)
    forget(alice, "User lives in Berlin.")
    said()
    restart(models)
    meetings.clear()
    assert said() == {MUSIC, HARMLESS} and meetings == []
    embedded, original = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda own, texts: embedded.extend(texts) or original(own, texts))
    forget(alice, "User plays the cello.")
    assert said() == {HARMLESS} and HARMLESS not in embedded


def test_a_text_comes_back_when_its_tombstone_is_lifted_unless_another_stops_it(alice, said, models):
    first, second = (write(alice, text).fact for text in ("User lives in Berlin.", "User's home is Berlin."))
    facts.forget(alice, first.id)
    assert HOME not in said()
    facts.restore(alice, first.id)
    restart(models)
    assert HOME in said()
    facts.forget(alice, second.id)
    assert HOME not in said()


def test_a_verdict_follows_what_a_person_lets_in_and_takes_back(alice):
    forget(alice, "Ana has a daughter and the girl is being treated for leukemia.")
    held = write(alice, "Ana has a daughter.").fact

    def is_caught():
        return Sieve.of(alice).catches(["Ana has got a daughter."])[0]

    assert is_caught()
    facts.edit(alice, held.id, version=None, status="active")
    assert not is_caught()
    facts.edit(alice, held.id, version=None, text="Ana has a bicycle.")
    assert is_caught()


def test_the_vector_of_a_write_that_is_stopped_is_not_stored(alice, models):
    restart(models)
    forget(alice, "User lives in Berlin.")
    write(alice, "Bakes bread.")
    restart(models)
    before = TextVector.objects.count()
    write(alice, "The user is based in Berlin. It is grey there.")
    judged.flush()
    assert TextVector.objects.count() == before


@pytest.mark.django_db(transaction=True)
def test_an_erasure_deletes_the_verdicts_and_vectors_also_those_not_stored_yet(alice, said, models):
    restart(models)
    fact = forget(alice, "User lives in Berlin.")
    said()
    judged.flush()
    assert Verdict.objects.exists() and TextVector.objects.exists()
    transcripts.append(alice, "s", [NewMessage(role="user", text="Well, Berlin is my home town.")])
    said()
    requests.erase_fact(alice, fact.id)
    run_jobs()
    judged.flush()
    assert not Verdict.objects.exists() and not TextVector.objects.exists()


def test_rows_are_kept_no_longer_than_transcripts(alice, settings):
    settings.KEEP_TRANSCRIPTS_DAYS = 2
    for days in (1, 3):
        row_id = ids.first_at(timezone.now() - timedelta(days=days))
        TextVector.objects.create(id=row_id, owner=alice.owner, digest=str(days), vector=b"v")
    judged.drop_old()
    assert [row.digest for row in TextVector.objects.all()] == ["1"]


@pytest.mark.django_db(transaction=True)
def test_equal_calls_at_once_share_the_work(alice, said, meetings):
    forget(alice, "User lives in Berlin.")
    meetings.clear()

    def search(_):
        try:
            return said()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(search, range(4))) == [{MUSIC, HARMLESS}] * 4
    assert len(meetings) == 3


def test_nothing_is_judged_for_a_caller_that_has_left(alice, said, meetings):
    forget(alice, "User lives in Berlin.")
    meetings.clear()
    has_left = threading.Event()
    has_left.set()
    token = turns.caller_left.set(has_left)
    with pytest.raises(CallerLeft):
        said()
    turns.caller_left.reset(token)
    assert meetings == []
