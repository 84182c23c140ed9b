from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from memoryhub.consolidation import checking, deciding, passes, reading
from memoryhub.consolidation.models import Proposal
from memoryhub.jobs.models import Job
from memoryhub.memory import facts, transcripts
from memoryhub.memory.models import Change, Fact
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.models import Owner
from tests.memory.test_writing import the_chain_still_verifies  # noqa: F401
from tests.support import fresh, hold_agent_facts, recalled, remember, run_jobs, write

SHORT, LONG, NUTS = "Noor runs a bakery.", "Noor runs a bakery in Rotterdam.", "Allergic to hazelnuts."
REWORDED = "Noor operates a bakery in Rotterdam."
OLD, NEW = "Noor is on the Starter plan.", "Noor is on the Pro plan."


def consolidate(api):
    job = api.post("/consolidations")
    run_jobs()
    assert api.get(f"/jobs/{job['id']}")["status"] == "done"
    return api.items("/proposals", status="open")


def propose(api, texts, **more):
    (topic,) = api.items("/topics")
    return api.post(
        "/proposals", {"topic_id": topic["id"], "version": topic["version"], "facts": texts, **more}
    )


def decide(api, proposal, accept=None, **more):
    accept = [hunk["id"] for hunk in (proposal["hunks"] if accept is None else accept)]
    return api.call("POST", f"/proposals/{proposal['id']}/decision", {"accept": accept, **more})


def flags(proposal):
    return {
        side["text"]: side["flags"]
        for hunk in proposal["hunks"]
        for side in hunk["before"] + hunk["after"]
        if side["flags"]
    }


def test_a_merge_keeps_the_fuller_fact_with_both_sources_and_can_be_undone(alice, api):
    short, long = write(alice, SHORT, session="s1").fact, write(alice, LONG, session="s2").fact
    write(alice, NUTS)
    (proposal,) = consolidate(api)
    assert recalled(alice) == [SHORT, LONG, NUTS]
    assert [(hunk["kind"], [side["text"] for side in hunk["after"]]) for hunk in proposal["hunks"]] == [
        ("merge", [LONG])
    ]
    assert proposal["headline"] == "3 facts to 2, none lost, 26% shorter"

    decided = decide(api, proposal).json()
    assert (decided["status"], recalled(alice)) == ("applied", [LONG, NUTS])
    assert {source["session"] for source in api.get(f"/facts/{long.id}")["sources"]} == {"s1", "s2"}
    assert decide(api, proposal).status_code == 409

    api.post(f"/changes/{decided['change_id']}/undo")
    assert (fresh(short).status, recalled(alice)) == ("active", [SHORT, LONG, NUTS])


def test_nothing_is_queued_twice_nor_after_a_rejection_nor_for_no_change(alice, api):
    remember(alice, LONG, NUTS)
    assert consolidate(api) == []
    assert propose(api, [NUTS, LONG])["status"] == "empty"
    write(alice, SHORT)
    (proposal,) = consolidate(api)
    assert consolidate(api) == [proposal]
    assert decide(api, proposal, []).json()["status"] == "rejected"
    assert consolidate(api) == []


def test_a_person_picks_which_of_two_conflicting_facts_stands_and_no_rule_does(alice, api):
    api.post("/rules", {"action": "memory.*", "effect": "allow"})
    remember(alice, OLD, NEW)
    (proposal,) = consolidate(api)
    (hunk,) = proposal["hunks"]
    assert (hunk["kind"], hunk["after"][0]["text"], recalled(alice)) == ("supersede", NEW, [OLD, NEW])
    decide(api, proposal, edits={hunk["id"]: [OLD]})
    assert recalled(alice) == [OLD]
    assert write(alice, NEW).outcome == "stored"


