import signal

import httpx
import pytest

from tests.live import Installation, eventually
from tests.scripted_model import Reply, ScriptedModel

pytestmark = pytest.mark.slow

SAID = {"session": "chat", "messages": [{"role": "user", "text": "I keep bees."}]}
FOUND = {"facts": [{"message": 1, "topic": "Hobbies", "text": "Keeps bees.", "quote": "I keep bees."}]}


def test_a_job_that_is_interrupted_finishes_once_after_a_restart(tmp_path, models):
    script = [Reply(json=FOUND, delay=600), Reply(json=FOUND, delay=600), FOUND]
    with ScriptedModel(script) as model, Installation(tmp_path, **model.environ()) as hub:
        api = hub.serve().api(hub.token(), "alice")
        api.ok("POST", "/messages", SAID)
        eventually(lambda: len(model.requests) == 1)
        hub.kill()

        worker = hub.spawn("worker")
        eventually(lambda: len(model.requests) == 2)
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(30) == 0

        # Celery's own command makes as good a worker.
        hub.spawn("-A", "memoryhub.jobs.celery", "worker", module="celery")
        hub.serve("--no-worker")
        assert [fact["text"] for fact in eventually(lambda: api.items("/facts"))] == ["Keeps bees."]
        assert len(api.items("/changes")) == 1
        assert httpx.get(f"{hub.url}/health").json()["ready"]
