"""Bearer tokens. Only a hash is stored, so a token is shown once."""

import hashlib
import secrets
import threading
import time
from contextlib import suppress
from datetime import timedelta

from cachetools import LRUCache
from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import Forbidden, Invalid, Throttled, Unauthenticated
from memoryhub.core.sql import select
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Owner, Role, Token
from memoryhub.owners.scope import Actor, Scope, record, valid_key

ROLES = (Role.AGENT, Role.REVIEWER)

_calls: LRUCache[tuple[str, int], int] = LRUCache(10_000)
_calls_lock = threading.Lock()


def digest(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def create(*, actor: Actor, name: str, role: str, owner_key: str | None) -> tuple[Token, str]:
    """The row and its secret. `owner_key=None` makes a token for every owner."""
    if role not in ROLES:
        raise Invalid("A token's role is agent or reviewer.")
    secret = f"mh_{secrets.token_urlsafe(32)}"
    token = Token(
        name=limits.checked(name, "token name", limits.TITLE).strip(),
        digest=digest(secret),
        hint=secret[:7],
        role=role,
        created_by=str(actor),
        owner_key=None if owner_key is None else valid_key(owner_key),
    )
    with writing():
        token.save()
        _record(actor, "token.created", token)
    return token, secret


def revoke(token: Token, *, actor: Actor) -> None:
    with writing():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            _record(actor, "token.revoked", token)


def _record(actor: Actor, kind: str, token: Token) -> None:
    owner = Owner.objects.filter(key=token.owner_key).first()
    record(actor, kind, owner=owner, name=token.name, role=token.role)


def authenticate(header: str) -> Token:
    """The token that an Authorization header names."""
    scheme, _, secret = header.strip().partition(" ")
    token = next(iter(select(Token, "digest = %s AND revoked_at IS NULL", digest(secret.strip()))), None)
    if scheme.lower() != "bearer" or token is None:
        raise Unauthenticated("Send a valid token as 'Authorization: Bearer TOKEN'.")
    _count_call(token)
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=5):
        with suppress(OperationalError), writing():  # Reads go on while the disk is full.
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def note_answer(token: Token, status: int) -> None:
    """Record how a new token's calls fare. Once one has succeeded, this costs nothing."""
    if token.has_connected or token.first_status == status:
        return
    with suppress(OperationalError, InterfaceError), writing():
        Token.objects.filter(pk=token.pk).exclude(first_status__lt=400).update(first_status=status)


def _count_call(token: Token) -> None:
    minute = (token.id, int(time.time() // 60))
    with _calls_lock:
        _calls[minute] = calls = _calls.get(minute, 0) + 1
    if calls > settings.REQUESTS_PER_MINUTE:
        raise Throttled(
            f"This token is past its limit of {settings.REQUESTS_PER_MINUTE:,} requests a minute."
        )


def scope_for(token: Token, named: list[str]) -> Scope:
    """`named` are the request's `owner` parameters. An empty one counts as left out, as any parameter does."""
    named = [key for key in named if key]
    if len(set(named)) > 1:
        raise Invalid("The owner parameter is given more than once.")
    key = valid_key(named[0] if named else token.owner_key)
    if token.owner_key not in (None, key):
        raise Forbidden("This token is for another owner.")
    return Scope.of(key, actor=Actor("token", token.name), role=Role(token.role))
