"""The facts that were merged into others: what goes with a forgotten or erased one, and what must come back."""

from collections.abc import Collection

from memoryhub.memory.models import LIVE, Cause, Fact, FactVersion, Source, Status
from memoryhub.owners.scope import Scope


def _parts(fact_ids: Collection[str]) -> set[str]:
    return set(Source.objects.filter(fact_id__in=fact_ids).exclude(via="").values_list("via", flat=True))


def _certain_heirs(part: Fact) -> set[str]:
    """The facts that a merged fact is known to have gone into.

    Release 0.1.0 named every neighbour of a dropped fact as its heir when no single one said the same. So of
    several heirs, only those count that the merge itself wrote.
    """
    if len(part.merged_into) < 2:
        return set(part.merged_into)
    merged_in = FactVersion.objects.filter(fact=part, cause=Cause.MERGED).values("number")
    written = FactVersion.objects.filter(fact_id__in=part.merged_into, version=1, number__in=merged_in)
    return set(written.values_list("fact_id", flat=True))


def descendants(scope: Scope, fact_ids: Collection[str], *, certain: bool = True) -> dict[str, str]:
    """Each fact that one of these was merged into, at every remove, with the one that it descends from."""
    found: dict[str, str] = {}
    level = {fact_id: fact_id for fact_id in fact_ids}
    while level:
        parts = scope.each(Fact.objects.only("owner", "merged_into"), level).values()
        level = {
            heir: level[part.id]
            for part in parts
            for heir in (_certain_heirs(part) if certain else part.merged_into)
            if heir not in found
        }
        found |= level
    return found


def ancestors(scope: Scope, fact_ids: Collection[str]) -> set[str]:
    """The facts that were merged into these, at every remove."""
    found: set[str] = set()
    while fact_ids:
        parts = scope.each(Fact, _parts(fact_ids) - found).values()
        fact_ids = {part.id for part in parts if not _certain_heirs(part).isdisjoint(fact_ids)}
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
