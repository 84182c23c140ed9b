"""What an import holds while it runs: the write lock, and memory."""

import gc

import pytest
from django.db import connection

from memoryhub.erasure import requests
from memoryhub.exchange.evidence import QuoteFinder
from memoryhub.exchange.owner_writer import OwnerWriter
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message, Source
from tests.exchange.support import bring, folder
from tests.exchange.test_undoing import said
from tests.support import DATA, remember, run_jobs

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("meanwhile", [False, True])
def test_messages_are_sifted_without_the_lock_and_an_erasure_meanwhile_still_wins(
    alice, tmp_path, monkeypatch, meanwhile
):
    tea, kite = remember(alice, "Likes green tea.", "Owns a red kite.")
    requests.erase_fact(alice, tea.id)
    run_jobs()
    catches, locked = Sieve.catches, []

    def watched(sieve, values):
        if [kite.text, []] in values:
            locked.append(connection.in_atomic_block)
            if meanwhile and len(locked) == 1:
                requests.erase_fact(alice, kite.id)
                run_jobs()
        return catches(sieve, values)

    monkeypatch.setattr(Sieve, "catches", watched)
    bring(folder(tmp_path, {"transcripts/s.jsonl": said(tea.text, kite.text)}), owner="alice")
    assert [message.text for message in Message.objects.order_by("number")] == [
        "",
        kite.text * (not meanwhile),
    ]
    assert locked[0] is False


def test_only_one_owners_evidence_is_kept_at_a_time(models, monkeypatch):
    finish, kept = OwnerWriter.finish, []

    def counted(owner_writer):
        gc.collect()
        kept.append(sum(type(each) is QuoteFinder and bool(each.sources) for each in gc.get_objects()))
        finish(owner_writer)

    monkeypatch.setattr(OwnerWriter, "finish", counted)
    bring(DATA / "maf-store")
    assert (max(kept), Source.objects.exclude(message_id="").values("owner").distinct().count()) == (1, 3)
