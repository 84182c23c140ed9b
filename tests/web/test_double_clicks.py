"""A double click in Chromium on the form of every route that takes one."""

import httpx
from django.db import connection, transaction
from playwright.sync_api import expect

from memoryhub.owners.models import Submission
from tests import world
from tests.live import PASSWORD, eventually
from tests.scripted_model import capable
from tests.support import Forms
from tests.sweep import database, filled
from tests.web.test_guards import CASES, clients  # noqa: F401

# These are sent as someone types, or by a form that only another form's answer shows.
ON_NO_PAGE = (
    "/preview",
    "/accept/<change_id>/undo",
    "/import/<import_id>/owner",
    "/pairs/<pair_id>/reopen",
    "/samples/load",
    "/settings/defaults",
)

# Gives the form the values of a valid request, and returns its button.
FILL = """([action, body]) => {
  const target = (form) => new URL(form.getAttribute("action") ?? "", location).pathname;
  const forms = [...document.forms].filter((form) => form.method === "post" && target(form) === action);
  const form = forms.findLast((each) => Object.keys(body).every((name) => each.elements[name])) ?? forms[0];
  form.noValidate = true;
  form.closest("details")?.setAttribute("open", "");
  for (const [name, value] of Object.entries(body)) {
    for (const field of [...form.elements].filter((each) => each.name === name)) field.name = "";
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  return [...form.elements].find((each) => each.type === "submit" && each.checkVisibility());
}"""


def restore(tables):
    with transaction.atomic(), connection.cursor() as cursor:
        for table, rows in tables.items():
            name = connection.ops.quote_name(table)
            cursor.execute(f"DELETE FROM {name}")
            for row in rows:
                cursor.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(row))})", row)


def page_with_form(client, action, ids):
    routes = dict.fromkeys(
        case.route for case in CASES if case.method == "GET" and "export" not in case.route
    )
    paths = [filled(route, ids) for route in routes]
    # The form is most likely on the page whose path starts as its own does.
    for path in sorted(paths, key=lambda path: -len(path) if action.startswith(path) else 0):
        response = client.get(path)
        if response.status_code == 200 and any(form.action == action for form in Forms(response).found):
            return path
    raise AssertionError(f"No page has a form for {action}.")


def wait_for_the_answer(page):
    def is_answered():
        # Playwright handles the page's events only while it is called.
        page.wait_for_timeout(10)
        return Submission.objects.exclude(answer=None).exists()

    eventually(is_answered, 20)
    expect(page.locator(".sending")).to_have_count(0, timeout=20_000)


def test_a_double_click_sends_each_form_once(alice, clients, hosted, visit, page, tmp_path):  # noqa: F811
    ids = world.populate(alice)
    hosted(capable)
    start, upload = database(), tmp_path / "notes.txt"
    upload.write_text("Likes plums.")
    context = page.context
    context.on("dialog", lambda dialog: dialog.accept())
    cases = {case.route: case for case in reversed(CASES) if case.method == "POST"}
    for route, case in cases.items():
        if route.endswith(ON_NO_PAGE):
            continue
        alice.owner.refresh_from_db()
        known = ids | ((case.given and case.given(alice, ids)) or {})
        client, action = clients[case.access.allowed], filled(route, known)
        page = visit(client, page_with_form(client, action, known), context.new_page())
        body = {filled(name, known): filled(str(value), known) for name, value in (case.body or {}).items()}
        if case.upload:
            page.locator("[type=file]").set_input_files(upload)
        page.evaluate_handle(FILL, [action, body]).as_element().dblclick(delay=40)
        wait_for_the_answer(page)
        # The page may be navigating, which `expect` waits out.
        expect(page.locator(".toast.bad"), route).to_have_count(0)
        assert Submission.objects.count() == 1, route
        page.close()
        restore(start)


def test_a_double_click_without_scripts_joins_once_and_ends_signed_in(alice, browser, live_server):
    secret = world.invitation(alice, {})["secret"]
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{live_server.url}/accounts/join/{secret}")
        page.get_by_label("Username").fill("ann")
        page.get_by_label("Password").fill(PASSWORD)

        def lose_the_first_answer(route):
            """The browser drops the first request of a double click, which the server has carried out."""
            first = route.request
            httpx.post(first.url, content=first.post_data, headers=first.all_headers())
            route.continue_()

        page.route("**/join/*", lose_the_first_answer, times=1)
        page.get_by_role("button", name="Create account").click()
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
