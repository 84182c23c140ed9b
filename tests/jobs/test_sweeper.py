import subprocess
import sys
from datetime import timedelta

from django.utils import timezone

from memoryhub.jobs import handlers, runner
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue, live_workers
from memoryhub.jobs.sweeper import Sweeper, is_due, next_jobs, share
from memoryhub.memory import transcripts
from memoryhub.memory.handlers import drop_old_messages
from memoryhub.memory.models import Message, Session
from tests.live import Installation
from tests.support import recalled, write


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def test_a_busy_owner_never_gets_every_slot_and_a_newcomer_goes_first(alice, bob, handler):
    handler(lambda job: None)
    hers = [enqueue(alice, "test").id for _ in range(50)]
    assert next_jobs("upkeep", 4) == hers[:3]
    runner.claim(hers[0])
    his = enqueue(bob, "test").id
    assert next_jobs("upkeep", 4) == [his, *hers[1:3]]


def test_agent_runs_do_not_crowd_out_upkeep(alice, bob, handler):
    handler(lambda job: None, queue="runs")
    for scope in (alice, bob) * 6:
        runner.claim(enqueue(scope, "test").id)
    enqueue(alice, "test")
    upkeep = enqueue(alice, "memory.recheck").id
    slots = share(16, ["upkeep", "runs"])
    assert {queue: next_jobs(queue, count) for queue, count in slots.items()} == {
        "upkeep": [upkeep],
        "runs": [],
    }


def test_a_message_that_the_broker_lost_is_sent_again(alice):
    sent = []
    sweeper = Sweeper({"upkeep": 4}, lambda *message: sent.append(message), lambda: True)
    job = enqueue(alice, "memory.recheck")
    sweeper.dispatch()
    sweeper.dispatch()
    assert sent == [(job.id, "upkeep")]
    Job.objects.update(lease_until=days_ago(1))
    sweeper.dispatch()
    assert sent == [(job.id, "upkeep")] * 2


def test_a_worker_without_its_broker_does_not_count_as_up(db):
    for answers in (False, True):
        Sweeper({"upkeep": 4}, print, lambda answers=answers: answers).beat()
        assert live_workers().exists() == answers


def test_a_chore_is_due_for_one_caller_in_each_interval(db):
    assert [is_due("chore", 60), is_due("chore", 60), is_due("chore", 0)] == [True, False, True]


def test_only_jobs_that_finished_long_ago_are_dropped(alice, settings):
    old, recent, waiting = (enqueue(alice, "memory.recheck") for _ in range(3))
    Job.objects.update(created_at=days_ago(90))
    Job.objects.filter(pk=old.pk).update(status="done", finished_at=days_ago(31))
    Job.objects.filter(pk=recent.pk).update(status="done", finished_at=days_ago(29))
    for settings.KEEP_JOBS_DAYS, kept in ((0, {old, recent, waiting}), (30, {recent, waiting})):
        handlers.drop_expired_rows()
        assert set(Job.objects.all()) == kept


def test_transcripts_are_kept_unless_a_retention_is_set_and_facts_outlive_them(alice, settings):
    for session in ("old", "recent"):
        transcripts.append(alice, session, [transcripts.NewMessage(role="user", text=session)])
    write(alice, "Keeps bees.", session="old")
    Session.objects.filter(key="old").update(updated_at=days_ago(8))
    drop_old_messages()
    assert Message.objects.count() == 2
    settings.KEEP_TRANSCRIPTS_DAYS = 7
    drop_old_messages()
    assert ([message.text for message in Message.objects.all()], recalled(alice)) == (
        ["recent"],
        ["Keeps bees."],
    )


def test_retention_empties_an_erased_message_but_keeps_what_recognises_it(alice, settings):
    (message,) = transcripts.append(alice, "old", [transcripts.NewMessage(role="user", text="The rest.")])
    Message.objects.update(erased=True)
    Session.objects.update(updated_at=days_ago(8))
    settings.KEEP_TRANSCRIPTS_DAYS = 7
    drop_old_messages()
    assert list(Message.objects.values_list("text", "folded", "digest")) == [("", "", message.digest)]


def test_a_worker_imports_the_hosted_models_library_before_any_job_can(tmp_path):
    program = (
        "import sys, types; from memoryhub.jobs import celery;"
        "celery.Sweeper.start = lambda _: print('pydantic_ai' in sys.modules);"
        "celery.start_sweeper(types.SimpleNamespace(concurrency=2))"
    )
    environment = Installation(tmp_path, sqlite=True, MEMORYHUB_LLM="openai:any").env
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
