"""A key or a click acts on what was on screen, whatever arrives or is decided meanwhile."""

import pytest
from playwright.sync_api import expect

from memoryhub.approvals import deciding, requests
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Approval
from memoryhub.consolidation import proposing
from memoryhub.jobs import runner
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import facts
from memoryhub.owners.models import Role
from tests.conftest import signed_in
from tests.harness.scripts import by_input, call, calls, start_task, wait_for
from tests.support import fresh, recalled, remember, run_jobs, write

expect.set_options(timeout=20_000)


def held(scope, *texts):
    found = remember(scope, *texts)
    facts.edit_all(scope, found, {"status": "held"})
    return found


def ask(scope, command, session="s"):
    return requests.request(scope, Call("Bash", {"command": command}, session))


def statuses(*rows):
    return [getattr(fresh(row), "status", None) or fresh(row).decision for row in rows]


def row(page, text):
    return page.locator("[data-item]", has_text=text)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def places(page):
    boxes = "all => all.map(each => each.getBoundingClientRect()).map(box => [box.x, box.y, box.width])"
    return page.eval_on_selector_all("[data-item], [data-item] .button", boxes)


def test_an_arrival_is_announced_and_takes_neither_the_cursor_nor_a_place(alice, agent, reviewer, visit):
    three = held(alice, "Likes tea.", "Has a cat.", "Owns a canoe.")
    page = visit(reviewer, "/")
    before, arrival = places(page), ask(agent, "rm -rf build")
    page.keyboard.press("a")
    expect(page.locator("#show-waiting")).to_contain_text("Show 1 new or changed item")
    page.keyboard.press("a")
    expect(row(page, "cat").locator(".outcome")).to_have_text("Let in.")
    assert statuses(*three, arrival) == ["active", "active", "held", "pending"]
    assert places(page) == before

    page.keyboard.press("g")
    expect(page.locator("[data-item]").first).to_contain_text("rm -rf build")
    expect(page.locator(".current")).to_contain_text("canoe")
    page.keyboard.press("a")
    expect(row(page, "canoe").locator(".outcome")).to_have_text("Let in.")
    page.keyboard.press("a")
    expect(page.locator(".toast.warn")).to_contain_text("no longer waits")
    assert statuses(arrival) == ["pending"]


def test_a_colleagues_decision_moves_neither_the_cursor_nor_a_button(alice, reviewer, visit):
    tea, cat, canoe, bike = held(alice, "Likes tea.", "Has a cat.", "Owns a canoe.", "Rides a bike.")
    page = visit(reviewer, "/")
    page.keyboard.press("j")
    keep_out = centre(row(page, "bike").get_by_role("button", name="Keep out"))
    page.mouse.move(*keep_out)
    facts.edit(alice, tea.id, version=None, status="active")
    expect(row(page, "tea").locator(".outcome")).to_have_text("Let in, by reviewer.")
    page.keyboard.press("a")
    expect(page.locator(".current")).to_contain_text("canoe")

    facts.edit(alice, canoe.id, version=None, text="Owns a yacht.")
    expect(row(page, "canoe").locator(".outcome")).to_have_text("Changed since it was shown.")
    page.keyboard.press("a")
    expect(page.locator(".toast.warn")).to_contain_text("did nothing")
    page.mouse.click(*keep_out)
    expect(row(page, "bike").locator(".outcome")).to_have_text("Kept out.")
    assert statuses(tea, cat, canoe, bike) == ["active", "active", "held", "forgotten"]


def test_the_cursor_is_on_its_item_again_after_going_back(alice, agent, reviewer, visit):
    held(alice, "Likes tea.", "Has a cat.")
    page = visit(reviewer, "/")
    page.keyboard.type("jo")
    page.wait_for_url("**/facts/*")
    ask(agent, "rm -rf build")
    page.go_back()
    expect(page.locator("[data-item]").first).to_contain_text("rm -rf build")
    expect(page.locator(".current")).to_contain_text("Has a cat.")


def test_a_decision_that_is_refused_says_so_in_its_row(alice, agent, reviewer, visit):
    request = ask(agent, "ls")
    page = visit(reviewer, "/")
    page.route("**/updates*", lambda route: route.fulfill(status=204))
    deciding.decide(alice, request.id, decision="deny")
    page.keyboard.press("a")
    expect(row(page, "ls").locator(".outcome")).to_contain_text("Denied by reviewer.")
    page.errors.clear()  # The browser logs the refusal.


