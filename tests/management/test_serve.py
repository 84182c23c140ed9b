import os
import re
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.live import PASSWORD, Installation, eventually, post_form
from tests.servers import free_port

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="This needs Linux.")


def children(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def texts(api):
    return sorted(fact["text"] for fact in api.items("/facts"))


@on_linux
def test_a_first_start_with_no_model_hub_gives_a_working_dashboard_and_stops_cleanly(tmp_path):
    no_hub = {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "HF_HOME": str(tmp_path / "hub"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    with Installation(tmp_path, **no_hub) as hub, httpx.Client(follow_redirects=True, timeout=60) as browser:
        hub.serve("--demo", ready=False)
        link = re.search(r"one-time link: (\S+)", hub.log.read_text())[1]
        assert post_form(browser, link, username="first", password=PASSWORD).url.path == "/"
        assert browser.get(link).status_code == 404
        assert eventually(lambda: "demo-maya" in browser.get(f"{hub.url}/owners/").text)

        api = hub.api(hub.token(), "alice")
        assert api.ok("POST", "/facts", {"topic": "Pets", "text": "Keeps bees."})["outcome"] == "stored"
        assert [hit["text"] for hit in api.ok("GET", "/search", q="bees")["items"]] == ["Keeps bees."]
        health = httpx.get(f"{hub.url}/health").json()
        assert (health["ready"], health["database"], health["worker"]) == (False, True, True)

        # A terminal sends Ctrl-C to the whole group.
        (worker,) = children(hub.server)
        os.killpg(hub.server.pid, signal.SIGINT)
        assert hub.server.wait(30) == 0
        assert "Traceback" not in hub.log.read_text() and not Path(f"/proc/{worker}").exists()


def test_sixteen_clients_on_one_new_topic_lose_none_of_800_facts(server):
    def client(number):
        with server.api(server.agent_token, "sixteen") as api:
            facts = [{"topic": "Orders", "text": f"Client {number} placed order {n}."} for n in range(50)]
            return [api.ok("POST", "/facts", fact)["fact"]["text"] for fact in facts]

    with ThreadPoolExecutor(16) as pool:
        acknowledged = sorted(text for mine in pool.map(client, range(16)) for text in mine)
    api = server.api(server.reviewer_token, "sixteen")
    assert len(acknowledged) == 800 and texts(api) == acknowledged
    assert [topic["version"] for topic in api.items("/topics")] == [800]
    server.run("verify", "--owner", "sixteen")


@pytest.fixture(scope="module")
def embedded(tmp_path_factory, models):
    with Installation(tmp_path_factory.mktemp("embedded"), sqlite=True) as hub:
        hub.secret = hub.serve().token()
        yield hub


@on_linux
def test_a_worker_that_dies_is_replaced(embedded):
    os.kill(*children(embedded.server), signal.SIGKILL)
    api = embedded.api(embedded.secret, "replaced")
    assert api.finished(api.ok("POST", "/consolidations", {}))["status"] == "done"


def test_a_backup_under_load_restores_whole(embedded, tmp_path):
    acknowledged, done = [], threading.Event()

    def keep_writing(number):
        with embedded.api(embedded.secret, "busy") as api:
            for n in count():
                fact = {"topic": "Orders", "text": f"Client {number} placed order {n}."}
                acknowledged.append(api.ok("POST", "/facts", fact)["fact"]["text"])
                if done.is_set():
                    return

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_writing, number) for number in range(2)]
        try:
            before = set(eventually(lambda: len(acknowledged) > 20 and acknowledged))
            embedded.run("backup", tmp_path / "data")
        finally:
            done.set()
    assert [writer.result() for writer in writers] == [None, None] and len(acknowledged) > len(before)
    with Installation(tmp_path, sqlite=True) as restored:
        restored.run("verify")
        assert before <= set(texts(restored.serve("--no-worker", ready=False).api(embedded.secret, "busy")))


@on_linux
def test_a_full_disk_gives_a_clear_error_and_does_no_damage(embedded):
    """The kernel refuses the server's writes past a file's first 100 kB, part way through a transaction."""
    api, unused = embedded.api(embedded.secret, "full"), embedded.api(embedded.token(), "full")
    api.ok("POST", "/facts", {"topic": "Pets", "text": "Keeps bees."})
    batch = {"facts": [{"topic": "Pets", "text": f"Has a hive at stand {n}."} for n in range(100)]}

    def send():
        return api.post("/facts/batch", json=batch, headers={"Idempotency-Key": "hives"})

    room = resource.prlimit(embedded.server.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    refused, readable = send(), texts(unused)
    resource.prlimit(embedded.server.pid, resource.RLIMIT_FSIZE, room)
    assert refused.status_code == 503 and "disk is full" in refused.json()["detail"]
    assert readable == ["Keeps bees."]
    assert {item["outcome"] for item in send().json()["items"]} == {"stored"}
    assert len(texts(api)) == 101
    embedded.run("verify")
