"""The timer that stores what a process has noted off the request's path: traces, vectors and verdicts."""

import logging
import threading
from itertools import count

from django.db import connection

from memoryhub.memory import judged, recency, vectors
from memoryhub.memory.traces import recording

log = logging.getLogger(__name__)

# Each step, with the seconds between its runs.
STEPS = {recording.flush: 1, vectors.flush: 1, judged.flush: 1, recency.flush: recency.SECONDS}


def flush_all() -> None:
    """A process calls this before it ends."""
    for step in STEPS:
        step()


def keep_flushing() -> None:
    threading.Thread(target=_loop, name="flushing", daemon=True).start()


def _loop() -> None:
    for second in count(1):
        threading.Event().wait(1)
        for step, seconds in STEPS.items():
            try:
                if second % seconds == 0:
                    step()
            except Exception:
                log.exception("Could not store what %s had noted.", step.__module__)
                connection.close()
