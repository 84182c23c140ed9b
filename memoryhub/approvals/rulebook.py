"""The rules in force, compiled and cached in each process."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache
from django.db import connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memoryhub.approvals.matching.index import Index
from memoryhub.approvals.matching.rules import Call, Match, Matcher, matches
from memoryhub.approvals.models import Rule, Rulebook
from memoryhub.core.ids import new_id
from memoryhub.owners.scope import Scope, ScopeBreach

CACHED_RULES = 100_000


class _Cached(NamedTuple):
    stamp: str
    rules: Index


_cache: LRUCache[str, _Cached] = LRUCache(CACHED_RULES, getsizeof=lambda cached: cached.rules.size + 10)
_lock = threading.Lock()


def in_force() -> QuerySet[Rule]:
    return Rule.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=timezone.now()),
        Q(max_uses=None) | Q(uses__lt=F("max_uses")),
        status=Rule.Status.ACTIVE,
    )


def restamp(owner_id: str | None) -> None:
    """Call this in the transaction that changes an owner's rules, or with None the installation's."""
    book = Rulebook(key=owner_id or Rulebook.INSTALLATION, owner_id=owner_id, stamp=new_id())
    Rulebook.objects.bulk_create(
        [book], update_conflicts=True, update_fields=["stamp"], unique_fields=["key"]
    )


def _indexes(scope: Scope) -> Iterator[Index]:
    with connection.cursor() as cursor:
        query = "SELECT key, owner_id, stamp FROM approvals_rulebook WHERE key IN (%s, %s)"
        cursor.execute(query, [scope.owner.id, Rulebook.INSTALLATION])
        stamps = cursor.fetchall()
    for key, owner_id, stamp in stamps:
        with _lock:
            cached = _cache.get(key)
        if cached is None or cached.stamp != stamp:
            rules = list(in_force().filter(owner_id=owner_id))
            if any(rule.owner_id not in (None, scope.owner.id) for rule in rules):
                raise ScopeBreach
            cached = _Cached(stamp, Index(rule.matcher() for rule in rules))
            with _lock:
                _cache[key] = cached
        yield cached.rules


@dataclass(frozen=True)
class InForce:
    """An owner's rules and the installation's, as they were at one moment."""

    indexes: Sequence[Index]

    def __bool__(self) -> bool:
        return any(index.size for index in self.indexes)

    def matching(self, call: Call) -> list[Match]:
        """The rules that match a call, the deciding one first."""
        now = timezone.now()
        found = (rule for index in self.indexes for rule in index.candidates(call))
        return matches((rule for rule in found if rule.expires_at is None or rule.expires_at > now), call)


EMPTY = InForce(())


def of(scope: Scope) -> InForce:
    return InForce(list(_indexes(scope)))


def matching(scope: Scope, call: Call) -> list[Match]:
    return of(scope).matching(call)


def spend(rule: Matcher) -> bool:
    """Count one use, unless the rule has changed or run out since it was read. Call inside `writing()`."""
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE approvals_rule SET uses = uses + 1, last_used_at = %s"
            " WHERE id = %s AND version = %s AND (max_uses IS NULL OR uses < max_uses)"
            " RETURNING owner_id, uses",
            [connection.ops.adapt_datetimefield_value(timezone.now()), rule.id, rule.version],
        )
        row = cursor.fetchone()
    if row is None:
        return False
    owner_id, uses = row
    if uses == rule.max_uses:
        restamp(owner_id)
    return True
