"""Among many facts a forgetting answers at once. Until a job has held its copies, no read gives one out."""

import json

import pytest

from memoryhub.erasure import requests
from memoryhub.jobs.models import Job
from memoryhub.meaning.models import Models
from memoryhub.memory import facts, recall, topics, undoing
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.models import Change, Status
from memoryhub.memory.write import cascades, planning
from memoryhub.owners import sharing
from memoryhub.owners.models import Role
from tests.harness.support import Bench
from tests.memory.test_forgetting import interleave
from tests.memory.test_writing import the_chain_still_verifies  # noqa: F401
from tests.support import fresh, recalled, remember, run_jobs, scope_of, write

FORGOTTEN, COPY, OTHER = "User lives in Berlin.", "The user is based in Berlin.", "Plays the cello."


@pytest.fixture(autouse=True)
def many_facts(monkeypatch):
    """Any owner counts as one with many facts."""
    monkeypatch.setattr(cascades, "SWEPT_AT_ONCE", 0)


@pytest.fixture
def home(alice):
    """The fact to forget, and its copy."""
    copy, _ = remember(alice, COPY, OTHER, topic="Life")
    return write(alice, FORGOTTEN, "Home").fact, copy


def tool(name, **arguments):
    return lambda api, copy: api.post(f"/tools/{name}", {"arguments": arguments})


