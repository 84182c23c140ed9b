"""The Celery app. `memoryhub worker` starts it, and so does `celery -A memoryhub.jobs.celery worker`."""

import logging
import os
import ssl
from importlib import import_module
from typing import Any

import django
import redis
from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections
from kombu import Queue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
django.setup()

from memoryhub.jobs import registry, runner
from memoryhub.jobs.sweeper import Sweeper, share

log = logging.getLogger(__name__)

TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
# Named after the database, so that installations which share a Redis do not take each other's messages.
REDIS_OPTIONS = {
    "global_keyprefix": f"{settings.DATABASES['default']['NAME']}:",
    "socket_keepalive": True,
    **TIMEOUTS,
}

# Without options kombu accepts any certificate. Options in the URL, such as ssl_ca_certs, take the place of these.
VERIFIED_TLS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}

# Celery's Django fix-up would run the system checks again and reconnect for every task.
app = Celery("memoryhub", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost",
    broker_transport_options=REDIS_OPTIONS if settings.REDIS_URL else {"polling_interval": 0.02},
    broker_use_ssl=settings.REDIS_URL.startswith("rediss://") and VERIFIED_TLS,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_queues=[Queue(name, routing_key=name) for name in registry.QUEUES],
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=settings.WORKER_SLOTS,
    worker_enable_remote_control=False,
    # The sweeper sends no more than there are slots, so a prefetch limit would only add delay.
    worker_prefetch_multiplier=0,
)
sweepers: list[Sweeper] = []


@app.task(name="memoryhub.run_job")
def run_job(job_id: str) -> None:
    close_old_connections()
    runner.run(job_id)


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""


def broker_answers() -> bool:
    if not settings.REDIS_URL:
        return True
    try:
        with redis.Redis.from_url(settings.REDIS_URL, retry=None, **TIMEOUTS) as client:
            return bool(client.ping())
    except redis.RedisError as error:
        log.error("Redis (MEMORYHUB_REDIS_URL) does not answer, so jobs wait: %s", error)
        return False


@signals.worker_init.connect
def start_sweeper(sender: Any, **_: Any) -> None:
    if settings.LLM:
        # pydantic-ai's modules import each other, so two jobs that imported it at once could both fail.
        import_module("memoryhub.llm.vendor")
    slots = share(int(sender.concurrency), list(app.amqp.queues.consume_from))
    sweepers.append(
        Sweeper(slots, lambda job_id, queue: run_job.apply_async([job_id], queue=queue), broker_answers)
    )
    sweepers[-1].start()


@signals.worker_shutdown.connect
def stop_sweeper(**_: Any) -> None:
    while sweepers:
        sweepers.pop().stop()
