"""The facts that were merged into others: what goes with an erased one, and what must come back."""

from collections.abc import Collection

from memoryhub.memory.models import LIVE, Cause, Fact, Source, Status
from memoryhub.owners.scope import Scope


def _parts(fact_ids: Collection[str]) -> set[str]:
    return set(Source.objects.filter(fact_id__in=fact_ids).exclude(via="").values_list("via", flat=True))


def ancestors(fact_ids: Collection[str]) -> set[str]:
    """At every remove."""
    found: set[str] = set()
    while fact_ids := _parts(fact_ids) - found:
        found |= fact_ids
    return found


def stranded(scope: Scope, going: Collection[str], spared: Collection[str]) -> list[str]:
    """The facts that stay, and are in memory only as part of one that goes."""
    level = {key for key, fact in scope.each(Fact, going).items() if fact.status in LIVE}
    found = _parts(going).intersection(spared)
    while level:
        parts = _parts(level) - found
        found |= parts
        level = parts.intersection(going)
    left = scope.each(Fact, found.difference(going)).values()
    return sorted(fact.id for fact in left if (fact.status, fact.cause) == (Status.SUPERSEDED, Cause.MERGED))
