"""Random histories, checked against a plain dictionary: scope holds, nothing is lost, forgotten stays so."""

import uuid
from copy import deepcopy
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memoryhub.memory.models import FactVersion
from memoryhub.memory.verifying import problems
from memoryhub.owners import sharing
from memoryhub.owners.models import Owner, Role
from tests.support import Api, run_jobs, scope_of

# Each has a word of its own, and no two mean anything alike.
TEXTS = {
    "cello": "Plays the cello.",
    "hazelnuts": "Allergic to hazelnuts.",
    "Leeds": "Lives in Leeds.",
    "Volvo": "Drives a Volvo.",
    "Finnish": "Speaks Finnish.",
}
texts, picks = st.sampled_from(sorted(TEXTS.values())), st.integers(0, 50)


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.key = uuid.uuid4().hex
        self.api, self.agent, self.stranger = (
            Api(self.key, "reviewer"),
            Api(self.key, "agent"),
            Api("other", "reviewer"),
        )
        # This owner may come to read the first. It has a fact of its own, and may forget the first's for itself.
        self.reader, self.is_shared, self.unwanted = Api(f"reader of {self.key}", "reviewer"), False, set()
        self.readers_fact = self.reader.post("/facts", {"topic": "Own", "text": "Collects stamps."})["fact"][
            "id"
        ]
        self.facts = {}  # id: [text, status]
        self.past = []  # (change, facts before, facts after)
        self.proposal = None
        self.erased, self.blanked = set(), set()
        self.agent.post(
            "/messages",
            {"session": "s", "messages": [{"role": "user", "text": text} for text in TEXTS.values()]},
        )

    def having(self, *statuses):
        return {text: key for key, (text, status) in self.facts.items() if status in statuses}

    def pick(self, number, *statuses):
        keys = sorted(key for key, (_, status) in self.facts.items() if status in statuses)
        return keys[number % len(keys)]

    def gone(self):
        return {*self.having("forgotten"), *self.erased}

    def noted(self):
        """Pair the newest change, if there is one, with the model's state."""
        change = self.api.items("/changes", limit=1)
        if change and (not self.past or change[0]["id"] != self.past[-1][0]["id"]):
            self.past.append((change[0], self.past[-1][2] if self.past else {}, deepcopy(self.facts)))

    def outcome(self, text):
        return (
            "refused" if text in self.gone() else "duplicate" if text in self.having("active") else "stored"
        )

    @rule(text=texts)
    def write(self, text):
        written = self.agent.post("/facts", {"topic": "Notes", "text": text})
        assert written["outcome"] == self.outcome(text)
        if written["outcome"] == "stored":
            self.facts[written["fact"]["id"]] = [text, "active"]
        self.noted()

    @precondition(lambda self: self.having("active"))
    @rule(number=picks, text=texts)
    def edit(self, number, text):
        key = self.pick(number, "active")
        version = self.api.get(f"/facts/{key}")["version"]
        expected = "stored" if text == self.facts[key][0] else self.outcome(text)
        assert (
            self.stranger.call("PATCH", f"/facts/{key}", {"version": version, "text": text}).status_code
            == 404
        )
        assert (
            self.agent.ok("PATCH", f"/facts/{key}", {"version": version, "text": text})["outcome"] == expected
        )
        if expected == "stored":
            self.facts[key][0] = text
        elif expected == "duplicate":  # An agent's correction leaves no wrong fact standing.
            self.facts[key][1] = "superseded"
        self.noted()

    @precondition(lambda self: self.having("active"))
    @rule(number=picks)
    def forget(self, number):
        key = self.pick(number, "active")
        assert self.stranger.call("POST", f"/facts/{key}/forget").status_code == 404
        self.api.post(f"/facts/{key}/forget")
        self.facts[key][1] = "forgotten"
        self.noted()

    @precondition(lambda self: self.having("forgotten"))
    @rule(number=picks)
    def restore(self, number):
        key = self.pick(number, "forgotten")
        self.api.post(f"/facts/{key}/restore")
        self.facts[key][1] = "active"
        self.noted()

    @precondition(lambda self: self.having("active"))
    @rule(number=picks)
    def propose_a_drop(self, number):
        key = self.pick(number, "active")
        (topic,) = self.api.items("/topics")
        kept = [text for text, other in self.having("active").items() if other != key]
        proposal = self.agent.post(
            "/proposals", {"topic_id": topic["id"], "version": topic["version"], "facts": kept}
        )
        assert [side["flags"] for hunk in proposal["hunks"] for side in hunk["before"]] == [["lost"]]
        self.proposal = (proposal, key, list(self.facts[key]))

    @precondition(lambda self: self.proposal)
    @rule()
    def decide(self):
        (proposal, key, then), self.proposal = self.proposal, None
        response = self.api.call(
            "POST", f"/proposals/{proposal['id']}/decision", {"accept": [proposal["hunks"][0]["id"]]}
        )
        assert response.status_code == (200 if self.facts[key] == then else 409)
        if response.status_code == 200:
            self.facts[key][1] = "superseded"
        self.noted()

    @precondition(lambda self: self.past)
    @rule(number=st.integers(0, 3))
    def undo(self, number):
        change, before, after = self.past[-1 - number % len(self.past)]
        target = {
            key: before.get(key, [now[0], "superseded"])
            for key, now in after.items()
            if before.get(key) != now
        }
        status = self.api.call("POST", f"/changes/{change['id']}/undo").status_code
        unchanged = all(self.facts[key] == after[key] for key in target)
        assert status in (200, 409) if unchanged else status == 409
        if status == 200:
            for key, (text, was) in target.items():
                twin = was == "active" and self.having("active").get(text, key) != key
                self.facts[key] = [text, "superseded" if twin else was]
                if was == "forgotten" and (copy := self.having("active").get(text)):
                    self.facts[copy][1] = "held"
        for key in self.having("held").values():
            self.facts[key][1] = self.api.get(f"/facts/{key}")["status"]
        self.noted()

    @precondition(lambda self: self.having("active", "forgotten") and len(self.erased) < 2)
    @rule(number=picks)
    def erase(self, number):
        key = self.pick(number, "active", "forgotten")
        text = self.facts[key][0]
        copies = [other for other, (said, _) in self.facts.items() if said == text]
        self.blanked |= set(FactVersion.objects.filter(fact_id__in=copies).values_list("text", flat=True))
        self.api.post(f"/facts/{key}/erase")
        with mock.patch(
            "memoryhub.erasure.compacting.compact"
        ):  # It cannot run within this test's transaction.
            run_jobs()
        self.erased.add(text)
        self.facts |= {other: ["", "erased"] for other in copies}
        self.past = []  # What was believed then is partly blank now.
        self.noted()
        assert not FactVersion.objects.filter(owner__key=self.key, text=text).exists()

    @rule()
    def start_or_stop_sharing(self):
        change = sharing.end if self.is_shared else sharing.share
        change(scope_of(self.key, Role.ADMIN), f"reader of {self.key}")
        self.is_shared = not self.is_shared

    @precondition(lambda self: self.is_shared and self.having("active"))
    @rule(number=picks)
    def the_reader_forgets_for_itself(self, number):
        key = self.pick(number, "active")
        assert self.reader.call("POST", f"/facts/{key}/forget").status_code == 404
        if own := self.reader.post("/facts", {"topic": "Own", "text": self.facts[key][0]})["fact"]:
            self.reader.post(f"/facts/{own['id']}/forget")
        self.unwanted.add(self.facts[key][0])

    @invariant()
    def the_reader_gets_what_is_shared_and_it_has_not_forgotten(self):
        shared = {
            key for text, key in self.having("active").items() if self.is_shared and text not in self.unwanted
        }
        for text in TEXTS.values():
            hits = {hit["id"]: hit["shared_from"] for hit in self.reader.items("/search", q=text)}
            assert hits.pop(self.readers_fact, None) is None
            assert hits.keys() <= shared and set(hits.values()) <= {self.key}
            assert self.having("active").get(text) in hits or self.having("active").get(text) not in shared

    @invariant()
    def agents_get_exactly_the_active_facts(self):
        active = self.having("active")
        assert {fact["text"]: fact["id"] for fact in self.agent.items("/facts")} == active
        assert {hit["id"] for hit in self.agent.items("/search", q="anything")} == set(active.values())
        assert self.stranger.items("/search", q="anything") == []

    @invariant()
    def nothing_forgotten_reaches_a_model(self):
        assert not self.gone() & self.having("active").keys()
        told = self.agent.post("/context", {"query": "anything"})["text"] + str(self.agent.items("/topics"))
        said = {message["text"] for message in self.agent.items("/messages/search", q="e")} | {
            message["text"] for message in self.agent.items("/messages/search", q="s")
        }
        assert not [word for word, text in TEXTS.items() if text in self.gone() and word in told]
        assert not said & self.gone()
        assert said >= set(TEXTS.values()) - self.gone() - self.blanked

    def teardown(self):
        for change, _, after in self.past:
            believed = {fact["id"]: fact["text"] for fact in self.api.items("/facts", as_of=change["at"])}
            assert believed == {key: text for key, (text, status) in after.items() if status == "active"}
        assert [problem for owner in Owner.objects.filter(key=self.key) for problem in problems(owner)] == []


@pytest.mark.django_db
def test_random_histories_match_a_simple_model(models):
    run_state_machine_as_test(Memory, settings=settings(max_examples=8, stateful_step_count=25))
