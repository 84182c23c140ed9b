"""Reading an owner's tombstones from the database, through a cache in each process."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache
from django.db.models import QuerySet

from memoryhub.meaning.models import Models
from memoryhub.memory.forgetting.lineage import carried_lines
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones
from memoryhub.memory.judged import Store
from memoryhub.memory.models import RECALLED, Cause, Fact, Source, Status, Suspect
from memoryhub.memory.revisions import Revision
from memoryhub.owners.scope import Scope

# A quote with fewer bytes could mean something else in another place.
SHORTEST_QUOTE = 15


def with_tombstones(scope: Scope) -> QuerySet[Fact]:
    return scope.rows(Fact).filter(status__in=[Status.FORGOTTEN, Status.ERASED]).exclude(tombstone="")


def quotes_of(sources: QuerySet[Source]) -> list[str]:
    """The quotes that these sources' facts rest on."""
    quotes = sources.exclude(fact__cause=Cause.UNSUPPORTED).exclude(quote="").values_list("quote", flat=True)
    return [quote for quote in quotes if len(quote.encode()) >= SHORTEST_QUOTE]


def let_in_parts(tombstone_ids: Collection[str] | QuerySet[Fact, Any]) -> dict[str, list[str]]:
    """By the id of a tombstone, the texts that it held and that a person let in."""
    found = defaultdict(list)
    let_in = Fact.objects.filter(held_by__gt="", held_by__in=tombstone_ids, status__in=RECALLED)
    for tombstone_id, text in let_in.values_list("held_by", "text"):
        found[tombstone_id].append(text)
    return dict(found)


def _load(scope: Scope, revision: Revision, models: Models | None) -> Tombstones:
    facts = with_tombstones(scope)
    items = Tombstone.of_each(facts.exclude(cause=Cause.CONTESTED))
    literal = literal_beside_verified(scope, Tombstone.of_each(facts.filter(cause=Cause.CONTESTED)))
    # Whether a contested tombstone counts depends on other facts, so every text meets it anew.
    items += [item._replace(number=revision.tombstones_changed) for item in literal]
    store = (
        Store(scope.owner.id, scope.owner.secret, revision.generation, models.tag.hex()) if models else None
    )
    sources = Source.objects.filter(fact__in=facts.exclude(cause=Cause.CONTESTED))
    suspects = scope.rows(Suspect).exclude(fingerprint="").values_list("fingerprint", flat=True)
    return Tombstones(
        scope.owner.secret,
        items,
        models,
        quotes=quotes_of(sources),
        let_in=let_in_parts(facts.values("id")),
        suspects={*suspects, *carried_lines(scope, sources.filter(fact__status=Status.FORGOTTEN))},
        number=revision.tombstones_changed,
        store=store,
    )


def literal_beside_verified(scope: Scope, contested: Sequence[Tombstone]) -> list[Tombstone]:
    """An agent's tombstone that seems to cover a verified fact still stops its own wording, unless that fact has it."""
    if not contested:
        return []
    verified = list(
        scope.rows(Fact).filter(verified=True, status__in=RECALLED).values_list("text", flat=True)
    )
    found = []
    for item in contested:
        alone = Tombstones(scope.owner.secret, [item._replace(literal=True)], None)
        if not any(alone.judge(verified)) and not any(map(alone.wordings.stand_in, verified)):
            found += alone.items
    return found


class _Cached(NamedTuple):
    # What the tombstones were loaded for. They are loaded again when it differs.
    stamp: object
    tombstones: Tombstones

    def size(self) -> int:
        return 100 + len(self.tombstones.items)


_cache: LRUCache[str, _Cached] = LRUCache(100_000, _Cached.size)
_lock = threading.Lock()


def tombstones_of(scope: Scope, revision: Revision, models: Models | None) -> Tombstones:
    """The owner's tombstones that are in force, from this process's cache if that is current."""
    if not revision.tombstones_changed:
        return Tombstones(scope.owner.secret, [], None)
    stamp = (revision.tombstones_changed, revision.generation, models)
    with _lock:
        cached = _cache.get(scope.owner.id)
    if cached and cached.stamp == stamp:
        return cached.tombstones
    cached = _Cached(stamp, _load(scope, revision, models))
    if cached.size() <= _cache.maxsize:
        with _lock:
            _cache[scope.owner.id] = cached
    return cached.tombstones
