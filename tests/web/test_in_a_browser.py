import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.live import eventually, sign_in
from tests.support import DATA


def texts(api):
    return [fact["text"] for fact in api.items("/facts")]


def proposed(api, old, new, topic="Notes"):
    fact = api.ok("POST", "/facts/batch", {"facts": [{"topic": topic, "text": text} for text in old]})[
        "items"
    ][0]["fact"]
    version = api.ok("GET", f"/topics/{fact['topic_id']}")["version"]
    return api.ok("POST", "/proposals", {"topic_id": fact["topic_id"], "version": version, "facts": new})


def press(page, key, *, until):
    page.keyboard.press(key)
    expect(page.locator("body")).to_contain_text(until)
    page.wait_for_load_state()


def test_the_review_loop_on_a_maf_store(server, page):
    server.run("import", DATA / "maf-store")
    with server.api(server.reviewer_token, "alice") as api:
        eventually(lambda: "Is vegetarian." in str(api.items("/proposals", status="open")))
        sign_in(page, server.url)
        page.goto(f"{server.url}/?owner=alice")
        page.get_by_role("link", name="Diet").click()
        merge = page.locator(".hunk", has_text="Alice is a vegetarian.")
        expect(merge).to_contain_text("Is vegetarian.")
        merge.get_by_label("Accept").check()
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("#toasts")).to_contain_text("Applied 1 of")
        assert len([text for text in texts(api) if "vegetarian" in text]) == 1

        page.get_by_role("navigation", name="Main").get_by_role("link", name="Owners").click()
        page.get_by_role("link", name="alice", exact=True).click()
        page.get_by_role("link", name="Diet").click()
        page.get_by_role("link", name="History").click()
        page.locator(".row", has_text="Consolidated").get_by_role("button", name="Undo").click()
        expect(page.locator("#toasts")).to_contain_text("Undone")
        assert len([text for text in texts(api) if "vegetarian" in text]) == 2

        page.go_back()
        page.locator(".row", has_text="Allergic to hazelnuts.").get_by_role("button", name="Forget").click()
        expect(page.locator("#toasts")).to_contain_text("Forgotten")
        assert api.ok("POST", "/facts", {"topic": "Food", "text": "allergic to hazelnuts"}) == {
            "outcome": "refused",
            "fact": None,
        }


def test_a_whole_review_without_a_mouse(server, page):
    with server.api(server.reviewer_token, "keys") as api:
        for secret in ("The wifi password is hunter2!x", "The bank PIN is 4821."):
            api.ok("POST", "/facts", {"topic": "Secrets", "text": secret})
        proposed(
            api,
            ["Has a cat.", "Has a cat called Mochi.", "Rent is 900 euros.", "Plays the cello."],
            ["Has a cat called Mochi.", "Rent is 950 euros."],
        )
        sign_in(page, server.url)
        page.goto(f"{server.url}/?owner=keys")
        page.keyboard.press("?")
        expect(page.get_by_role("dialog")).to_contain_text("Next item or hunk")
        page.keyboard.press("Escape")
        press(page, "r", until="Kept out")
        press(page, "a", until="Let in")
        press(page, "u", until="Undone")
        expect(page.locator(".current:not(.settled)")).to_contain_text("The bank PIN")
        page.keyboard.press("j")
        press(page, "o", until="4 facts to 2, 2 lost, 1 invented")

        expect(page.locator("#tally")).to_have_text("1 of 3 accepted")
        page.keyboard.press("v")
        expect(page.locator("html")).to_have_attribute("data-split", "")
        if "Rent" not in page.locator(".hunk.current").inner_text():
            page.keyboard.press("n")
        page.keyboard.press("e")
        page.keyboard.press("Control+a")
        page.keyboard.type("The rent is 900 euros.")
        expect(page.locator(".hunk.current .flag")).to_have_count(0)
        page.keyboard.press("Escape")
        expect(page.locator("#tally")).to_have_text("2 of 3 accepted")
        press(page, "s", until="Applied 2 of 3")
        assert texts(api) == ["Has a cat called Mochi.", "Plays the cello.", "The rent is 900 euros."]
        press(page, "i", until="Everything")
        expect(page).to_have_title(re.compile(r"\(\d+\) Inbox"))
        page.keyboard.press("/")
        expect(page.get_by_label("Search the inbox")).to_be_focused()


