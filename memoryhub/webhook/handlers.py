"""Sending an announcement, signed as Standard Webhooks are."""

import base64
import hmac
import json
import time
from contextlib import suppress

from django.conf import settings

from memoryhub.core.errors import Unavailable
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import RetryLater, job

TIMEOUT_SECONDS = 5
PAUSES = (5, 60, 600)
SECRET_PREFIX = "whsec_"


def _key(secret: str) -> bytes:
    """The standard writes a secret as its prefix and the key in base64. Any other secret is its own key."""
    if secret.startswith(SECRET_PREFIX):
        with suppress(ValueError):
            return base64.b64decode(secret.removeprefix(SECRET_PREFIX) + "==")
    return secret.encode()


def _signature(content: str) -> str:
    digest = hmac.digest(_key(settings.WEBHOOK_SECRET), content.encode(), "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


@job("webhook.send")
def send(job: Job) -> None:
    import httpx  # Slow to import, and most installations have no webhook.

    if not (url := settings.WEBHOOK_URL):
        return
    data = {"owner": job.scope.owner.key, **job.arguments}
    body = json.dumps({"type": "inbox.added", "timestamp": job.created_at.isoformat(), "data": data})
    now = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "webhook-id": job.id,
        "webhook-timestamp": now,
        "webhook-signature": _signature(f"{job.id}.{now}.{body}"),
    }
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as reply:
            if reply.is_success:
                return
        cause = f"HTTP {reply.status_code}"
    except httpx.HTTPError as error:
        cause = type(error).__name__  # Its message could quote the URL, which may hold a secret.
    if job.attempt <= len(PAUSES):
        raise RetryLater(PAUSES[job.attempt - 1])
    raise Unavailable(f"The webhook was not delivered ({cause}).")
