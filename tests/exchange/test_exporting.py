import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.apps import apps
from django.db import connections
from django.db.models import AutoField
from django.utils import timezone
from markdown_it import MarkdownIt

from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Rule, Rulebook
from memoryhub.approvals.rulebook import matching
from memoryhub.core.errors import Conflict, HubError
from memoryhub.erasure.requests import erase_fact
from memoryhub.exchange import restoring, tables
from memoryhub.exchange.exporting import Export
from memoryhub.exchange.models import Import
from memoryhub.exchange.writers import lossless
from memoryhub.memory import facts, queries, transcripts
from memoryhub.memory.models import Fact, Message
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.verifying import problems
from memoryhub.owners.models import Owner
from memoryhub.owners.removal import remove_owner
from tests.exchange.support import OPERATOR, archive, bring, contents, memory, skipped
from tests.support import DATA, recalled, remember, run_jobs, scope_of, write
from tests.world import MARKER, populate


def exported(path, format="json", of=OPERATOR):
    return Export(of, format).to_path(path)


def empty_the_installation():
    for owner in Owner.objects.all():
        remove_owner(owner)
    Rule.objects.all().delete()
    Rulebook.objects.all().delete()


def test_every_model_is_exported_or_listed_as_left_out():
    ours = {
        model._meta.label_lower for model in apps.get_models() if model.__module__.startswith("memoryhub.")
    }
    assert ours - {"owners.owner"} == tables.carried().keys() | tables.LEFT_OUT, "See exchange/tables.py."


def test_what_is_exported_stands_without_this_installation():
    for model in tables.carried().values():
        assert not isinstance(model._meta.pk, AutoField), f"{model}: its ids would collide elsewhere."
        for field in tables.columns(model).values():
            assert field.null or field.related_model in (None, *tables.carried().values()), field


def test_a_restored_export_exports_the_same_and_behaves_the_same(alice, tmp_path):
    populate(alice)
    bring(DATA / "maf-store")
    calls = [{"call_id": "1", "name": "sum", "arguments": {"big": 10**30, "part": 0.1, "whole": 1.0}}]
    transcripts.append(alice, "odd", [NewMessage(role="assistant", text="\u2028🙂", calls=calls)])
    fact = write(alice, "Drives a van.", confidence=1, valid_to=datetime(2999, 1, 1, tzinfo=UTC)).fact
    then = timezone.now()
    facts.edit(alice, fact.id, version=None, text="Drives a lorry.")
    Rule.objects.create(action="everywhere", effect="deny")
    first = exported(tmp_path / "first.json")
    empty_the_installation()

    bring(first)
    assert exported(tmp_path / "second.json").read_bytes() == first.read_bytes()
    again = scope_of("alice")
    assert again.owner.id != alice.owner.id
    assert [problem for owner in Owner.objects.all() for problem in problems(owner)] == []
    assert write(again, f"owes money to the {MARKER} club").outcome == "refused"
    assert "Drives a van." in [row.text for row in queries.fact_page(again, as_of=then).items]
    assert matching(again, Call("everywhere", {})) and matching(again, Call(MARKER, {"to": MARKER}))
    run_jobs()
    assert not Fact.objects.filter(vector=None).exists()


def test_json_marks_what_is_forgotten_and_one_owners_export_has_nothing_of_another(alice, bob, tmp_path):
    facts.forget(alice, remember(alice, "Has diabetes.", "Likes tea.")[0].id)
    remember(bob, "Keeps bees.")
    text = exported(tmp_path / "a.json", of=alice).read_text()
    holding = [row for row in json.loads(text)["rows"] if "diabetes" in json.dumps(row)]
    assert len(holding) == 3 and all(row["forgotten"] for row in holding)
    assert "bees" not in text and "bob" not in text


def without_topics(document):
    document["rows"] = [row for row in document["rows"] if row["table"] != "memory.topic"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda document: document.update(version=2), "version 1"),
        (lambda document: document["rows"][-1].update(table="auth.user"), "no table"),
        (lambda document: document["rows"][-1]["values"].update(version="x"), "version is not valid"),
        (lambda document: document["rows"][-1]["values"].update(title="Edited"), "does not verify"),
        (lambda document: document["rows"].append(document["rows"][-1]), "do not fit"),
        (lambda document: document["owners"][1].pop("secret"), "secret"),
        (without_topics, "points to one"),
    ],
)
def test_a_spoiled_export_restores_nothing(alice, bob, tmp_path, spoil, cause):
    remember(alice, "Likes tea."), remember(bob, "Keeps bees.")
    path = exported(tmp_path / "a.json")
    empty_the_installation()
    spoil(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document, indent=2, sort_keys=True))
    with pytest.raises(HubError, match=cause):
        bring(path)
    assert not Owner.objects.exists() and not Fact.objects.exists()


