import os
import signal
import sys
import threading
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from contextlib import suppress

from django.db import DatabaseError, InterfaceError, connection

from memoryhub.jobs.registry import QUEUES
from memoryhub.management import base
from memoryhub.memory import flushing


class Command(base.Command):
    help = "Start a Celery worker and its sweeper, with or without Redis."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", choices=QUEUES, help="take only agent runs, or only upkeep")
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, *, queue: str | None, supervised: bool, **options: object) -> None:
        from memoryhub.jobs.celery import app, stop_sweeper

        if supervised and hasattr(os, "nice"):
            os.nice(3)  # Requests come first. More would starve the jobs on a busy machine.
        if not supervised:
            self.check()
        signalled, stopping = threading.Event(), threading.Event()

        def stop(*_: object) -> None:
            signalled.set()
            stopping.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        worker = app.WorkController(
            queues=[queue] if queue else QUEUES,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        flushing.keep_flushing()
        _set_when_done(worker.start, stopping)
        if supervised:
            # Standard input closes when the parent dies, even by kill -9.
            _set_when_done(sys.stdin.read, stopping)
        else:
            self.stdout.write("The worker is running. Ctrl-C stops it.")
            self.stdout.flush()
        connection.close()
        stopping.wait()
        with suppress(DatabaseError, InterfaceError):  # Then their leases run out instead.
            stop_sweeper()
            flushing.flush_all()
        # Jobs survive interruption and have just been handed back, so their threads are not waited for.
        os._exit(0 if signalled.is_set() else 1)


def _set_when_done(work: Callable[[], object], event: threading.Event) -> None:
    """Run `work` in a thread, and set the event when it returns or raises."""

    def run() -> None:
        try:
            work()
        finally:
            event.set()

    threading.Thread(target=run, daemon=True).start()
