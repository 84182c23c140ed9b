import pytest

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import Call
from memoryhub.memory import facts, transcripts
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.transcripts import NewMessage
from tests.support import remember, write


@pytest.mark.parametrize("words", ["Zoë", "ZOË", "иван"])
def test_the_inbox_finds_any_script_in_its_usual_cases(alice, agent, reviewer, words):
    requests.request(agent, Call("send_mail", {"to": "Zoë and Иван"}, "s"))
    facts.edit(alice, write(alice, "Knows Zoë and Иван.").fact.id, version=1, status="held")
    found = reviewer.get("/", {"q": words}).context["page"].items
    assert [item.kind.name for item in found] == ["approval", "held"]


@pytest.mark.parametrize(("path", "query"), [("/search", {"q": "cello"}), ("/activity", {"actor": "agent"})])
def test_a_filter_reads_only_so_many_rows_a_request_and_goes_on(
    alice, agent, reviewer, monkeypatch, path, query
):
    monkeypatch.setattr("memoryhub.core.paging.SCANNED", 2)
    write(agent, "Plays the cello.")
    for number in range(6):
        write(alice, f"Has locker {number}.")
    found, cursor = [], ""
    while cursor is not None:
        context = reviewer.get(path, query | {"cursor": cursor}).context
        found, cursor = [*found, len(context["page"].items)], context.get("older")
    assert found == [0, 0, 1]


def test_pages_put_only_so_much_of_a_transcript_to_the_models_and_say_so(alice, reviewer, monkeypatch):
    (fact,) = remember(alice, "Plays the cello.")
    facts.forget(alice, fact.id)
    said = [NewMessage(role="user", text=text) for text in ("cello " * 150_000, fact.text)]
    session_id, sizes = transcripts.append(alice, "s", said)[0].session_id, []

    def catches(sieve, values):
        sizes.append(len(str(values)))
        return [fact.text in str(value) for value in values]

    monkeypatch.setattr(Sieve, "catches", catches)
    session, copies = (
        reviewer.get(f"/owners/{alice.owner.id}/{path}").text
        for path in (f"sessions/{session_id}", f"facts/{fact.id}/copies")
    )
    assert max(sizes) < 1000
    assert session.count("withheld from models") == session.count("Not checked") == 1
    assert "message 2 of" in copies and "1 more was not checked" in copies


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("tomas", True),
        ("TOMÁS lodz", True),
        ("cafe", True),
        ("o'neil", True),
        ('"green tea" tomas', True),
        ("“GREEN  TEA”", True),
        ('"tea green"', False),
        ("c++ [x] (a|b) \\d", True),
        ("t.mas", False),
        ('"', False),
    ],
)
def test_every_search_ignores_accents_and_takes_quoted_phrases(alice, agent, reviewer, query, found):
    text = "Tomás O’Neil of Łódź drinks green\ntea at a cafe\u0301, over C++ [x] (a|b) \\d."
    facts.edit(alice, write(alice, text).fact.id, version=1, status="held")
    transcripts.append(alice, "s", [NewMessage(role="user", text=text)])
    for path in ("/search", "/", f"/owners/{alice.owner.id}/sessions/"):
        assert bool(reviewer.get(path, {"q": query}).context["page"].items) == found, path


def test_the_inbox_ignores_accents_in_a_calls_arguments(agent, reviewer):
    requests.request(agent, Call("send_mail", {"to": "Tomás", "body": "Green\ntea 🍵"}, "s"))
    counts = [
        len(reviewer.get("/", {"q": q}).context["page"].items) for q in ("tomas", '"green tea" 🍵', "tomos")
    ]
    assert counts == [1, 1, 0]
