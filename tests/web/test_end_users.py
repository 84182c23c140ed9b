import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from memoryhub.approvals import rules
from memoryhub.memory import facts
from memoryhub.memory.models import Change, Fact
from memoryhub.owners import people, tokens
from memoryhub.owners.models import EndUserLink, Role
from tests.live import PASSWORD
from tests.support import PageClient, form_on, fresh, recalled, remember, scope_of, write
from tests.sweep import text_of
from tests.world import visitor

JARGON = re.compile(
    r"\b(owner|tombstone|held|superseded|disputed|verified|session|topic|fact|inbox)s?\b", re.I
)


def link(api, **body):
    return urlsplit(api.post("/end-user-links", {"user": "Alice"} | body)["url"]).path


def own_page(client, scope):
    return client.get(f"/me/{scope.owner.id}/")


def test_a_link_works_once_and_fetching_it_does_not_use_it(alice, api):
    write(alice, "Plays the cello.")
    path, browser, other = link(api), PageClient(), PageClient()
    assert "cello" not in other.get(path).text
    assert "Plays the cello." in form_on(browser.get(path)).send(browser, follow=True).text
    assert [other.get(path).status_code, other.post(path).status_code] == [404, 404]
    other.cookies["memoryhub_visit"] = path.rpartition("/")[2]
    assert own_page(other, alice).status_code == 401


@pytest.mark.parametrize("end", ["time", "revoking"])
def test_links_and_visits_end(alice, api, end):
    unused, browser = link(api), PageClient()
    browser.post(link(api))
    assert own_page(browser, alice).status_code == 200
    if end == "time":
        EndUserLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    else:
        tokens.revoke(api.token, actor=alice.actor)
    assert [own_page(browser, alice).status_code, PageClient().post(unused).status_code] == [401, 404]


def test_closing_the_page_ends_the_visit_on_the_server(alice):
    browser = visitor(alice)
    secret = browser.cookies["memoryhub_visit"].value
    form_on(own_page(browser, alice), "close").send(browser, do="close")
    browser.cookies["memoryhub_visit"] = secret
    assert own_page(browser, alice).status_code == 401


@pytest.mark.parametrize("body", [{"user": " "}, {"expires_in": 0}, {"expires_in": 3601}])
def test_a_link_needs_a_name_and_a_short_life(api, body):
    assert api.call("POST", "/end-user-links", {"user": "Alice"} | body).status_code == 422


def test_an_end_users_say_weighs_as_much_as_a_reviewers(alice, agent):
    fact = write(alice, "Plays the viola.").fact
    facts.edit(alice, fact.id, version=1, verified=True)
    rules.create(alice, action="fact.*", effect="deny")
    browser = visitor(alice)
    form_on(own_page(browser, alice), "correct").send(browser, do="correct", text="Plays the cello.")
    assert recalled(alice) == ["Plays the cello."]
    page = form_on(own_page(browser, alice), "forget").send(browser, do="forget", follow=True)
    assert (fresh(fact).status, fresh(fact).tombstone) == ("forgotten", "confirmed")
    assert "Forgotten." in page.text and "cello" not in page.text
    actors = alice.rows(Change).order_by("-number").values_list("actor", flat=True)
    assert list(actors[:2]) == ["person:Alice (end user)"] * 2


def test_a_form_that_does_nothing_says_why_in_plain_words_and_keeps_what_was_typed(alice):
    gone, _, fact = remember(alice, "Owes money to Sam.", "Likes tea.", "Plays the viola.")
    facts.forget(alice, gone.id)
    browser = visitor(alice)
    pages = [own_page(browser, alice)]
    form = form_on(pages[0], "correct")
    for text, status in (("Owes money to Sam.", 409), ("Likes tea.", 409), (" ", 422), ("x" * 100_000, 413)):
        pages.append(form.send(browser, do="correct", text=text))
        assert pages[-1].status_code == status and text in pages[-1].text
    facts.edit(alice, fact.id, version=1, text="Plays the harp.")
    pages.append(form.send(browser, do="correct", text="Plays the cello."))
    assert pages[-1].status_code == 409 and "You typed" in pages[-1].text
    assert recalled(alice) == ["Likes tea.", "Plays the harp."]
    assert [JARGON.findall(strip_tags(page.text)) for page in pages] == [[]] * len(pages)


def test_a_correction_with_a_secret_waits_and_the_page_says_so(alice):
    write(alice, "Has wifi at home.")
    browser = visitor(alice)
    form = form_on(own_page(browser, alice), "correct")
    page = form.send(browser, do="correct", text="The wifi password is hunter2!x", follow=True)
    assert "has to check your wording" in page.text and "1 more note is stored" in page.text
    assert recalled(alice) == ["Has wifi at home."]


def test_what_is_held_or_forgotten_is_out_of_an_end_users_reach(alice, bob):
    gone, _ = remember(alice, "Owes money to Sam.", "Likes tea.")
    facts.forget(alice, gone.id)
    held = write(alice, "The wifi password is hunter2!x").fact
    browser = visitor(alice)
    for text in (own_page(browser, alice).text, text_of(browser.get(f"/me/{alice.owner.id}/download"))):
        assert "Likes tea." in text and "Sam" not in text and "hunter2" not in text
    for fact in (fresh(gone), held, write(bob, "Keeps bees.").fact):
        sent = {"do": "correct", "fact": fact.id, "version": fact.version, "text": "Changed."}
        assert browser.post(f"/me/{alice.owner.id}/", sent).status_code == 404
    assert not Fact.objects.filter(text="Changed.").exists()


def test_someone_who_is_invited_as_an_end_user_lands_on_their_page(alice):
    write(alice, "Plays the cello.")
    secret, browser = people.invite(scope_of("alice", Role.ADMIN), role="end_user"), PageClient()
    page = browser.post(f"/accounts/join/{secret}", {"username": "ali", "password": PASSWORD}, follow=True)
    assert "What is remembered about me" in page.text and "Plays the cello." in page.text