def test_a_restore_only_creates_owners_and_can_take_one_of_several(alice, bob, tmp_path):
    remember(alice, "Likes tea."), remember(bob, "Keeps bees.")
    path = archive(tmp_path / "a.zip", {"in/a.json": exported(tmp_path / "a.json").read_bytes()})
    remove_owner(bob.owner)
    with pytest.raises(Conflict, match="'alice' exists already"):
        bring(path)
    assert Owner.objects.count() == 1
    bring(path, owner="bob")
    assert recalled(scope_of("bob")) == ["Keeps bees."]


@pytest.mark.django_db(transaction=True)
def test_an_export_shows_one_moment_while_others_write(alice, tmp_path, monkeypatch):
    remember(alice, "Likes tea.")
    listed = lossless._listed

    def interrupted(lines):
        yield from listed(lines)
        with ThreadPoolExecutor(1) as other:
            other.submit(lambda: (remember(alice, "Came late."), connections.close_all())).result(20)

    monkeypatch.setattr(lossless, "_listed", interrupted)
    path = exported(tmp_path / "a.json")
    assert recalled(alice) == ["Likes tea.", "Came late."]
    empty_the_installation()
    bring(path)
    assert recalled(scope_of("alice")) == ["Likes tea."]


@pytest.mark.filterwarnings("ignore")
def test_mafs_own_reader_returns_every_active_fact_and_keeps_titles_apart(db, models, tmp_path):
    from agent_framework import AgentSession, MemoryFileStore

    scope = scope_of("Ann/田中")
    titles = ["C", "C++", "C#", "C 2", "旅行", "料理", "x" * 400]
    for title in titles:
        remember(scope, f"About {title}.", topic=title)
    remember(scope, "5 mW", "5 MW", "# hash", "Two\n# lines\n- here", topic="Odd")
    transcripts.append(scope, "Chat 1", [NewMessage(role="user", text="I keep\u2028bees.")])
    store = MemoryFileStore(exported(tmp_path / "store", "maf"), owner_state_key="owner")
    session = AgentSession()
    session.state["owner"] = scope.owner.key
    topics = store.list_topics(session, source_id="memory")
    assert sorted(text for topic in topics for text in topic.memories) == sorted(
        " ".join(text.split()) for text in recalled(scope)
    )
    assert all(store.get_topic(session, source_id="memory", topic=topic.topic) == topic for topic in topics)
    assert store.search_transcripts(session, source_id="memory", query="bees")[0]["session_id"] == "Chat 1"

    bring(tmp_path / "store", owner="copy")
    assert memory("copy").keys() == {*titles, "Odd"}


def test_a_maf_export_imports_as_the_store_that_it_came_from(db, models, tmp_path):
    bring(DATA / "maf-store")
    before = memory("alice"), Message.objects.count()
    record = bring(exported(tmp_path / "store.zip", "maf"))
    assert skipped(record) == {}
    assert (memory("alice"), Message.objects.count()) == before


@pytest.mark.parametrize("format", ["markdown", "maf"])
def test_forgotten_text_is_in_no_title_summary_or_transcript(alice, tmp_path, format):
    fact = write(alice, "Has type 2 diabetes.", topic="Diabetes").fact
    remember(alice, "Likes tea.", topic="Has type 2 diabetes")
    call = {"call_id": "1", "name": "write_memory", "arguments": {"memory": fact.text}}
    said = [
        NewMessage(role="user", text="I was diagnosed with type 2 diabetes."),
        NewMessage(role="assistant", text="Noted.", calls=[call]),
        NewMessage(
            role="tool", text=json.dumps({"memories": [fact.text]}), calls=[{"call_id": "1", "name": "x"}]
        ),
    ]
    transcripts.append(alice, "chat", said)
    facts.forget(alice, fact.id)
    assert write(alice, "Suffers from type 2 diabetes.").outcome == "held"
    everything = str(contents(exported(tmp_path / "out", format))).lower()
    assert "diabetes" not in everything
    assert "likes tea." in everything and "noted." in everything


