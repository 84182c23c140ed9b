import pytest

from memoryhub.memory import facts
from memoryhub.owners import staff
from memoryhub.owners.models import Defaults, Instructions, Member, Role
from memoryhub.owners.scope import record
from tests.support import form_on, fresh, run_jobs, scope_of, write


def test_staff_reach_future_owners_until_they_are_taken_off_the_staff(admin, viewer):
    form = form_on(admin.get("/people"), "staff viewer")
    form.send(admin, do="staff viewer", staff="reviewer")
    later = scope_of("later")
    assert viewer.get(f"/owners/{later.owner.id}/settings/").status_code == 200
    assert "Erase this owner" not in viewer.get(f"/owners/{later.owner.id}/settings/").text
    assert form.send(admin, do="staff viewer", staff="viewer").status_code == 409
    form_on(admin.get("/people"), "staff viewer").send(admin, do="staff viewer", staff="")
    assert viewer.get(f"/owners/{later.owner.id}/").status_code == 404
    assert admin.post("/people", {"do": "staff viewer", "staff": "admin"}).status_code == 422


def test_the_higher_of_two_roles_counts_and_the_installations_events_stay_hidden(alice, bob, reviewer):
    staff.set_role(reviewer.user, Role.VIEWER, actor=alice.actor)
    Member.objects.create(owner=bob.owner, user=reviewer.user, role=Role.END_USER)
    record(alice.actor, "person.created", name="zebrafish")
    assert reviewer.get(f"/owners/{alice.owner.id}/settings/").status_code == 200
    assert reviewer.get(f"/owners/{bob.owner.id}/settings/").status_code == 403
    assert reviewer.get(f"/owners/{bob.owner.id}/").status_code == 200
    assert "zebrafish" not in reviewer.get("/activity").text


def test_owners_follow_the_defaults_unless_they_have_their_own(alice, bob, admin):
    def save(path, facts_due):
        form_on(admin.get(path), "consolidate_after_facts").send(admin, consolidate_after_facts=facts_due)

    def values():
        return [scope_of(key).owner.consolidate_after_facts for key in ("alice", "bob", "later")]

    settings = f"/owners/{alice.owner.id}/settings/"
    save(settings, 7)
    stale = form_on(admin.get("/defaults"), "instructions")
    save("/defaults", 7)
    save("/defaults", 50)
    assert values() == [7, 50, 50]
    assert stale.send(admin).status_code == 409
    assert "Use the installation’s defaults" in admin.get(settings).text
    admin.post(settings + "defaults")
    save("/defaults", 60)
    assert values() == [60, 60, 60]


def test_added_instructions_reach_extraction_without_what_was_forgotten(alice, bob, admin, agent_api, hosted):
    model = hosted(lambda request: {"facts": []})
    facts.forget(alice, write(alice, "Sees a therapist on Tuesdays.").fact.id)
    Defaults.objects.create(pk=1, instructions="Never note anything about health.")
    own = [(alice, "Never note salaries.\nSees a therapist on Tuesdays."), (bob, "Never note pets.")]
    for scope, text in own:
        admin.post(f"/owners/{scope.owner.id}/settings/instructions", {"instructions": text, "version": 0})
    agent_api.post("/messages", {"session": "s", "messages": [{"role": "user", "text": "I like tea."}]})
    run_jobs()
    sent = str(model.requests[0].messages)
    assert "Never note anything about health." in sent and "Never note salaries." in sent
    assert "therapist" not in sent and "pets" not in sent


@pytest.mark.django_db(transaction=True)
def test_erasure_reaches_an_owners_instructions(alice, api):
    row = Instructions.objects.create(owner=alice.owner, text="Never note salaries.\nHas Quervain syndrome.")
    api.post(f"/facts/{write(alice, 'Has Quervain syndrome.').fact.id}/erase")
    run_jobs()
    assert fresh(row).text == "Never note salaries."
