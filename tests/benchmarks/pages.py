"""Each page's time on the sample data and on a large installation: python -m tests.benchmarks.pages

The large one has 1,000 owners, 100,000 facts (half of them one owner's), 1,000 open proposals and 2,000 traces.
The pages are opened by a reviewer of every owner. --owners scales all of that.
"""

import argparse
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx

from tests.benchmarks import invented
from tests.benchmarks.inbox_load import wait_for_jobs
from tests.live import PASSWORD, Installation

CREATE_STAFF = ("user", "create", "staff", "--all-owners", "--password-stdin")


def seed(owners):
    """Through the write path, but without the models: no page that is timed needs a vector."""
    import django

    django.setup()
    from memoryhub.consolidation import proposing
    from memoryhub.jobs.models import Job
    from memoryhub.meaning.loader import Status
    from memoryhub.memory import facts, topics, transcripts
    from memoryhub.memory.model_loader import loader
    from memoryhub.memory.models import Recall
    from memoryhub.memory.traces import recording
    from memoryhub.memory.write import NewFact, NewSource
    from tests.support import scope_of

    loader.status = Status("downloading")
    texts = invented.facts(1)
    for number in range(owners):
        scope = scope_of(f"user-{number}")
        for at in range(0, 50 if number else 50 * (owners + 1), 50):
            sources = [NewSource(session=f"s{at}")]
            new = [
                NewFact(topic=invented.topic(n), text=next(texts), sources=sources)
                for n in range(at, at + 50)
            ]
            written = [result.fact for result in facts.add(scope, new)]
            transcripts.append(
                scope, f"s{at}", [transcripts.NewMessage(role="user", text=fact.text) for fact in written[:8]]
            )
            # The first fact is in every context, as a pinned one would be.
            if not at:
                everywhere = written[0]
            recording.note(scope, Recall.Kind.CONTEXT, f"s{at}", [everywhere, *written[1:16]])
        proposing.from_outside(
            scope, topic_id=written[0].topic_id, version=1, facts=[fact.text for fact in written[1:10]]
        )
        if not number:
            # In words of their own: without the models, a forgetting holds each fact that shares one.
            doomed = facts.add(scope, [NewFact(topic="Old", text=f"Voucher {n}xq.") for n in range(30)])
            topics.delete(scope, doomed[0].fact.topic_id)
    recording.flush()
    Job.objects.update(status="done")


def addresses(installation):
    """The same pages in both, of the owner with the most facts."""
    with closing(sqlite3.connect(installation.folder / "data/memoryhub.sqlite3")) as database:
        (owner,) = database.execute(
            "SELECT owner_id FROM memory_fact GROUP BY 1 ORDER BY count(*) DESC"
        ).fetchone()

        def first(table, order="id"):
            return database.execute(
                f"SELECT id FROM {table} WHERE owner_id = ? ORDER BY {order}", [owner]
            ).fetchone()[0]

        session = first("memory_session", "key NOT IN (SELECT session FROM memory_recall), id")
        topic = f"topics/{first('memory_topic', 'size DESC')}"
        own = [
            *(
                "",
                "facts/",
                "facts/?as_of=2099-01-01",
                "tombstones",
                "activity",
                "sessions/",
                "rules/",
                "settings/",
            ),
            *(
                topic,
                f"{topic}/history",
                f"{topic}/compare",
                f"facts/{first('memory_fact')}",
                f"changes/{first('memory_change')}",
            ),
            *(f"proposals/{first('consolidation_proposal')}", f"sessions/{session}"),
        ]
    return [
        "/",
        "/status",
        "/owners/",
        "/activity",
        "/jobs/",
        "/search?q=the",
        "/search?q=absent",
        *(f"/owners/{owner}/{path}" for path in own),
    ]


def signed_in(installation, name="staff"):
    client = httpx.Client(base_url=installation.url, timeout=60)
    client.get("/accounts/login/")
    client.post(
        "/accounts/login/",
        data={
            "login": name,
            "password": PASSWORD,
            "csrfmiddlewaretoken": client.cookies["memoryhub_csrf"],
        },
    )
    return client


def _load(installation, client, url):
    response = client.get(url)
    assert response.is_success, f"{url} gave {response.status_code}:\n{installation.log.read_text()[-5000:]}"


def main(scratch, kept, owners, rounds):
    with (
        Installation(scratch / "small", sqlite=True) as small,
        Installation(kept, sqlite=True) as large,
    ):
        small.run(*CREATE_STAFF, stdin=PASSWORD)
        small.serve("--demo")
        if not (kept / "data").exists():
            large.run(*CREATE_STAFF, stdin=PASSWORD)
            env = large.env | {"DJANGO_SETTINGS_MODULE": "memoryhub.settings"}
            subprocess.run(
                [sys.executable, "-c", f"from {__spec__.name} import seed; seed({owners})"],
                env=env,
                check=True,
            )
        large.serve("--no-worker", ready=False)
        clients = [signed_in(each) for each in (small, large)]
        wait_for_jobs(small)
        for urls in zip(addresses(small), addresses(large), strict=True):
            pairs = list(zip((small, large), clients, urls, strict=True))
            times = [[invented.milliseconds(_load, *pair) for pair in pairs] for _ in range(rounds)]
            few, many = (invented.spread(column)[0] for column in zip(*times, strict=True))
            print(
                f"{re.sub('[0-9a-v]{18}', 'ID', urls[0]):<42}{few:6.1f} ms {many:6.1f} ms {many / few:5.1f} times",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--owners", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=30, help="How often each page is timed.")
    parser.add_argument("--folder", type=Path, help="Keep the large installation here, to use it again.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), options.folder or Path(scratch) / "large", options.owners, options.rounds)
