"""Idempotent writes: the effect and its stored reply commit together."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from django.db import IntegrityError
from pydantic import BaseModel

from memoryhub.core import limits
from memoryhub.core.errors import HubError, Invalid, Recorded
from memoryhub.core.sql import insert, select
from memoryhub.core.transactions import has_written, one_transaction, writing
from memoryhub.owners.models import Owner, Reply
from memoryhub.owners.scope import Scope
from memoryhub.owners.tokens import digest

Answer = tuple[int, Any]
FollowUp = tuple[Callable[[], None], Callable[[], BaseModel]]

_follow_ups: ContextVar[list[FollowUp] | None] = ContextVar("follow_ups", default=None)


class _Failed(Exception):
    """Rolls back whatever a failed request wrote, and carries its answer out."""


def once(
    scope: Scope,
    *,
    caller: str,
    key: str,
    request: str,
    act: Callable[[], Answer],
    sift: Callable[[Any], Any],
) -> Answer:
    """Run `act`, unless `caller` has used this key for this owner: then answer as the first time.

    If something has been forgotten since, that answer goes through `sift`.
    """
    key = digest(f"{caller}\n{scope.owner.key}\n{limits.checked(key, 'Idempotency-Key', limits.KEY)}")
    if earlier := _stored_reply(key, request, sift):
        return earlier
    follow_ups: list[FollowUp] = []
    try:
        with one_transaction():
            status, body = _run(act, follow_ups)
            if not has_written():
                return status, body  # A read is answered afresh.
            with writing():
                scope.lock_owner()
                request_digest = digest(scope.owner.secret + request)
                (owner,) = select(Owner, "id = %s", scope.owner.id)
                reply = Reply(owner=owner, key=key, request=request_digest, status=status, body=body)
                reply.tombstones_changed = owner.tombstones_changed
                insert([reply])
    except (_Failed, HubError, IntegrityError) as error:
        # An identical request may have won the race, and so have caused the failure.
        if earlier := _stored_reply(key, request, sift):
            return earlier
        if not isinstance(error, _Failed):
            raise
        status, body = error.args
        return status, body
    for work, answer in follow_ups:
        work()
        with writing():  # Read under the lock, so that no erasure is written over.
            scope.lock_owner()
            body = answer().model_dump(mode="json")
            Reply.objects.filter(key=key).update(body=body)
    return status, body


def after_commit(work: Callable[[], None], answer: Callable[[], BaseModel]) -> BaseModel:
    """Answer a request that has written, and still has `work` that runs models and so must hold no lock.

    With a key the write is still open, so `work` waits for its commit, and the reply is then renewed.
    """
    if (follow_ups := _follow_ups.get()) is None:
        work()
    else:
        follow_ups.append((work, answer))
    return answer()


def _run(act: Callable[[], Answer], follow_ups: list[FollowUp]) -> Answer:
    token = _follow_ups.set(follow_ups)
    try:
        status, body = act()
    except Recorded as refusal:
        return refusal.status, {"detail": str(refusal)}
    finally:
        _follow_ups.reset(token)
    if status >= 400:
        raise _Failed(status, body)
    return status, body


def _stored_reply(key: str, request: str, sift: Callable[[Any], Any]) -> Answer | None:
    for reply in select(Reply, "key = %s", key):
        if reply.request != digest(reply.owner.secret + request):
            raise Invalid("This Idempotency-Key was used for a different request.")
        outdated = reply.tombstones_changed != reply.owner.tombstones_changed
        return reply.status, sift(reply.body) if outdated else reply.body
    return None