READS = {
    "search": lambda api, copy: api.get("/search", q="Berlin"),
    "context": lambda api, copy: api.post("/context", {"query": "Where does the user live?"}),
    "topic index": lambda api, copy: api.post("/context", {"query": ""}),
    "project context": lambda api, copy: api.post("/notes/context", {"query": "Berlin"}),
    "facts": lambda api, copy: api.get("/facts"),
    "topics": lambda api, copy: api.get("/topics"),
    "topic": lambda api, copy: api.get(f"/topics/{copy.topic_id}"),
    "note": lambda api, copy: api.get(f"/topics/{copy.topic_id}/note"),
    "search tool": tool("search_memory", query="Berlin"),
    "read tool": tool("read_memory_topic", topic="Life"),
    "list tool": tool("list_memory_topics"),
    "write tool": tool("write_memory", topic="Life", memory="Is based in Lisbon, and plays the viola."),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_read_before_the_sweep_gives_no_copy_and_all_else(alice, agent_api, home, read):
    fact, copy = home
    assert COPY in json.dumps(read(agent_api, copy))
    facts.forget(alice, fact.id)
    assert fresh(copy).status == Status.ACTIVE
    answer = json.dumps(read(agent_api, copy))
    assert "Berlin" not in answer and OTHER in answer


def test_a_copy_cannot_be_read_by_its_id_before_the_sweep(alice, agent_api, home):
    fact, copy = home
    facts.forget(alice, fact.id)
    assert agent_api.call("GET", f"/facts/{copy.id}").status_code == 404


def test_a_proposal_shows_its_writer_no_copy(alice, agent_api, home):
    fact, copy = home
    facts.forget(alice, fact.id)
    rewrite = {"topic_id": copy.topic_id, "version": fresh(copy.topic).version, "facts": []}
    assert agent_api.call("POST", "/proposals", rewrite).status_code == 409


def test_a_search_fills_the_place_of_a_copy(alice, agent, home):
    facts.forget(alice, home[0].id)
    assert [hit.fact.text for hit in recall.search(agent, "Berlin", limit=1)] == [OTHER]


def test_a_reader_gets_no_copy_from_a_shared_owner(alice, bob, home):
    sharing.share(scope_of("alice", Role.ADMIN), "bob")
    facts.forget(alice, home[0].id)
    assert [hit.fact.text for hit in recall.search(bob, "Berlin")] == [OTHER]


def test_a_hosted_run_is_sent_no_copy(alice, agent_api, hosted, home):
    bench = Bench(agent_api, hosted)
    facts.forget(alice, home[0].id)
    Job.objects.all().delete()
    bench.run("Hello.", input="Where do I live?")
    assert "Berlin" not in bench.last.text and OTHER in bench.last.text


def test_the_message_behind_a_copy_is_withheld_before_the_sweep(alice, api, agent_api):
    said = {"role": "user", "text": "Ich bin jetzt an der Spree daheim, wunderbar."}
    api.post("/messages", {"session": "s", "messages": [said]})
    [message] = api.items("/messages/search", q="wunderbar")
    api.post("/facts", {"topic": "Life", "text": COPY, "message_id": message["id"]})
    fact = write(alice, FORGOTTEN).fact
    assert agent_api.items("/messages/search", q="wunderbar")
    facts.forget(alice, fact.id)
    assert agent_api.items("/messages/search", q="wunderbar") == []


def test_the_forgetting_asks_no_model_and_the_job_holds_the_copies(alice, home, monkeypatch):
    fact, copy = home
    same_wording = write(alice, FORGOTTEN.upper(), "Elsewhere").fact
    with monkeypatch.context() as patch:
        patch.delattr(Models, "entail")
        assert facts.forget(alice, fact.id).unswept
    assert fresh(same_wording).status == Status.HELD
    run_jobs()
    assert (recalled(alice), fresh(copy).held_by, fresh(fact).unswept) == ([OTHER], fact.id, False)


@pytest.mark.parametrize("by_undo", [False, True])
def test_reversing_the_forgetting_reverses_its_sweep(alice, home, by_undo):
    fact, copy = home
    topics.edit(alice, copy.topic_id, version=fresh(copy.topic).version, summary="Lives in Berlin.")
    facts.forget(alice, fact.id)
    forgetting = Change.objects.latest("number")
    run_jobs()
    assert fresh(copy.topic).summary == ""
    if by_undo:
        undoing.undo(alice, forgetting.id)
    else:
        facts.restore(alice, fact.id)
    assert (recalled(alice), fresh(copy.topic).summary) == ([COPY, OTHER, FORGOTTEN], "Lives in Berlin.")


def test_a_fact_restored_during_its_sweep_holds_nothing(alice, home, monkeypatch):
    facts.forget(alice, home[0].id)
    interleave(monkeypatch, lambda: facts.restore(alice, home[0].id))
    sweeping.finish(alice)
    assert recalled(alice) == [COPY, OTHER, FORGOTTEN]


def test_a_sweep_during_a_restoring_is_reversed_too(alice, home, monkeypatch):
    facts.forget(alice, home[0].id)
    interleave(monkeypatch, lambda: sweeping.finish(alice))
    facts.restore(alice, home[0].id)
    assert recalled(alice) == [COPY, OTHER, FORGOTTEN]


def test_an_agents_forgetting_hides_no_verified_fact(alice, agent, home):
    fact, copy = home
    facts.edit(alice, copy.id, version=None, verified=True)
    facts.forget(agent, fact.id)
    assert COPY in [hit.fact.text for hit in recall.search(agent, "Berlin")]
    run_jobs()
    assert (recalled(alice), fresh(fact).cause) == ([COPY, OTHER], "contested")


def test_one_forgetting_does_not_restart_another(alice, home, monkeypatch):
    other = write(alice, "Owns a kayak.").fact
    plans, original = [], planning.Plan.__init__
    monkeypatch.setattr(planning.Plan, "__init__", lambda plan, draft: plans.append(original(plan, draft)))
    interleave(monkeypatch, lambda: facts.forget(alice, other.id))
    facts.forget(alice, home[0].id)
    assert len(plans) == 2


@pytest.mark.django_db(transaction=True)
def test_an_erasure_holds_the_copies_while_it_still_has_the_text(alice, home):
    fact, copy = home
    requests.erase_fact(alice, fact.id)
    Job.objects.filter(name="memory.sweep").delete()
    run_jobs()
    assert (fresh(fact).status, fresh(copy).status) == (Status.ERASED, Status.HELD)
