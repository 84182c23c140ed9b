"""What tracing adds to a context's time: python -m tests.benchmarks.tracing

Rounds with and without tracing alternate in one process, through the whole Django stack and without a network.
The times are the calling thread's processor time. A server stores the traces in the background.
"""

import os
import statistics
import time

ROUNDS, CALLS, FACTS = 9, 100, 1000


def main():
    import django
    from django.core.management import call_command

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    call_command("migrate", verbosity=0)
    from memoryhub.memory import facts
    from memoryhub.memory.model_loader import loader
    from memoryhub.memory.traces import recording
    from memoryhub.memory.write import NewFact
    from tests.benchmarks import invented
    from tests.support import Api, scope_of

    loader.wait()
    texts = invented.facts(1)
    facts.add(scope_of("alice"), [NewFact(topic=invented.topic(n), text=next(texts)) for n in range(FACTS)])
    client, note = Api("alice", "agent").client, recording.note

    def milliseconds(name, queries):
        """For each call: the time of the request, and that of storing its trace."""
        start = time.thread_time()
        for number, query in enumerate(queries):
            # Each session has five turns.
            body = {"query": query, "session": f"{name}-{number // 5}"}
            answer = client.post("/api/v1/context", body, "application/json", HTTP_HOST="localhost")
            assert answer.json()["fact_ids"]
        served = time.thread_time()
        recording.flush()
        return 1000 * (served - start) / CALLS, 1000 * (time.thread_time() - served) / CALLS

    rounds = []
    for number in range(ROUNDS):
        recording.note = lambda *arguments: None
        plain, _ = milliseconds(number, [next(texts) for _ in range(CALLS)])
        recording.note = note
        rounds.append((plain, *milliseconds(number, [next(texts) for _ in range(CALLS)])))
    plain, traced, storing = map(statistics.median, zip(*rounds, strict=True))
    print(f"Without tracing {plain:.2f} ms, with it {traced:.2f} ms ({traced / plain - 1:+.1%}).")
    print(f"Storing takes another {storing:.2f} ms for each trace ({storing / plain:.1%}).")


if __name__ == "__main__":
    main()
