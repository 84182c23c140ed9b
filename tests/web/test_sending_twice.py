"""A second submit of a form does nothing more, and is answered as the first was."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.test import Client

from memoryhub.owners.models import Submission, Token
from memoryhub.web import submissions
from tests import world
from tests.live import PASSWORD, post_form
from tests.scripted_model import capable
from tests.support import form_on, recalled
from tests.sweep import database, rolled_back, send
from tests.web.test_guards import CASES, clients  # noqa: F401
from tests.web.test_templates import TEMPLATES


def test_every_form_has_an_id():
    for name, text in TEMPLATES.items():
        for form in re.findall(r'<form\b[^>]*method="post".*?</form>', text, re.S):
            assert "{% posting %}" in form, name


def test_a_repeat_of_any_valid_request_changes_nothing_and_gets_the_first_answer(alice, clients, hosted):  # noqa: F811
    ids = world.populate(alice)
    hosted(capable)
    for case in (case for case in CASES if case.method == "POST"):
        with rolled_back():
            alice.owner.refresh_from_db()
            known = ids | ((case.given and case.given(alice, ids)) or {})
            form = replace(case, body=(case.body or {}) | {"form_id": "one"})
            first = send(clients[case.access.allowed], form, known)
            after_first = database()
            second = send(clients[case.access.allowed], form, known)
            assert first.status_code == second.status_code == case.status, case
            assert (second.get("Location"), second.content) == (first.get("Location"), first.content), case
            assert database() == after_first, case


@pytest.mark.parametrize("first_answer_arrives", [True, False])
def test_joining_twice_ends_signed_in(alice, first_answer_arrives):
    link = f"/accounts/join/{world.invitation(alice, {})['secret']}"
    person = Client(enforce_csrf_checks=True)
    form, cookies = form_on(person.get(link), "username"), deepcopy(person.cookies)
    form.send(person, username="ann", password=PASSWORD)
    if not first_answer_arrives:
        person.cookies = cookies
    page = form.send(person, username="ann", password=PASSWORD, follow=True)
    assert (page.redirect_chain, page.context["user"].username) == ([("/", 302)], "ann")


def test_changing_a_password_twice_ends_signed_in(db):
    person = Client(enforce_csrf_checks=True)
    person.force_login(User.objects.create_user("ann", password=PASSWORD))
    form, cookies = form_on(person.get("/accounts/password/"), "old_password"), deepcopy(person.cookies)
    typed = {"old_password": PASSWORD, "new_password1": "a new horse", "new_password2": "a new horse"}
    form.send(person, **typed)
    person.cookies = cookies
    assert "Your password is changed" in form.send(person, follow=True, **typed).text


def test_the_stored_answer_hides_its_secret_and_goes_to_no_other_browser(admin, monkeypatch):
    form = form_on(admin.get("/connect/"), "owner")
    typed = {"name": "laptop", "role": "agent", "owner": "ann"}
    secret = form.send(admin, **typed).context["secret"]
    assert secret in form.send(admin, **typed).text
    assert secret.encode() not in bytes(Submission.objects.get().answer)
    assert form.send(Client(), **typed).status_code == 409
    monkeypatch.setattr(submissions, "ANSWERED", timedelta(seconds=-1))
    assert "sent already" in form.send(admin, **typed).text
    assert Token.objects.count() == 1


def test_a_form_is_sent_again_after_a_refusal_or_with_other_values(alice, reviewer):
    form = form_on(reviewer.get(f"/owners/{alice.owner.id}/"), "text")
    assert [form.send(reviewer, topic="Notes", text=" ").status_code for _ in range(2)] == [422, 422]
    assert not Submission.objects.exists()
    for text in ("Likes tea.", "Has a cat."):
        form.send(reviewer, topic="Notes", text=text)
    assert recalled(alice) == ["Likes tea.", "Has a cat."]


def test_a_form_whose_first_request_died_is_not_acted_on_again(admin, monkeypatch):
    form = form_on(admin.get("/connect/"), "owner")
    typed = {"name": "laptop", "role": "agent", "owner": "ann"}
    form.send(admin, **typed)
    Submission.objects.update(answer=None)
    monkeypatch.setattr(submissions, "PATIENCE", timedelta(0))
    assert "no answer yet" in form.send(admin, **typed).text and Token.objects.count() == 1


def test_repeats_that_overlap_all_get_the_one_answer(server):
    with httpx.Client(base_url=server.url, timeout=60) as web:
        post_form(web, f"{server.url}/accounts/login/", login="admin", password=PASSWORD)
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', web.get("/connect/").text))
        fields = hidden | {"name": "overlapping", "role": "agent", "owner": "overlap"}
        with ThreadPoolExecutor(6) as pool:
            pages = list(pool.map(lambda _: web.post("/connect/", data=fields).text, range(6)))
        assert len({re.search(r"mh_[\w-]{40,}", page)[0] for page in pages}) == 1
        assert web.get("/connect/").text.count("overlapping") == 1
