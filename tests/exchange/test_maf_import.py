import json
from datetime import datetime

import pytest
from django.apps import apps

from memoryhub.core.errors import Invalid
from memoryhub.exchange.files import NOT_UTF8
from memoryhub.exchange.parsing import maf_topic
from memoryhub.memory import facts
from memoryhub.memory.models import Fact, Message, Session, Source, Topic, TopicSession
from memoryhub.owners.models import Owner
from tests.exchange.support import archive, bring, contents, counts, folder, memory, skipped
from tests.support import DATA, run_jobs, scope_of

pytestmark = pytest.mark.usefixtures("db", "models")
STORE = DATA / "maf-store"


def every_row():
    kinds = [Owner, *apps.get_app_config("memory").get_models()]
    rows = {kind: list(kind.objects.order_by("pk").values()) for kind in kinds}
    # Each import is a writer with rows of its own. Those for one place are one source.
    return rows | {Source: set(Source.objects.values_list("fact_id", "key", "via"))}


@pytest.mark.parametrize("store", ["maf-store", "maf-store-legacy"])
def test_a_store_arrives_as_mafs_reader_returns_it_and_importing_again_changes_nothing(store):
    expected = json.loads((DATA / f"{store}.expected.json").read_text())
    assert skipped(bring(DATA / store)) == {}
    assert set(Owner.objects.values_list("key", flat=True)) == expected.keys()
    for key, owner in expected.items():
        assert memory(key) == {topic["topic"]: topic["memories"] for topic in owner["topics"]}
        for topic in owner["topics"]:
            row = Topic.objects.get(owner__key=key, title=topic["topic"])
            sessions = TopicSession.objects.filter(topic=row).order_by("id").values_list("session", flat=True)
            assert sorted(sessions) == sorted(topic["session_ids"])
            dates = set(Fact.objects.filter(topic=row).values_list("observed_at", flat=True))
            assert dates <= {datetime.fromisoformat(topic["updated_at"])}
    before = every_row()
    bring(DATA / store)
    assert every_row() == before


def test_only_a_summary_that_someone_wrote_is_set():
    bring(STORE)
    summaries = dict(Topic.objects.filter(owner__key="alice").values_list("title", "summary"))
    assert (summaries["C++"], summaries["Diet"], summaries["Gift ideas"]) == ("Notes on C++.", "", "")


def test_transcripts_and_the_schedule_arrive_and_nothing_waits_for_extraction():
    bring(STORE)
    alice = Owner.objects.get(key="alice")
    assert alice.consolidated_at.isoformat() == "2026-09-07T09:04:57+00:00"
    assert Session.objects.filter(owner=alice, unconsolidated=True).count() == 4
    asked, call, result = Message.objects.filter(session__key="a0-onboarding").order_by("number")[:3]
    assert asked.text == "About Diet: Is vegetarian."
    assert call.calls[0]["arguments"] == {"topic": "Diet", "memory": "Is vegetarian."}
    assert result.calls == [{"call_id": "ce27a6aad", "name": "write_memory"}]
    assert Message.objects.filter(session__key="会話 0").exists()
    assert not Message.objects.filter(unextracted=True).exists()


def test_a_fact_cites_the_message_that_said_it():
    bring(STORE)
    source = Source.objects.get(fact__text="Lives in Leeds.")
    assert (source.session, source.quote, source.ref) == (
        "a0-onboarding",
        "Lives in Leeds.",
        "topics/home.md",
    )
    assert Message.objects.get(pk=source.message_id).text == "About Home: Lives in Leeds."


def retyped(change):
    """The sample store with each topic file's text changed."""
    return {
        name: change(content.decode()) if "/topics/" in name else content
        for name, content in contents(STORE).items()
    }


def alices():
    expected = json.loads((DATA / "maf-store.expected.json").read_text())["alice"]["topics"]
    return {topic["topic"]: topic["memories"] for topic in expected}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n- ", "\n* "),
        lambda text: text.replace("\n- ", "\n12. "),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: "# My notes\nChecked in May\n\n" + text + "\nAsk her about this.\n<!-- later -->",
    ],
)
def test_topic_files_as_people_save_them_give_the_same_memory(tmp_path, change):
    files = {f"backup/store/{name}": content for name, content in retyped(change).items()}
    files |= {"__MACOSX/backup/._store": b"\0\5", "backup/store/memory/alice/memory/topics/.DS_Store": b"\0"}
    record = bring(archive(tmp_path / "store.zip", files))
    assert memory("alice") == alices()
    assert all("taken for a note" in cause for cause in skipped(record).values())


