"""Removing a person removes what they made, and no stale form or link changes a role unseen."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client

from memoryhub.exchange import samples
from memoryhub.owners.models import Invitation, Member, Owner, Role, Token
from tests.conftest import signed_in
from tests.live import PASSWORD
from tests.support import form_on, run_jobs, scope_of, toast, write


@pytest.fixture
def members(alice):
    return f"/owners/{alice.owner.id}/settings/members"


@pytest.fixture
def manager(alice):
    return signed_in("manager", alice, Role.ADMIN)


def make_token(client, name, owner="alice"):
    page = client.post("/connect/", {"name": name, "role": "reviewer", "owner": owner})
    return Client(headers={"Authorization": f"Bearer {page.context['secret']}"})


def make_link(client, members, role="admin"):
    return client.post(members, {"do": "invite", "role": role}).context["link"]


def reads(*agents):
    return [agent.get("/api/v1/topics").status_code for agent in agents]


@pytest.mark.parametrize("change", [{"do": "remove"}, {"role": "viewer"}])
def test_an_admin_who_is_removed_or_demoted_keeps_no_link_and_no_unnoticed_token(
    admin, manager, bob, members, change
):
    Member.objects.create(owner=bob.owner, user=manager.user, role=Role.ADMIN)
    link = make_link(manager, members)
    laptop, server, elsewhere = (
        make_token(manager, *each) for each in (("laptop",), ("server",), ("elsewhere", "bob"))
    )
    asked = form_on(admin.get(members), "manager").send(admin, **change)
    assert "laptop" in asked.text and "elsewhere" not in asked.text and reads(laptop) == [200]
    page = form_on(asked, "confirmed").send(
        admin, keep=Token.objects.get(name="server").id, follow=True, **change
    )
    assert "Withdrew 1 link that they made. Revoked 1 token that they made. Kept 1 token" in toast(page)
    assert reads(laptop, server, elsewhere) == [401, 200, 200]
    assert manager.post(link).status_code == 404
    assert Token.objects.get(name="server").created_by == "person:admin"


@pytest.mark.parametrize("change", ["disable", "demote"])
def test_an_installation_admin_loses_links_and_tokens_with_their_rights(admin, members, viewer, change):
    other = signed_in("other")
    viewer.user.set_password(PASSWORD)
    viewer.user.save()
    links = [make_link(other, members), other.post("/people", {"do": "password viewer"}).context["link"]]
    laptop = make_token(other, "laptop")
    everywhere = other.post("/connect/", {"name": "everywhere", "role": "agent", "every_owner": "on"})
    asked = admin.get("/people/confirm", {"change": change, "name": "other"})
    assert "laptop" in asked.text and "everywhere" in asked.text and everywhere.status_code == 200
    form_on(asked, "do").send(admin, do=f"{change} other")
    assert [Client().get(link).status_code for link in links] == [404, 404]
    assert reads(laptop) == [401] and not Token.objects.filter(revoked_at=None).exists()


def test_what_outlived_an_earlier_removal_is_refused_or_pointed_out(admin, manager, members):
    link = make_link(manager, members)
    make_token(manager, "laptop")
    assert "no longer its admin" not in admin.get("/connect/").text
    Member.objects.filter(user=manager.user).delete()
    assert manager.post(link).status_code == 404
    assert "no longer its admin" in admin.get("/connect/").text


def test_the_upgrade_finds_the_makers_of_existing_tokens(admin, manager):
    for client in (manager, admin):
        make_token(client, "laptop")
    Token.objects.update(created_by="")
    import_module("memoryhub.owners.migrations.0003_token_makers").fill_in(apps, None)
    assert [token.created_by for token in Token.objects.order_by("id")] == ["person:manager", "person:admin"]


def test_an_invitation_raises_a_role_and_never_lowers_one(manager, viewer, members):
    link = make_link(manager, members, "reviewer")
    assert "still unused" in toast(manager.post(link, follow=True)) and Invitation.objects.count() == 1
    assert "joined, as reviewer" in toast(viewer.post(link, follow=True))
    assert dict(Member.objects.values_list("user__username", "role")) == {
        "manager": "admin",
        "viewer": "reviewer",
    }


def test_enabling_a_person_revives_no_session(admin, viewer, reviewer):
    for change in ("disable", "enable"):
        admin.post("/people", {"do": f"{change} viewer"})
    assert [client.get("/").status_code for client in (viewer, reviewer, admin)] == [302, 200, 200]


def test_a_stale_members_page_neither_restores_a_member_nor_undoes_a_change(admin, manager, viewer, members):
    stale = form_on(manager.get(members), "viewer", "version")
    form_on(admin.get(members), "viewer", "version").send(admin, role="reviewer")
    assert "has been made reviewer" in stale.send(manager, role="viewer").text
    assert "a member already" in manager.post(members, {"username": "viewer", "role": "admin"}).text
    admin.post(members, {"do": "remove", "username": "viewer"})
    assert "no longer a member" in stale.send(manager, role="viewer").text
    assert not Member.objects.filter(user=viewer.user).exists()


def test_making_an_admin_is_confirmed_on_a_page_of_its_own(admin, viewer):
    listing = admin.get("/people").text
    assert "promote viewer" not in listing and "change=promote&amp;name=viewer" in listing
    asked = admin.get("/people/confirm", {"change": "promote", "name": "viewer"})
    assert "every owner" in asked.text and not User.objects.get(username="viewer").is_superuser
    page = form_on(asked, "promote viewer").send(admin, do="promote viewer", follow=True)
    assert toast(page) == "viewer is now an admin of the whole installation."


def test_removing_the_samples_first_shows_what_people_added(admin, models):
    samples.load()
    run_jobs()
    untouched = admin.get("/samples/remove")
    assert "added since" not in untouched.text
    write(scope_of("demo-maya"), "Keeps bees.")
    asked = form_on(untouched, "version").send(admin)
    assert "Keeps bees." in asked.text and Owner.objects.exists()
    form_on(asked, "version").send(admin)
    assert not Owner.objects.exists()


def test_an_admin_makes_a_link_that_sets_a_password_once(admin):
    old_session = Client()
    old_session.force_login(User.objects.create_user("ann", password=PASSWORD))
    replaced, link = (admin.post("/people", {"do": "password ann"}).context["link"] for _ in range(2))
    ann = Client()
    assert "too common" in ann.post(link, {"password": "password"}).text
    assert "Your password is changed" in toast(ann.post(link, {"password": "a new horse"}, follow=True))
    assert User.objects.get(username="ann").check_password("a new horse")
    assert [Client().get(each).status_code for each in (replaced, link)] == [404, 404]
    assert old_session.get("/").status_code == 302


def test_a_changed_password_gets_a_message_and_an_activity_entry_and_ends_a_link(admin):
    ann = Client()
    ann.force_login(User.objects.create_user("ann", password=PASSWORD))
    link = admin.post("/people", {"do": "password ann"}).context["link"]
    typed = {"old_password": PASSWORD, "new_password1": "a new horse", "new_password2": "a new horse"}
    assert "Your password is changed" in toast(ann.post("/accounts/password/", typed, follow=True))
    assert admin.get("/activity").context["page"].items[0].event.kind == "person.password"
    assert Client().get(link).status_code == 404


def test_stray_spaces_in_a_typed_key_make_no_second_owner(admin, alice):
    make_token(admin, "laptop", "alice ")
    assert toast(admin.post("/owners/", {"key": " alice"}, follow=True)) == "This owner exists already."
    assert (Token.objects.get().owner_key, Owner.objects.count()) == ("alice", 1)


def test_a_token_is_connected_only_once_a_call_has_succeeded(admin, alice):
    agent = make_token(admin, "laptop")
    url = f"/connect/{Token.objects.get().id}"
    assert agent.get("/api/v1/topics?owner=bob").status_code == 403
    assert "refused (403)" in admin.get(url).text and "Connected" not in admin.get(url).text
    assert reads(agent) == [200] and "Connected" in admin.get(url).text


def test_a_stale_policy_form_is_refused(alice, admin, reviewer):
    url = f"/owners/{alice.owner.id}/settings/"
    stale = form_on(reviewer.get(url), "consolidate_after_facts")
    form_on(admin.get(url), "consolidate_after_facts").send(admin, consolidate_after_facts=7)
    assert stale.send(reviewer, consolidate_after_hours=1).status_code == 409
    assert Owner.objects.get().consolidate_after_facts == 7
