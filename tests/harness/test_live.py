"""A real server, worker and MCP server."""

import asyncio

import pytest
from agent_framework import AgentFileStore
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memoryhub.client import AsyncClient, Client
from memoryhub.client.maf_files import MemoryHubFileStore
from tests.harness.scripts import (
    PostOffice,
    allow_until_ended,
    by_input,
    call,
    calls,
    is_summary,
    research,
    start_task,
    wait_for,
)
from tests.live import Installation, eventually, sign_in
from tests.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def live(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("hosting")
    post = PostOffice(folder)
    # Two threads are one slot for runs and one for upkeep.
    settings = {"MEMORYHUB_WORKER_SLOTS": "2", "MEMORYHUB_TOOLS": str(post.settings)}
    with ScriptedModel() as model, Installation(folder, **settings, **model.environ()) as installation:
        installation.serve().admin()
        installation.model, installation.post, installation.secret = model, post, installation.token()
        yield installation


def test_research_with_ten_sub_agents_finishes_on_one_slot(live):
    live.model.script, requests, api = research(10), live.model.requests, live.api(live.secret, "research")
    run, asked = allow_until_ended(api, api.ok("POST", "/runs", {"input": "Research the tides."}))
    assert (run["output"], asked) == ("Reported.", ["plan.approve", "file_access_write"])
    assert api.ok("GET", "/files/content", path="reports/tides.md")["content"] == "# Tides\n"
    assert [each["status"] for each in api.items("/runs")] == ["done"] * 11
    assert any(all(f"Studied part {n}." in request.text for n in range(1, 11)) for request in requests)
    assert any(map(is_summary, requests))
    assert [text for text in live.model.refusals if "bound to" not in text] == []


def test_kill_9_during_a_tool_repeats_nothing_and_a_parked_run_survives(live):
    live.model.script = by_input(
        {
            "Send.": [call("post__send", to="ann"), call("post__send", to="slow"), "Sent."],
            "Write.": [call("file_access_write", file_name="a.md", content="A"), "Written."],
        }
    )
    api, client = live.api(live.secret, "post"), Client(live.url, live.secret, owner="post")
    api.ok("POST", "/rules", {"action": "post__send", "effect": "allow"})
    parked, sending = (client.start_run(text, mode="execute") for text in ("Write.", "Send."))
    eventually(lambda: live.post.sent == ["ann", "slow"] and client.run(parked.id).status == "waiting")
    live.kill()
    live.serve()
    again = eventually(lambda: client.run(sending.id).approval_id)
    api.ok("POST", f"/approvals/{again}/decision", {"decision": "deny"})
    assert allow_until_ended(api, {"id": parked.id})[0]["output"] == "Written."
    assert (eventually(lambda: client.run(sending.id).output), live.post.sent) == ("Sent.", ["ann", "slow"])


def test_the_shared_files_serve_as_a_store_for_the_agent_framework(live):
    async def use(store: AgentFileStore, other: AgentFileStore):
        await store.create_directory("notes")
        await store.write("notes/a.md", "one\r\nNeedle\n", overwrite=False)
        with pytest.raises(FileExistsError):
            await store.write("notes/a.md", "two", overwrite=False)
        with pytest.raises(ValueError, match="segment"):
            await store.read("../a.md")
        assert [(entry.name, entry.type) for entry in await store.list_children()] == [("notes", "directory")]
        (found,) = await store.search("", "needle", recursive=True)
        assert (found.file_name, found.matching_lines[0].line_number) == ("notes/a.md", 2)
        assert await other.read("notes/a.md") is None and await store.file_exists("notes/a.md")
        assert [await store.delete("notes/a.md") for _ in range(2)] == [True, False]

    client = AsyncClient(live.url, live.secret)
    asyncio.run(
        use(MemoryHubFileStore(client, owner="file-store"), MemoryHubFileStore(client, owner="no-files"))
    )


# Last, since Playwright keeps an event loop running.
def test_a_person_steers_a_run_from_its_page(live, page, tmp_path):
    def accessible(name):
        for width in (390, 1440):
            page.set_viewport_size({"width": width, "height": 900})
            page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)
            assert not page.evaluate("document.documentElement.scrollWidth > innerWidth"), name
        assert [fault["id"] for fault in Axe().run(page).response["violations"]] == [], name

    questions = [{"question": "Which region?", "options": ["North", "South"]}, {"question": "For whom?"}]
    todos = [{"title": "Read the sales"}, {"title": "Write the summary", "description": "One page"}]
    live.model.script = by_input(
        {
            "Summarise sales.csv.": [
                calls(("file_access_read", {"file_name": "sales.csv"}), ("todos_add", {"todos": todos})),
                call("ask_user", questions=questions),
                call("mode_set", "1. Check the **totals**.\n2. Write `summary.md`.", mode="execute"),
                calls(
                    start_task("Check the totals."),
                    wait_for(1),
                    ("todos_complete", {"items": [{"id": 1, "reason": "Two rows."}]}),
                    ("file_memory_write", {"file_name": "notes.md", "content": "Two rows."}),
                    ("file_access_write", {"file_name": "summary.md", "content": "Zoë sold most."}),
                ),
            ],
            "Check the totals.": ["They add up."],
            "Keep it short.": ["The summary is in `summary.md`."],
        }
    )
    live.api(live.secret, "shop").ok("POST", "/facts", {"topic": "Work", "text": "Runs a shop."})
    sign_in(page, live.url)
    page.goto(f"{live.url}/agents/assistant/")
    page.locator("[name=instructions]").fill("Mind the shop.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("Saved")
    page.goto(f"{live.url}/owners/")
    page.get_by_role("link", name="shop").click()
    page.get_by_role("link", name="Files", exact=True).click()
    upload = {
        "name": "sales.csv",
        "mimeType": "text/csv",
        "buffer": "Zoë;12 €\r\nJosé;3 €\r\n".encode("cp1252"),
    }
    page.locator("[type=file]").set_input_files(upload)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("pre")).to_contain_text("Zoë;12 €")
    accessible("file")
    page.get_by_role("link", name="Files", exact=True).click()
    accessible("files")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_label("Message").fill("Summarise sales.csv.")
    page.get_by_role("button", name="Start").click()

    page.get_by_label("South").check()
    page.get_by_label("Your answer: For whom?").fill("The board")
    accessible("questions")
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("#asks")).to_contain_text("Check the totals", timeout=30_000)
    assert all(text in live.model.requests[-1].text for text in ('["South", "The board"]', "Mind the shop."))
    run = page.url
    page.goto(live.url)
    accessible("plan")
    page.get_by_role("button", name="Approve").click()
    expect(
        page.get_by_role("heading", name="All done").or_(page.get_by_text("file_access_write"))
    ).to_be_visible()

    page.goto(run)
    page.get_by_label("Follow-up").fill("Keep it short.")
    expect(page.locator("#asks")).to_contain_text("summary.md", timeout=30_000)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#progress")).to_contain_text("Keep it short.")
    accessible("run")
    page.get_by_role("button", name="Allow").click()
    expect(page.locator("#transcript")).to_contain_text("The summary is in", timeout=30_000)
    expect(page.locator("#transcript .call")).to_have_count(9)
    expect(page.locator("#run-side").get_by_role("link", name="summary.md")).to_be_visible()
    expect(page.locator("#run-head .badge")).to_have_text("Done")
    page.get_by_role("link", name="Runs", exact=True).click()
    accessible("runs")
