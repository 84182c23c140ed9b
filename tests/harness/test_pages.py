import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memoryhub.harness import agents
from memoryhub.harness.files.store import Folder
from memoryhub.harness.models import Run
from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.scripted_model import Reply

AGENT = {
    "name": "Scout",
    "instructions": "Look around.",
    "providers": ["modes", "todos"],
    "mode_name": ["Look", ""],
    "mode_instructions": ["Only look.", ""],
    "mode_tools": ["restricted", "all"],
    "max_steps": 5,
    "max_tokens": 1000,
    "context_tokens": 8000,
}
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def base(alice):
    return f"/owners/{alice.owner.id}"


def test_an_admin_defines_an_agent_that_runs_then_use(bench, admin, reviewer):
    assert [reviewer.post(url, AGENT).status_code for url in ("/agents/new", "/agents/assistant/")] == [
        403
    ] * 2
    assert [admin.post("/agents/new", AGENT).status_code for _ in range(2)] == [302, 409]
    for bad in ({"name": "a b"}, {"sources": ["sh"]}, {"max_steps": 0}, {"mode_name": ["a", "A"]}):
        assert admin.post("/agents/new", AGENT | {"name": "other"} | bad).status_code == 422
    assert bench.run(agent="scout", session="s")["mode"] == "look"
    assert "Look around." in bench.last.text and "write_memory" not in bench.last.tools
    admin.post("/agents/scout/", {"delete": "1", "version": 1})
    assert [agent.name for agent in agents.every()] == ["assistant"]
    refused = bench.api.call("POST", "/runs", {"input": "Go.", "session": "s"})
    assert refused.status_code == 409 and "scout, has been deleted" in refused.text


def test_a_viewer_watches_but_changes_nothing(bench, viewer, alice, base):
    run = bench.run(call("ask_user", questions=[{"question": "Why?"}]))
    file = Folder(alice).write("a.md", "A", overwrite=False)
    urls = [f"{base}/runs/", f"{base}/runs/{run['id']}", f"{base}/files/", f"{base}/files/{file.id}"]
    assert [viewer.get(url).status_code for url in urls] == [200] * 4
    assert {viewer.post(url).status_code for url in [*urls, f"{base}/questions/{run['approval_id']}"]} == {
        403
    }


def test_what_a_model_writes_stays_text(bench, reviewer, base):
    writing = calls(
        ("todos_add", {"todos": [{"title": SCRIPT}]}),
        ("file_memory_write", {"file_name": "<script>alert(1)", "content": SCRIPT, "description": SCRIPT}),
        ("ask_user", {"questions": [{"question": SCRIPT, "options": [f'">{SCRIPT}']}]}),
        text=SCRIPT,
    )
    run = bench.run(writing, input=SCRIPT, session="s")
    (file,) = bench.api.items("/files", session="s")
    for url in ("/", f"{base}/runs/", f"{base}/runs/{run['id']}", f"{base}/files/{file['id']}"):
        page = reviewer.get(url).text
        assert "&lt;script&gt;alert" in page and "<script>alert" not in page
    assert reviewer.get(f"{base}/files/{file['id']}/download")["Content-Disposition"].startswith("attachment")


def test_questions_can_be_declined_but_not_answered_blank(bench, reviewer, base):
    run = bench.run(call("ask_user", questions=[{"question": "Why?"}]))
    assert reviewer.post(f"{base}/questions/{run['approval_id']}", {"other0": " "}).status_code == 422
    assert bench.decide(run, "deny")["status"] == "done" and "denied" in results(bench.last)[0]


def test_an_upload_comes_back_byte_for_byte_and_is_not_overwritten_unasked(reviewer, base):
    def upload(data, **more):
        return reviewer.post(
            f"{base}/files/", {"file": SimpleUploadedFile("é.csv", data), "folder": "in", **more}
        )

    first = "a;é\r\n".encode("cp1252")
    url = upload(first)["Location"]
    assert [upload(b"b").status_code, upload(b"c", overwrite="on").status_code] == [409, 302]
    reviewer.post(url, {"delete": "1", "version": 1})
    assert "in/é.csv" in reviewer.get(f"{base}/files/?deleted=1").text
    reviewer.post(url, {"version": 1})
    assert [reviewer.get(f"{url}/download{query}").content for query in ("", "?version=2")] == [first, b"c"]


def test_pages_make_as_many_queries_for_much_as_for_little(bench, reviewer, alice, base):
    def queries(size):
        files = [("file_memory_write", {"file_name": f"{n}", "content": ""}) for n in range(size)]
        bench.script = by_input(
            {
                "Go.": [calls(*files, *[start_task("Help.")] * size, wait_for(1))],
                "Help.": [call("file_access_write", file_name="x", content="")],
            }
        )
        for number in range(size):
            file = Folder(alice).write(f"{number}.md", "", overwrite=True)
        url = f"{base}/runs/{bench.run(mode='execute')['id']}"
        for each in (url, f"{url}/live", f"{base}/runs/", f"{base}/files/", f"{base}/files/{file.id}"):
            with CaptureQueriesContext(connection) as made:
                assert reviewer.get(each).status_code == 200
            yield len(made)

    assert list(queries(1)) == list(queries(4))
    assert reviewer.get(f"{base}/runs/{Run.objects.latest('id').id}").status_code == 200


def test_a_run_is_retried_switched_cancelled_and_followed_up_from_its_page(bench, reviewer, base):
    run = bench.run(Reply(status=401), call("file_access_write", file_name="a.md", content="A"))
    url = f"{base}/runs/{run['id']}"
    assert "API key" in reviewer.get(url).text
    for form, status in (
        ({"mode": "execute"}, "failed"),
        ({"retry": 1}, "waiting"),
        ({"cancel": 1}, "cancelled"),
    ):
        assert reviewer.post(url, form).status_code == 302 and bench.settled(run)["status"] == status
    assert "Left without a result" in reviewer.get(url).text
    following = reviewer.post(url, {"input": "Try again."})["Location"]
    bench.settled(run)
    earlier = reviewer.get(url).text
    assert (
        following in earlier and "Try again." not in earlier and "Try again." in reviewer.get(following).text
    )