def test_quick_keys_each_decide_the_next_item_and_undo_takes_back_the_last(alice, reviewer, visit):
    four = held(alice, "Likes tea.", "Has a cat.", "Owns a canoe.", "Rides a bike.")
    page = visit(reviewer, "/")
    page.keyboard.type("arau")
    expect(page.locator("#toasts")).to_contain_text("Undone.")
    expect(page.locator(".current:not(.settled)")).to_contain_text("canoe")
    assert statuses(*four) == ["active", "forgotten", "held", "held"]


def test_no_key_acts_out_of_sight_or_in_the_middle_of_a_word(alice, reviewer, visit):
    first, *_ = held(alice, *(f"Has locker {number}." for number in range(20)))
    page = visit(reviewer, "/")
    page.evaluate("scrollTo(0, 2000)")
    page.keyboard.press("a")
    expect(page.locator(".toast.warn")).to_contain_text("out of sight")
    expect(page.locator(".current")).to_be_in_viewport()
    page.keyboard.type("banana")
    expect(page.locator(".toast.warn")).to_contain_text("looked like typing")
    assert page.locator(".settled").count() == 0 and statuses(first) == ["held"]


@pytest.mark.parametrize("where", ["inbox", "its page"])
def test_a_second_click_or_key_does_not_allow_the_next_call(alice, agent, reviewer, visit, where):
    first, second = ask(agent, "ls"), ask(agent, "rm -rf build")
    page = visit(reviewer, "/" if where == "inbox" else f"/owners/{alice.owner.id}/rules/calls/{first.id}")
    allow = centre(page.get_by_role("button", name="Allow"))
    page.mouse.click(*allow)
    expect(page.locator("#main")).to_contain_text("rm -rf" if where == "inbox" else "Next waiting request")
    page.mouse.click(*allow)
    page.keyboard.press("a")
    assert page.locator(".sending").count() == 0 and statuses(first, second) == ["allow", "pending"]


def test_a_second_click_or_key_does_not_act_on_what_has_taken_the_place(alice, reviewer, visit):
    tea, cat = remember(alice, "Likes tea.", "Has a cat.")
    page = visit(reviewer, f"/owners/{alice.owner.id}/topics/{tea.topic_id}")
    # The guard lasts for a moment only, so the page's clock stands still.
    page.clock.set_fixed_time(page.evaluate("new Date().toISOString()"))
    forget = centre(row(page, "tea").get_by_role("button", name="Forget"))
    page.mouse.click(*forget)
    expect(row(page, "tea")).to_have_count(0)
    page.mouse.click(*forget)
    expect(page.locator(".toast.warn")).to_contain_text("That click did nothing")
    assert statuses(tea, cat) == ["forgotten", "active"]

    topics = [write(alice, "Rides a bike.", title).fact.topic_id for title in ("One", "Two")]
    one, two = (proposing.from_outside(alice, topic_id=key, version=1, facts=[]) for key in topics)
    visit(reviewer, f"/owners/{alice.owner.id}/proposals/{one.id}")
    page.keyboard.press("s")
    page.wait_for_url(f"**/{two.id}")
    page.keyboard.press("s")
    expect(page.locator(".toast.warn")).to_contain_text("did nothing")
    assert statuses(one, two) == ["rejected", "open"]


def test_nothing_moves_on_hover_or_mouse_down(alice, agent, reviewer, visit):
    ask(agent, "ls")
    held(alice, "Rides a bike.")
    fact, *_ = remember(alice, "Likes tea.", "Owns a canoe.", topic="Home")
    proposal = proposing.from_outside(alice, topic_id=fact.topic_id, version=1, facts=["Likes coffee."])
    for path in ("/", f"/owners/{alice.owner.id}/proposals/{proposal.id}"):
        page = visit(reviewer, path)
        before = places(page)
        for item in page.locator("[data-item]").all():
            page.mouse.move(*centre(item.locator(".button").first))
            page.mouse.down()
            assert "current" in item.get_attribute("class") and places(page) == before
            page.mouse.move(0, 0)
            page.mouse.up()