def test_a_stale_page_says_who_changed_what_and_keeps_the_other_choices(server, page):
    with server.api(server.reviewer_token, "stale") as api:
        proposed(api, ["Plays the cello.", "Owns a canoe.", "Likes tea."], [])
        sign_in(page, server.url)
        page.goto(f"{server.url}/?owner=stale")
        page.get_by_role("link", name="Review").click()
        for text in ("cello", "canoe"):
            page.locator(".hunk", has_text=text).get_by_label("Accept").check()
        api.ok("PATCH", f"/facts/{api.items('/facts')[0]['id']}", {"version": 1, "text": "Plays the oboe."})
        page.get_by_role("button", name="Apply").click()
        expect(page.locator(".hunk.stale")).to_contain_text(
            re.compile(r"reviewer \(token\): edited.*Plays the oboe", re.S), use_inner_text=True
        )
        expect(page.locator(".hunk", has_text="canoe").get_by_label("Accept")).to_be_checked()
        page.locator(".hunk.stale").hover()
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("#toasts")).to_contain_text("Applied 1 of 3")
        assert texts(api) == ["Plays the oboe.", "Likes tea."]


def test_a_failed_request_or_an_expired_sign_in_keeps_what_was_typed(server, page):
    with server.api(server.reviewer_token, "typing") as api:
        api.ok("POST", "/facts", {"topic": "Notes", "text": "Likes tea."})
        sign_in(page, server.url)
        page.goto(f"{server.url}/owners/?q=typing")
        page.get_by_role("link", name="typing").click()
        page.get_by_role("link", name="Notes").click()
        field, add = page.get_by_label("New fact"), page.get_by_role("button", name="Add")
        field.fill("Has a cat.")
        page.route("**/facts/", lambda route: route.abort(), times=1)
        add.click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.context.clear_cookies(name="memoryhub_session")
        add.click()
        expect(page.get_by_role("alert")).to_contain_text("signed out")
        expect(field).to_have_value("Has a cat.")
        sign_in(page.context.new_page(), server.url)
        add.click()
        expect(page.locator("#toasts")).to_contain_text("Saved")
        assert texts(api) == ["Likes tea.", "Has a cat."]
    page.errors.clear()  # The browser logs the two failed requests.


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 390)])
def test_every_page_that_links_lead_to_passes_axe_and_fits_the_screen(server, page, theme, width):
    owner = f"axe-{theme}"
    with server.api(server.reviewer_token, owner) as api:
        long = "Donaudampfschiff" * 30
        proposed(
            api,
            ["Rent is 900 euros.", "Plays the cello.", long, "يسكن في عمان."],
            ["Rent is 950 euros.", long],
        )
        api.ok(
            "POST", "/messages", {"session": "s", "messages": [{"role": "user", "text": "I own a canoe."}]}
        )
        api.ok(
            "POST",
            "/approvals",
            {"action": "send_mail", "arguments": {"to": long}, "session": "s", "call_id": "1"},
        )
        api.ok("POST", "/rules", {"action": "read_*", "effect": "allow"})
        canoe = api.ok("POST", "/facts", {"topic": "Notes", "text": "Owns a canoe.", "session": "s"})["fact"]
        api.ok("POST", f"/facts/{canoe['id']}/forget")
        api.ok("POST", "/facts", {"topic": "Notes", "text": "The password is hunter2!x"})
        api.finished(api.ok("POST", "/consolidations"))
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=theme)
    page.goto(server.url)
    axe, faults, seen = Axe(), [], set()

    def check():
        for violation in axe.run(page).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                faults.append((page.url, violation["id"], violation["nodes"][0]["html"][:200]))
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((page.url, "wider than the screen"))

    check()
    sign_in(page, server.url)
    waiting = [f"/?owner={owner}"]
    while waiting:
        path = waiting.pop(0)
        # One page of each kind: ids and queries aside.
        kind = re.sub(r"[0-9a-v]{18}|\?.*|#.*", "", path)
        if kind in seen or kind.startswith("/api/") or "format=" in path:
            continue
        seen.add(kind)
        assert page.goto(server.url + path).ok, path
        check()
        waiting += page.eval_on_selector_all(
            "a[href^='/']", "links => links.map(link => link.getAttribute('href'))"
        )
        if kind.endswith("/history"):
            waiting.append(path.replace("/history", "/compare"))
    assert faults == []
    assert len(seen) > 25