def test_a_changed_fact_makes_its_hunk_stale_and_an_added_one_survives(alice, api):
    short, *_ = remember(alice, SHORT, LONG, "Has a cat.", "Has a cat called Mochi.")
    (proposal,) = consolidate(api)
    facts.edit(alice, short.id, version=1, text="Noor runs marathons.")
    write(alice, NUTS)
    hunks = api.get(f"/proposals/{proposal['id']}")["hunks"]
    assert [hunk["stale"] for hunk in hunks] == [True, False]
    assert decide(api, proposal).status_code == 409
    assert decide(api, proposal, hunks[1:]).status_code == 200
    assert recalled(alice) == ["Noor runs marathons.", LONG, "Has a cat called Mochi.", NUTS]


def test_forgetting_makes_a_hunk_stale_and_restoring_makes_it_fresh(alice, api):
    short, _ = remember(alice, SHORT, LONG)
    (proposal,) = consolidate(api)
    facts.forget(alice, short.id)
    assert decide(api, proposal).status_code == 409
    facts.restore(alice, short.id)
    assert decide(api, proposal).status_code == 200


def test_a_rule_applies_a_merge_is_named_in_the_history_and_respects_an_undo(alice, api):
    remember(alice, SHORT, LONG)
    api.post("/rules", {"action": "*", "effect": "allow"})
    assert len(consolidate(api)) == 1
    rule = api.post("/rules", {"action": "memory.merge", "effect": "allow"})
    assert (consolidate(api), recalled(alice)) == ([], [LONG])
    change = api.items("/changes")[0]
    assert rule["id"] in change["actor"] and rule["id"] in change["reason"]
    api.post(f"/changes/{change['id']}/undo")
    assert (len(consolidate(api)), recalled(alice)) == (1, [SHORT, LONG])


def test_no_rule_touches_a_verified_fact(alice, api):
    api.post("/rules", {"action": "memory.*", "effect": "allow"})
    _, long = remember(alice, SHORT, LONG)
    facts.edit(alice, long.id, version=1, verified=True)
    assert (len(consolidate(api)), recalled(alice)) == (1, [SHORT, LONG])


def test_an_outside_rewrite_is_aligned_and_checked_with_flagged_hunks_first(alice, api, agent_api):
    remember(alice, SHORT, LONG, NUTS, "Pays 1,450 pounds in rent.", "Plays the cello.")
    proposal = propose(
        agent_api,
        [
            "Noor operates a bakery in Rotterdam.",
            "Pays 1,540 pounds in rent.",
            "Plays the cello.",
            "Owns a yacht.",
        ],
    )
    assert flags(proposal) == {
        NUTS: ["lost"],
        "Pays 1,450 pounds in rent.": ["lost"],
        "Pays 1,540 pounds in rent.": ["invented"],
        "Owns a yacht.": ["invented"],
    }
    assert sorted(hunk["kind"] for hunk in proposal["hunks"]) == ["add", "drop", "edit", "merge"]
    assert proposal["hunks"][-1]["kind"] == "merge"
    assert decide(agent_api, proposal).status_code == agent_api.call("GET", "/proposals").status_code == 403


def test_an_outside_rewrite_of_an_old_version_is_refused(alice, api):
    topic_id = write(alice, SHORT).fact.topic_id
    write(alice, NUTS)
    assert (
        api.call("POST", "/proposals", {"topic_id": topic_id, "version": 1, "facts": []}).status_code == 409
    )


def test_a_drop_that_loses_its_cover_is_flagged_before_it_can_be_applied(alice, api):
    _, long = remember(alice, SHORT, LONG)
    proposal = propose(api, [LONG])
    assert flags(proposal) == {}
    facts.edit(alice, long.id, version=1, text="Plays the cello.")
    assert decide(api, proposal).status_code == 409
    assert recalled(alice) == [SHORT, "Plays the cello."]


def test_a_reviewers_edit_is_checked_again(alice, api):
    remember(alice, SHORT, LONG)
    (proposal,) = consolidate(api)
    decided = decide(
        api, proposal, edits={proposal["hunks"][0]["id"]: ["Noor runs a bakery in Utrecht."]}
    ).json()
    assert flags(decided) == {LONG: ["lost"], "Noor runs a bakery in Utrecht.": ["invented"]}
    assert recalled(alice) == ["Noor runs a bakery in Utrecht."]


