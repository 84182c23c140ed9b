import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.live import Installation, eventually, sign_in


@pytest.fixture(scope="module")
def demo(tmp_path_factory, models):
    with Installation(tmp_path_factory.mktemp("demo")) as installation:
        installation.admin()
        installation.serve("--demo")
        with installation.api(installation.token(), "demo-maya") as api:
            eventually(lambda: api.items("/recalls", session="school-pickup"), 180)
            yield installation, api


def test_from_the_samples_wrong_answer_the_fact_is_corrected_in_two_clicks(demo, page):
    installation, api = demo
    sign_in(page, installation.url)
    page.get_by_role("link", name="See why an agent gave a wrong answer").click()
    fact = page.locator("#m2 .told .row", has_text="ends at 3:45 pm")
    assert Axe().run(page).violations_count == 0

    fact.get_by_role("button", name="Correct").click()
    page.get_by_role("textbox", name="Fact").fill("Theo's school day ends at 3:15 pm.")
    page.get_by_role("button", name="Save").click()
    expect(fact).to_contain_text("now reads Theo's school day ends at 3:15 pm.")
    assert "3:15" in api.ok("POST", "/context", {"query": "When does school end?", "session": "next"})["text"]

    eventually(lambda: api.items("/recalls", session="next"))
    fact.get_by_role("link", name="Details").click()
    expect(page.locator("#reached .row", has_text="school-pickup")).to_contain_text("got an earlier wording")
    expect(page.locator("#reached .row", has_text="next")).not_to_contain_text("earlier")


def test_an_end_user_corrects_and_forgets_on_a_phone(demo, page):
    _, api = demo
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(api.ok("POST", "/end-user-links", {"user": "Maya"})["url"])
    page.get_by_role("button", name="Show what is remembered").click()
    note = page.locator(".row", has_text="Maya swims")
    note.get_by_text("Correct", exact=True).click()
    note.get_by_role("textbox").fill("Maya swims on Sundays.")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert Axe().run(page).violations_count == 0
    note.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved.")

    note.get_by_text("Forget", exact=True).click()
    note.get_by_role("button", name="Yes, forget it").click()
    expect(note).to_have_count(0)
    [forgetting, *_] = sorted(api.items("/changes"), key=lambda change: -change["number"])
    assert (forgetting["kind"], forgetting["actor"]) == ("forget", "person:Maya (end user)")
