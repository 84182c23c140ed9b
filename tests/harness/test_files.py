import re

import pytest
from django.db import connection

from memoryhub.harness.files import store, text
from memoryhub.harness.files.store import Folder
from memoryhub.harness.files.view import View
from memoryhub.memory import facts
from tests.harness.support import Bench
from tests.support import Api, remember

CSV = 'name;city;total\r\nZoë;Zürich;"12,50 €"\r\nJosé;Málaga;3\r\n'
UPLOAD = {"Content-Type": "application/octet-stream"}


def shared(tool, **arguments):
    return f"file_access_{tool}", arguments


def working(tool, **arguments):
    return f"file_memory_{tool}", arguments


def upload(api, path, data, **query):
    return api.client.post(
        "/api/v1/files/upload", data, UPLOAD["Content-Type"], query_params={"path": path, **query}
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_csv_as_excel_saves_it_is_read_and_its_summary_not_overwritten_until_asked(bench, encoding):
    assert upload(bench.api, "sales.csv", CSV.encode(encoding)).status_code == 200
    bench.allow()
    read, first, refused, kept, _ = bench.results(
        shared("read", file_name="sales.csv"),
        shared("write", file_name="out/summary.md", content="One"),
        shared("write", file_name="out/summary.md", content="Two"),
        shared("read", file_name="out/summary.md"),
        shared("write", file_name="out/summary.md", content="Three", overwrite=True),
    )
    assert (read, kept) == (CSV, "One") and "version 1" in first and "exists already" in refused
    assert bench.shared()["out/summary.md"] == "Three"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "content",
    ["é", "a,b\r\n1,é\r\n", "“é” – €\n" * 999, "plain", "x" * 99_999 + "ñ.", "", "é,é;\t§§§§", "€\r\n", "½ "],
)
def test_an_upload_decodes_to_its_text_and_encodes_to_its_bytes(content, encoding):
    decoded, name = text.decoded(content.encode(encoding))
    assert decoded == content and decoded.encode(name) == content.encode(encoding)