@pytest.mark.parametrize(("for_good", "outcome"), [(False, "stored"), (True, "refused")])
def test_a_dropped_fact_is_retired_or_forgotten_as_the_reviewer_chooses(alice, api, for_good, outcome):
    _, nuts = remember(alice, LONG, NUTS)
    decide(api, propose(api, [LONG]), forget=[nuts.id] * for_good)
    assert write(alice, NUTS).outcome == outcome


def test_an_approved_proposal_cannot_bring_back_what_was_forgotten(alice, api):
    stone, _ = remember(alice, "User lives in Berlin.", NUTS)
    facts.forget(alice, stone.id)
    assert decide(api, propose(api, [NUTS, "User lives in Berlin."])).status_code == 409
    assert decide(api, propose(api, [NUTS, "The user is based in Berlin."])).status_code == 200
    assert (recalled(alice), Fact.objects.filter(status="held").count()) == ([NUTS], 1)


def test_without_the_models_a_rewrite_is_unsure_and_no_rule_applies_it(alice, api, without_models):
    api.post("/rules", {"action": "memory.*", "effect": "allow"})
    remember(alice, LONG)
    proposal = propose(api, ["Noor operates a bakery in Rotterdam."])
    assert "unsure" in flags(proposal)[LONG]
    assert recalled(alice) == [LONG]


def test_facts_that_hold_at_different_times_are_left_alone(alice, api):
    write(alice, OLD, valid_to=timezone.now() + timedelta(days=9))
    write(alice, NEW)
    assert consolidate(api) == []


def is_due():
    passes.queue_due()
    return Job.objects.filter(name=passes.NAME, status="queued").exists()


def test_a_pass_is_due_after_twenty_facts_and_then_not_within_a_day(alice):
    remember(alice, *(f"Has locker {number}." for number in range(19)))
    assert not is_due()
    write(alice, NUTS)
    assert is_due()
    run_jobs()
    remember(alice, *(f"Has key {number}." for number in range(20)), topic="Keys")
    assert not is_due()
    Owner.objects.update(consolidated_at=timezone.now() - timedelta(hours=25))
    assert is_due()


def test_a_pass_is_due_after_five_sessions_or_as_the_owner_sets(alice):
    for session in "abcd":
        transcripts.append(alice, session, [NewMessage(role="user", text="Hello.")])
    assert not is_due()
    write(alice, NUTS, session="e")
    Owner.objects.update(consolidate_after_sessions=6)
    assert not is_due()
    Owner.objects.update(consolidate_after_sessions=5)
    assert is_due()
    run_jobs()
    assert Change.objects.count() == 1


def test_old_facts_stay_until_a_wording_that_was_held_is_let_in(alice, api):
    facts.forget(alice, write(alice, "User lives in Berlin.").fact.id)
    remember(alice, SHORT, LONG)
    (proposal,) = consolidate(api)
    assert (
        decide(
            api, proposal, edits={proposal["hunks"][0]["id"]: [f"{LONG} User lives in Berlin."]}
        ).status_code
        == 200
    )
    assert recalled(alice) == [SHORT, LONG]
    facts.edit(alice, Fact.objects.get(status="held").id, version=1, status="active")
    assert recalled(alice) == [f"{LONG} User lives in Berlin."]


def propose_with_key(api, texts):
    (topic,) = api.items("/topics")
    body = {"topic_id": topic["id"], "version": topic["version"], "facts": texts}
    first, retry = (api.call("POST", "/proposals", body, {"Idempotency-Key": "k"}).json() for _ in range(2))
    assert first == retry
    return first