def test_accepting_part_then_rejecting_the_rest_is_undone_one_step_only(alice, reviewer, visit):
    fact, *_ = remember(alice, "Has a cat.", "Has a cat called Mochi.", "Allergic to nuts.")
    proposing.from_outside(alice, topic_id=fact.topic_id, version=1, facts=["Has a cat called Mochi."])
    page = visit(reviewer, "/")
    page.keyboard.press("a")
    expect(page.locator("#toasts")).to_contain_text("Applied 1 of 2 hunks. Still to decide: 1.")
    expect(page.locator(".current:not(.settled)")).to_contain_text("· 1 hunk")
    page.keyboard.press("r")
    expect(page.locator("#toasts")).to_contain_text("Rejected the remaining 1 hunk.")
    page.keyboard.press("u")
    expect(page.locator(".current:not(.settled)")).to_contain_text("Allergic to nuts.")
    page.keyboard.press("u")
    expect(page.locator(".toast.warn")).to_contain_text("nothing to undo")
    assert recalled(alice) == ["Has a cat called Mochi.", "Allergic to nuts."]


def test_typing_goes_on_through_a_poll_and_drafts_outlast_decisions(alice, reviewer, bench, visit):
    bench.script = by_input(
        {
            "Go.": [
                calls(start_task("Help."), ("ask_user", {"questions": [{"question": "Which?"}]}), wait_for(1))
            ],
            "Help.": [call("file_access_write", file_name="notes.md", content="Hi"), "Done."],
        }
    )
    run = bench.api.post("/runs", {"input": "Go.", "mode": "execute"})
    # The sub-agent's job is left for later.
    runner.run(Job.objects.get(name="harness.advance").id)
    page = visit(reviewer, f"/owners/{alice.owner.id}/runs/{run['id']}")
    page.get_by_label("Follow-up").fill("Half a thought")
    answer = page.get_by_label("Your answer: Which?")
    answer.press_sequentially("The ba")
    place = answer.bounding_box()
    run_jobs()
    expect(page.locator("#asks")).to_contain_text("notes.md")
    page.keyboard.type("nana")
    expect(answer).to_have_value("The banana")
    assert answer.bounding_box() == place and len(bench.pending()) == 2

    page.get_by_role("button", name="Allow").click()
    expect(page.locator("#toasts")).to_contain_text("Allowed.")
    page.get_by_role("button", name="Switch to plan").click()
    expect(page.locator("#run-side")).to_contain_text("Plan mode")
    expect(answer).to_have_value("The banana")
    expect(page.get_by_label("Follow-up")).to_have_value("Half a thought")

    page.get_by_label("Follow-up").press("Control+Enter")
    expect(page.locator("#progress")).to_contain_text("Half a thought")
    page.keyboard.type("na")
    expect(page.get_by_label("Follow-up")).to_have_value("na")
    assert Approval.objects.get(action="ask_user").decision == "pending"


def test_saving_one_editor_leaves_the_drafts_in_others(alice, reviewer, visit):
    tea, _ = remember(alice, "Likes tea.", "Has a cat.")
    page = visit(reviewer, f"/owners/{alice.owner.id}/topics/{tea.topic_id}")
    page.get_by_label("New fact").fill("Owns a")
    for word, text in (("tea", "Likes green tea."), ("cat", "Has two cats.")):
        row(page, word).get_by_role("button", name="Edit").click()
        row(page, word).get_by_label("Fact", exact=True).fill(text)
    row(page, "tea").get_by_role("button", name="Save").click()
    expect(row(page, "tea").locator("p.verbatim")).to_have_text("Likes green tea.")
    expect(page.get_by_label("Fact", exact=True)).to_have_value("Has two cats.")
    expect(page.get_by_label("New fact")).to_have_value("Owns a")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Fact", exact=True)).to_have_count(0)
    assert recalled(alice) == ["Likes green tea.", "Has two cats."]


def test_the_jobs_list_refreshes_around_the_row_under_the_pointer(alice, reviewer, visit):
    Job.objects.filter(pk=enqueue(alice, "memory.recheck").pk).update(status="failed", error="No luck.")
    page = visit(reviewer, "/jobs/")
    retry = page.get_by_role("button", name="Retry")
    place = centre(retry)
    page.mouse.move(*place)
    enqueue(alice, "consolidation.pass")
    expect(page.locator("#main")).to_contain_text("Consolidation")
    assert centre(retry) == pytest.approx(place, abs=1)


def test_a_new_invitation_link_comes_into_view_on_a_phone(alice, admin, visit, page):
    for number in range(12):
        signed_in(f"person{number}", alice, Role.VIEWER)
    page.set_viewport_size({"width": 390, "height": 700})
    visit(admin, f"/owners/{alice.owner.id}/settings/members")
    page.get_by_role("button", name="Make a link").click()
    expect(page.get_by_text("/accounts/join/")).to_be_in_viewport()