def test_an_upload_in_another_encoding_is_read_when_named_and_a_binary_one_refused(api):
    upload(api, "jp.csv", "名前,町\r\n".encode("cp932"), encoding="cp932")
    assert api.get("/files/content", path="jp.csv")["content"] == "名前,町\r\n"
    assert upload(api, "a.xlsx", b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00!\x00b\xee").status_code == 422
    assert upload(api, "a.csv", b"a", encoding="hex").status_code == 422
    assert upload(api, "big.csv", b"a" * (store.MAX_LENGTH + 1)).status_code == 413


def test_a_big_file_comes_in_ranges_that_say_where_to_go_on(bench, alice):
    Folder(alice).write("big.txt", "".join(f"row {n:016}\n" for n in range(1, 100_001)), overwrite=False)
    Folder(alice).write("line.txt", "x" * 2_000_000, overwrite=False)
    whole, last, wide, past, line = bench.results(
        shared("read", file_name="big.txt"),
        shared("read_lines", file_name="big.txt", start_line=99_999, end_line=100_000),
        shared("read_lines", file_name="big.txt", start_line=1),
        shared("read_lines", file_name="big.txt", start_line=200_000),
        shared("read_lines", file_name="line.txt", start_line=1),
    )
    assert len(whole) < 31_000 and "read_lines from 1429" in whole
    assert last == "99999\trow 0000000000099999\n100000\trow 0000000000100000\n"
    assert len(wide) < 31_000 and "read_lines from" in wide and "no range" in past
    assert len(line) < 31_000 and "1,970,000 more characters" in line


def test_edits_apply_whole_or_not_at_all(bench):
    def lines(*edits):
        keys = ("line_number", "new_line", "expected_line")
        return working(
            "replace_lines", file_name="n", edits=[dict(zip(keys, edit, strict=False)) for edit in edits]
        )

    _, *faults, _, _, read = bench.results(
        working("write", file_name="n", content="a\r\nb\r\nb\r\n"),
        working("replace", file_name="n", old_string="b", new_string="c"),
        working("replace", file_name="n", old_string="z", new_string="c"),
        working("replace", file_name="n", old_string="", new_string="c"),
        lines((1, "x\n"), (1, "y\n")),
        lines((1, "x\n"), (9, "y\n")),
        lines((1, "x\n"), (2, "y\n", "q")),
        working("replace", file_name="n", old_string="b", new_string="c", replace_all=True),
        lines((1, "", "a"), (4, "end")),
        working("read", file_name="n"),
    )
    causes = ("2 times", "not in the file", "empty", "same line", "no line 9", "expected_line")
    assert all(cause in fault for cause, fault in zip(causes, faults, strict=True))
    assert read == "c\r\nc\r\nend"


def test_listing_shows_one_level_and_searching_every_level(bench, alice):
    for path in ("a.md", "Docs/b.md", "docs/c.txt", "docs/deep/d.md"):
        Folder(alice).write(path, f"one\nNeedle in {path}\n", overwrite=False)
    top, docs, found, bad = bench.results(
        shared("ls"),
        shared("ls", directory="docs/", glob_pattern="*.TXT"),
        shared("grep", regex_pattern="^needle", glob_pattern="*.md", directory="docs"),
        shared("grep", regex_pattern="("),
    )
    assert [(each["name"], each["type"]) for each in top] == [
        ("Docs", "directory"),
        ("docs", "directory"),
        ("a.md", "file"),
    ]
    assert docs == [{"name": "c.txt", "type": "file"}] and "not valid" in bad
    assert [(each["file_name"], each["matching_lines"][0]["line_number"]) for each in found] == [
        ("docs/deep/d.md", 2)
    ]


def test_each_working_file_has_its_own_description_and_the_index_says_what_it_leaves_out(bench):
    many = [working("write", file_name=f"z{n:02}", content="") for n in range(50)]
    bench.results(
        *(working("write", file_name=f"plan.{end}", content="x", description=end) for end in ("md", "json")),
        *many,
    )
    index = bench.last.last_text
    assert "- plan.json: json\n- plan.md: md\n" in index and "2 more left out" in index


def test_working_files_are_closed_to_other_sessions_and_to_another_owner_with_the_same_session(
    bench, bob, hosted
):
    reading = working("read", file_name="n")
    bench.results(working("write", file_name="n", content="Mine"), session="s")
    assert bench.results(reading, session="s") == ["Mine"] and bench.shared() == {}
    assert bench.results(reading, session="t") == ["Error: No such file."]
    assert Bench(Api("bob", "reviewer"), hosted).results(reading, session="s") == ["Error: No such file."]


def test_both_providers_and_the_api_refuse_the_same_bad_names(bench):
    bench.allow()
    names = ["/etc/x", "../x", "a/../x", "a\\..\\x", "C:\\x", "a//b", ".", "", "a\nb", "x" * 501]
    tried = [kind("write", file_name=name, content="x") for name in names for kind in (shared, working)]
    assert all(result.startswith("Error: The file name") for result in bench.results(*tried))
    assert {
        bench.api.call("POST", "/files", {"path": name, "content": "x"}).status_code for name in names
    } == {413, 422}
    assert bench.shared() == {}


def test_a_file_and_a_folder_cannot_share_a_name(api):
    api.post("/files", {"path": "a/b", "content": ""})
    assert [
        api.call("POST", "/files", {"path": path, "content": ""}).status_code for path in ("a", "a/b/c")
    ] == [409] * 2


def test_every_version_is_kept_and_a_reviewer_can_restore_a_deleted_file(api, agent_api):
    file = agent_api.post("/files", {"path": "a.md", "content": "One"})
    assert agent_api.call("POST", "/files", {"path": "a.md", "content": "Two"}).status_code == 409
    agent_api.post("/files", {"path": "a.md", "content": "Two", "overwrite": True})
    agent_api.ok("DELETE", "/files", path="a.md")
    assert api.items("/files") == [] and len(api.items("/files", deleted=True)) == 1
    assert agent_api.call("GET", f"/files/{file['id']}").status_code == 403
    assert agent_api.call("POST", f"/files/{file['id']}/restore").status_code == 403
    assert api.post(f"/files/{file['id']}/restore")["version"] == 4
    assert api.get("/files/content", path="a.md")["content"] == "Two"
    assert api.get(f"/files/{file['id']}", version=1)["content"] == "One"


def test_a_model_can_write_two_megabytes_without_carrying_them_in_later_requests(bench):
    bench.allow()
    content = "a line of text\n" * 140_000
    _, read = bench.results(
        ("file_access_write", {"file_name": "big.txt", "content": content}),
        ("file_access_read", {"file_name": "big.txt"}),
    )
    assert bench.shared() == {"big.txt": content}
    assert "cut after line" in read and len(bench.last.text) < 100_000


def test_a_call_past_the_limit_is_told_so(bench):
    (refusal,) = bench.results(("file_memory_write", {"file_name": "a", "content": "x" * 4_000_000}))
    assert "the limit is 4,000,000" in refusal and len(bench.last.text) < 100_000


def test_a_glob_finds_a_file_by_its_name_at_any_depth(bench, alice):
    for path in ("a.csv", "old/a.csv", "old/b.txt"):
        Folder(alice).write(path, "x", overwrite=False)
    globs = ("a.csv", "*.csv", "**/*.csv")
    for found in bench.results(
        *(("file_access_grep", {"regex_pattern": "x", "glob_pattern": g}) for g in globs)
    ):
        assert [each["file_name"] for each in found] == ["a.csv", "old/a.csv"]


def test_a_wrapped_forgotten_sentence_cannot_be_read_line_by_line(bench, alice, models):
    fact = bench.api.post("/facts", {"topic": "Home", "text": "Keeps the spare key under the stone frog."})[
        "fact"
    ]
    bench.api.post(f"/facts/{fact['id']}/forget")
    Folder(alice).write("a.md", "One.\nKeeps the spare key under the stone\nfrog.\nTwo.\n", overwrite=False)
    lines = bench.results(
        *(
            ("file_access_read_lines", {"file_name": "a.md", "start_line": n, "end_line": n})
            for n in range(1, 5)
        )
    )
    assert ["withheld" in line for line in lines] == [False, True, True, False]
    assert lines[3] == "4\tTwo.\n"


def test_a_long_line_can_be_read_to_its_end(bench, alice):
    content = "First.\n" + "".join(f"{n}," for n in range(14_000)) + "\nLast."
    Folder(alice).write("a.json", content, overwrite=False)
    (start,) = bench.results(shared("read_lines", file_name="a.json", start_line=2))
    read, piece = "First.\n", start.removeprefix("2\t")
    while more := re.search(r"\n\[cut: .* offset (\d+) for more.\]$", piece):
        read += piece[: more.start()]
        (piece,) = bench.results(shared("read", file_name="a.json", offset=int(more[1])))
    assert read + piece == content


def test_an_offset_cannot_read_the_end_of_a_forgotten_sentence(bench, alice):
    (fact,) = remember(alice, "Keeps the spare key under the stone frog.")
    bench.api.post(f"/facts/{fact.id}/forget")
    Folder(alice).write("a.md", f"{fact.text}\nTwo.", overwrite=False)
    hidden, rest = bench.results(*(shared("read", file_name="a.md", offset=at) for at in (31, 42)))
    assert hidden.startswith("[withheld") and rest == "Two."


def test_listing_a_level_sifts_one_file_for_each_folder(alice, monkeypatch):
    (fact,) = remember(alice, "The user has diabetes.")
    facts.forget(alice, fact.id)
    for path in ("a.md", "hid/the_user_has_diabetes.md", *(f"logs/{n}.txt" for n in range(9))):
        Folder(alice).write(path, "x", overwrite=False)
    view, sifted = View(Folder(alice)), []
    catches = view.sieve.catches
    monkeypatch.setattr(view.sieve, "catches", lambda values: sifted.extend(values) or catches(values))
    assert [entry["name"] for entry in view.children(limit=10).items] == ["logs", "a.md"]
    assert str(sifted).count("logs/") == 1


def test_a_folders_files_are_found_by_an_index(alice):
    for path in ("docs/a.md", "docs0", "docs.md", "Docs/b.md", "docs/é/😀", "do_s/c.md"):
        Folder(alice).write(path, "x", overwrite=False)
    assert {file.path for file in Folder(alice).files("docs")} == {"docs/a.md", "docs/é/😀"}
    if connection.vendor == "sqlite":
        assert "path>? AND path<?" in Folder(alice).files("docs").explain()
