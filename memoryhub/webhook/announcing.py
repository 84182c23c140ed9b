from collections.abc import Sequence

from django.conf import settings

from memoryhub.jobs.queue import enqueue
from memoryhub.owners.scope import Scope


def announce(scope: Scope, kind: str, ids: Sequence[str]) -> None:
    """Queue an announcement. Call this in the transaction that puts these items in the inbox."""
    if settings.WEBHOOK_URL and ids:
        # The shared key sends one at a time, so a slow receiver holds a single worker slot.
        # No waiting job is reused, since looking for one would read the whole backlog.
        enqueue(scope, "webhook.send", {"kind": kind, "ids": list(ids)}, key="webhook", reuse=False)
