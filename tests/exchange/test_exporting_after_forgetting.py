"""An export reads one moment and may not write, while a forgetting leaves work that reads would otherwise finish."""

import io
import zipfile

import pytest

from memoryhub.core.errors import Unavailable
from memoryhub.exchange.exporting import Export
from memoryhub.memory import facts, transcripts
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.models import Source
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import cascades
from tests.support import fresh, remember, write

pytestmark = pytest.mark.django_db(transaction=True)

FORGOTTEN, COPY, OTHER = "User lives in Berlin.", "The user is based in Berlin.", "Plays the cello."


@pytest.fixture(autouse=True)
def many_facts(monkeypatch):
    monkeypatch.setattr(cascades, "SWEPT_AT_ONCE", 0)


def exported(scope, format):
    stream = io.BytesIO()
    Export(scope, format).to_stream(stream, zipped=True)
    with zipfile.ZipFile(stream) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


@pytest.mark.parametrize("format", ["markdown", "maf"])
def test_an_export_before_the_sweep_has_no_copy(alice, format):
    remember(alice, COPY, OTHER)
    assert facts.forget(alice, write(alice, FORGOTTEN).fact.id).unswept
    text = exported(alice, format)
    assert OTHER in text and "Berlin" not in text


@pytest.mark.parametrize("format", ["markdown", "maf"])
def test_an_export_withholds_a_message_that_has_yet_to_be_linked(alice, format):
    said = ["Ich bin jetzt an der Spree daheim.", "Thanks, that is all."]
    transcripts.append(alice, "s", [NewMessage(role="user", text=said[0])])
    fact = write(alice, FORGOTTEN, session="s").fact
    transcripts.append(alice, "other", [NewMessage(role="user", text=said[1])])
    facts.forget(alice, fact.id)
    sweeping.finish(alice)
    Source.objects.update(needs_link=True)
    text = exported(alice, format)
    assert said[1] in text and "Spree" not in text


@pytest.mark.parametrize("forgettings", [1, 100])
def test_an_export_starts_again_after_one_more_forgetting_but_not_for_ever(alice, monkeypatch, forgettings):
    remember(alice, OTHER)
    facts.forget(alice, write(alice, "Owns a red kite.").fact.id)
    finish, late = sweeping.finish, []

    def finish_and_forget(scope):
        finish(scope)
        if len(late) < forgettings:
            late.append(facts.forget(alice, write(alice, f"Invoice {len(late)} was paid.").fact.id))

    monkeypatch.setattr(sweeping, "finish", finish_and_forget)
    if forgettings == 1:
        assert OTHER in exported(alice, "markdown") and not fresh(late[0]).unswept
    else:
        with pytest.raises(Unavailable, match="being forgotten"):
            exported(alice, "markdown")