TOPIC = "# Release\n\nUpdated: 2026-01-02T03:04:05+00:00\nSessions: -\n\n## Summary\nHow.\n\n## Memories\n"
LINE = '{"role": "user", "contents": [{"type": "text", "text": "%s"}]}\n'
ANN = "memory/ann/memory"


def test_a_bullet_keeps_its_later_lines_and_a_note_is_named(tmp_path):
    body = "- Steps:\n1. Tag\n2. Build\n- Run this\n# as root\nmake\n\nA note.\n- 5 mW\n- 5 MW\n"
    record = bring(folder(tmp_path, {f"{ANN}/topics/release.md": TOPIC + body}))
    assert memory("ann") == {
        "Release": ["Steps:\n1. Tag\n2. Build", "Run this\n# as root\nmake", "5 mW", "5 MW"]
    }
    causes = {place.rpartition(":")[2]: cause for place, cause in skipped(record).items()}
    assert causes == {"10": maf_topic.JOINED, "13": maf_topic.JOINED, "17": maf_topic.NOTE}


def test_a_torn_line_and_a_file_that_is_not_utf8_are_named_and_the_rest_arrives(tmp_path):
    files = {
        f"{ANN}/topics/good.md": TOPIC + "- Fine.\n" + "- " + "long " * 3000,
        f"{ANN}/topics/latin.md": (TOPIC + "- Early.\n- Café.\n").encode("latin-1"),
        f"{ANN}/topics/wide.md": (TOPIC + "- Wide.\n").encode("utf-16"),
        f"{ANN}/transcripts/s.jsonl": (LINE % "Hello" + LINE % "日本").encode()[:-7],
        f"{ANN}/state.json": "{",
    }
    causes = {
        place.removeprefix(ANN): cause for place, cause in skipped(bring(folder(tmp_path, files))).items()
    }
    assert memory("ann") == {"Release": ["Fine."]}
    assert list(Message.objects.values_list("text", flat=True)) == ["Hello"]
    assert causes.pop("/topics/latin.md") == f"{NOT_UTF8} See line 11."
    assert "not UTF-8" in causes.pop("/topics/wide.md")
    assert "limit is 10,000" in causes.pop("/topics/good.md:11")
    assert "cut off" in causes.pop("/transcripts/s.jsonl:2")
    assert list(causes) == ["/state.json"]


def test_a_transcript_that_has_grown_adds_only_its_new_lines_and_an_erased_one_stays_erased(tmp_path):
    name, lines = f"{ANN}/transcripts/s.jsonl", LINE % "Yes" + LINE % "My secret plan." + LINE % "Yes"
    bring(folder(tmp_path, {name: lines}))
    Message.objects.filter(number=2).update(text="", folded="", erased=True)
    bring(folder(tmp_path, {name: lines + LINE % "Yes", f"{ANN}/topics/a.md": TOPIC + "- My secret plan."}))
    assert list(Message.objects.order_by("number").values_list("text", flat=True)) == [
        "Yes",
        "",
        "Yes",
        "Yes",
    ]
    assert Source.objects.get().quote == ""


def test_importing_again_revives_nothing_that_was_edited_or_forgotten():
    bring(STORE, owner="alice")
    alice = scope_of("alice")
    facts.edit(alice, Fact.objects.get(text="Lives in Leeds.").id, version=None, text="Lived in Leeds.")
    facts.forget(alice, Fact.objects.get(text="Allergic to hazelnuts.").id)
    before = memory("alice")
    assert counts(bring(STORE, owner="alice")) == (0, 19, 0, 1)
    assert memory("alice") == before


def test_the_owner_option_picks_or_renames_but_never_merges_people():
    with pytest.raises(Invalid, match="3 owners"):
        bring(STORE, owner="carol")
    bring(STORE / "memory" / "alice", owner="carol")
    bring(DATA / "maf-store-legacy" / "bWVtb3J5" / "YWxpY2U" / "memory")
    assert memory("carol") == memory("alice") == alices()
    assert Owner.objects.count() == 2


def test_an_old_owner_name_that_looks_like_a_new_one_is_read_by_its_source_folder(tmp_path):
    files = {f"{source}/em96/memory/topics/a.md": TOPIC + "- Fine." for source in ("memory", "bWVtb3J5")}
    bring(folder(tmp_path, files))
    assert set(Owner.objects.values_list("key", flat=True)) == {"em96", "zoz"}


def test_it_works_while_the_models_download_and_a_job_embeds_later(without_models):
    assert counts(bring(STORE, owner="alice")) == (20, 0, 0, 0)
    assert Fact.objects.filter(vector=None).count() == 20
    without_models()
    run_jobs()
    assert not Fact.objects.filter(vector=None).exists()