def test_text_stays_text_in_markdown(alice, tmp_path):
    texts = [
        "<script>x</script> &amp; ![a](https://example.org/a.png)",
        "# Big\n1. *one*\n===",
        "a_b `c` _d_ [e](https://example.org) \\",
    ]
    remember(alice, *texts, topic="C# <b> #")
    tokens = MarkdownIt().parse(exported(tmp_path / "a.md", "markdown").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for line in inline for part in line} == {"text", "hardbreak", "em_open", "em_close"}
    shown = ["".join("\n" if part.type == "hardbreak" else part.content for part in line) for line in inline]
    shown = [line.partition(" (2")[0] for line in shown if not line.startswith("(2")]
    assert shown == ["Memory of alice", "C# <b> #", *texts]


def test_code_and_sections_are_kept_in_markdown(alice, tmp_path):
    write(alice, "Run `make <target>`.", section=["Build", "Never"])
    write(alice, "```sh\n# all\n  make\n```")
    write(alice, "```\nleft open")
    write(alice, "Push.", section=["Build", "Never"])
    html = MarkdownIt().render(exported(tmp_path / "a.md", "markdown").read_text())
    assert '<code class="language-sh"># all\n  make\n</code>' in html and html.count("<pre>") == 1
    below = html.partition("<h3>Build &gt; Never</h3>")[2]
    assert "Run <code>make &lt;target&gt;</code>." in below and "Push." in below and "left open" not in below
    assert "- Build > Never: Push." in str(contents(exported(tmp_path / "maf", "maf")))


def test_an_export_with_samples_is_restored_beside_the_same_samples(alice, tmp_path):
    *_, forgotten = remember(alice, "Likes tea.", "Owns a kite.")
    facts.forget(alice, forgotten.id)
    Owner.objects.create(key="demo-maya", is_sample=True)
    path = exported(tmp_path / "all.json")
    remove_owner(alice.owner)
    record = bring(path)
    assert memory("alice") == {"Notes": ["Likes tea."]} and record.owner_imports.get().stored == 1
    assert "sample owner is here already" in skipped(Import.objects.get())["demo-maya"]
    with pytest.raises(Conflict, match="Remove sample data"):
        bring(path, owner="demo-maya")


def test_only_an_earlier_export_is_replaced(alice, tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    for path, format in ((tmp_path / "mine.json", "json"), (tmp_path, "maf")):
        with pytest.raises(Conflict):
            exported(path, format)
    exported(tmp_path / "a.json")
    remember(alice, "Likes tea.")
    assert "Likes tea." in exported(tmp_path / "a.json").read_text()
    assert sorted(contents(tmp_path)) == ["a.json", "mine.json"]


@pytest.mark.django_db(transaction=True)
def test_erased_text_is_in_no_export_even_after_a_transcript_brings_it_again(models, tmp_path):
    bring(DATA / "maf-store", owner="alice")
    erase_fact(scope_of("alice"), Fact.objects.get(text="Allergic to hazelnuts.").id)
    run_jobs()
    for store in ("maf-store", "maf-store-legacy"):
        bring(DATA / store, owner="alice")
    for format in ("json", "markdown", "maf"):
        exported(tmp_path / "out" / format, format)
    assert [name for name, content in contents(tmp_path).items() if b"hazelnut" in content.lower()] == []
    empty_the_installation()
    bring(tmp_path / "out/json")
    assert write(scope_of("alice"), "allergic to hazelnuts").outcome == "refused"


@pytest.mark.django_db(transaction=True)
def test_others_write_while_a_restore_is_read_and_verified(alice, bob, tmp_path, monkeypatch):
    remember(alice, "Likes tea.")
    path = exported(tmp_path / "a.json")
    remove_owner(alice.owner)

    def elsewhere():
        remember(bob, "Keeps bees.")
        seen = Owner.objects.filter(key="alice").exists()
        connections.close_all()
        return seen

    def verifying(owner):
        with ThreadPoolExecutor(1) as other:
            assert other.submit(elsewhere).result(20) is False
        return problems(owner)

    monkeypatch.setattr(restoring, "problems", verifying)
    bring(path, owner="alice")
    assert (recalled(scope_of("alice")), recalled(bob)) == (["Likes tea."], ["Keeps bees."])
