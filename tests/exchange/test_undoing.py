import json

import pytest

from memoryhub.exchange.undoing import undo
from memoryhub.memory import facts
from memoryhub.memory.models import Fact, Message
from memoryhub.memory.undoing import undo_session
from tests.exchange.support import bring, folder
from tests.support import fresh, recalled, write


def said(*texts):
    return "\n".join(json.dumps({"role": "user", "contents": [{"type": "text", "text": t}]}) for t in texts)


@pytest.fixture
def owner_import(alice, tmp_path):
    files = {
        "transcripts/s.jsonl": said("Likes green tea.", "Owns a red kite."),
        "topics/notes.md": "# Notes\n\n## Memories\n- Likes green tea.\n- Owns a red kite.\n",
        "topics/more.md": "# Notes\n\n## Memories\n- Owns a red kite.\n",
    }
    return bring(folder(tmp_path / "store", files), owner="alice").owner_imports.get()


@pytest.mark.parametrize("writer", ["agent", "import"])
def test_undoing_an_import_keeps_a_fact_that_another_has_written_too(
    alice, agent, owner_import, tmp_path, writer
):
    if writer == "agent":
        write(agent, "Likes green tea.")
    else:
        bring(folder(tmp_path, {"b.md": "## Notes\n- Likes green tea."}) / "b.md", owner="alice")
    undo(alice, owner_import)
    assert (recalled(alice), fresh(owner_import).kept) == (["Likes green tea."], 1)


def test_undoing_an_import_keeps_the_messages_that_a_remaining_fact_cites(alice, owner_import):
    facts.edit(alice, Fact.objects.get(text="Likes green tea.").id, version=1, verified=True)
    undo(alice, owner_import)
    assert [message.text for message in Message.objects.all()] == ["Likes green tea."]


def test_undoing_a_session_keeps_a_fact_that_was_also_written_without_one(alice, agent):
    write(agent, "Likes tea.", session="s")
    write(alice, "Likes tea.")
    assert (undo_session(alice, "s").skipped, recalled(alice)) == (1, ["Likes tea."])


def undo_import(scope, record):
    undo(scope, record.owner_imports.get())


def test_a_later_file_of_the_same_name_is_a_writer_of_its_own(alice, tmp_path):
    first, second = (
        bring(folder(tmp_path / name, {"a.md": f"## Notes\n- Likes tea.\n- {text}"}) / "a.md", owner="alice")
        for name, text in (("one", "Keeps bees."), ("two", "Rows."))
    )
    undo_import(alice, first)
    assert recalled(alice) == ["Likes tea.", "Rows."]
    undo_import(alice, second)
    assert recalled(alice) == []


def test_a_transcript_stays_whole_while_its_grown_form_stands(alice, tmp_path):
    texts = [f"Message {number}." for number in range(12)]
    short, grown = (
        bring(folder(tmp_path / str(size), {"transcripts/s.jsonl": said(*texts[:size])}), owner="alice")
        for size in (10, 12)
    )
    undo_import(alice, short)
    assert [message.text for message in Message.objects.order_by("number")] == texts
    undo_import(alice, grown)
    assert not Message.objects.exists()


def test_undoing_an_import_leaves_the_messages_that_were_there_before_it(alice, api, tmp_path):
    api.post("/messages", {"session": "s", "messages": [{"role": "user", "text": "Hello."}]})
    undo_import(
        alice, bring(folder(tmp_path, {"transcripts/s.jsonl": said("Hello.", "Bye.")}), owner="alice")
    )
    assert [message.text for message in Message.objects.all()] == ["Hello."]