def test_a_keyed_proposal_answers_with_what_the_rules_made_of_it(alice, api):
    api.post("/rules", {"action": "memory.rewrite", "effect": "allow"})
    remember(alice, LONG)
    assert propose_with_key(api, [REWORDED])["status"] == "applied"
    assert recalled(alice) == [REWORDED]


def test_a_rule_applies_none_of_a_keyed_proposal_if_one_text_would_be_held(alice, api):
    rule = api.post("/rules", {"action": "memory.rewrite", "effect": "allow"})
    *_, held = remember(alice, LONG, "Has a cat.", "Owns a cat.")
    facts.edit(alice, held.id, version=1, status="held")
    proposal = propose_with_key(api, [REWORDED, "Owns a cat."])
    assert (proposal["status"], flags(proposal), recalled(alice)) == ("open", {}, [LONG, "Has a cat."])
    assert api.get(f"/rules/{rule['id']}")["uses"] == 0


def test_flags_are_worked_out_once_for_each_version_and_again_on_reopening(alice, api, monkeypatch):
    remember(alice, LONG)
    proposal = propose(api, [REWORDED])
    write(alice, NUTS)
    checks = Mock(wraps=checking.flag)
    monkeypatch.setattr(checking, "flag", checks)
    for _ in range(2):
        checking.refresh_flags(alice, reading.get(alice, proposal["id"]))
    assert checks.call_count == 1
    decide(api, proposal, [])
    deciding.reopen(alice, proposal["id"])
    checking.refresh_flags(alice, reading.get(alice, proposal["id"]))
    assert checks.call_count == 2


@pytest.mark.parametrize("dropped", [SHORT, LONG.rstrip(".")])
def test_the_fact_that_stays_gets_the_sources_of_a_duplicate_that_is_dropped(alice, api, dropped):
    for session, text in enumerate([dropped, LONG, "Noor lives in Rotterdam.", NUTS]):
        write(alice, text, session=f"s{session}")

    def sessions():
        return [{source["session"] for source in fact["sources"]} for fact in api.items("/facts")]

    decided = decide(api, propose(api, [LONG, "Noor lives in Rotterdam."])).json()
    assert sessions() == [{"s0", "s1"}, {"s2"}]
    api.post(f"/changes/{decided['change_id']}/undo")
    assert sessions() == [{"s0"}, {"s1"}, {"s2"}, {"s3"}]


def keyed_decision(api, proposal, key):
    body = {"accept": [hunk["id"] for hunk in proposal["hunks"]]}
    return api.call("POST", f"/proposals/{proposal['id']}/decision", body, headers={"Idempotency-Key": key})


def test_a_keyed_decision_on_a_topic_that_has_grown_runs_no_model_under_the_lock(alice, api):
    remember(alice, LONG)
    proposal = propose(api, [REWORDED])
    remember(alice, NUTS)
    assert keyed_decision(api, proposal, "k").status_code == 200
    assert recalled(alice) == [NUTS, REWORDED]


def test_a_keyed_decision_that_meets_a_new_flag_leaves_it_to_be_seen(alice, api):
    _, voucher = remember(alice, SHORT, LONG)
    proposal = propose(api, [LONG])
    assert not flags(proposal)
    facts.edit(alice, voucher.id, version=1, text=NUTS)
    assert keyed_decision(api, proposal, "first").status_code == 409
    assert flags(api.get(f"/proposals/{proposal['id']}")) == {SHORT: ["lost"]}
    assert keyed_decision(api, proposal, "second").status_code == 200


def test_held_facts_bring_no_pass_nearer_until_they_are_let_in(alice, agent):
    Owner.objects.update(consolidate_after_facts=2, consolidate_after_sessions=2)
    hold_agent_facts(alice)
    held = [write(agent, text, session=text).fact for text in (SHORT, LONG)]
    passes.queue_due()
    assert not Job.objects.exists()
    facts.edit_all(alice, held, {"status": "active"})
    passes.queue_due()
    run_jobs()
    assert Proposal.objects.count() == 1
