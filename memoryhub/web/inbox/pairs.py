"""Facts that a later one probably outdates, as rows of the inbox."""

from dataclasses import dataclass

from django.db.models import Q

from memoryhub.core.sql import select
from memoryhub.memory.models import Fact, Pair, Source
from memoryhub.web.searching import contains


@dataclass
class Side:
    label: str
    fact: Fact
    # The latest source that stands.
    source: Source | None


@dataclass
class PairDetails:
    version: str
    sides: list[Side]


def matching(words: str) -> Q:
    fields = (f"{side}__{field}" for side in ("first", "second") for field in ("text", "topic__title"))
    return Q(*(contains(field, words) for field in fields), _connector=Q.OR)


def details(pairs: list[Pair]) -> dict[str, PairDetails]:
    fact_ids = [fact_id for pair in pairs for fact_id in (pair.first_id, pair.second_id)]
    latest = "id IN (SELECT MAX(id) FROM memory_source WHERE fact_id IN (%s) AND NOT undone GROUP BY fact_id)"
    sources = {source.fact_id: source for source in select(Source, latest, fact_ids)}
    return {
        pair.id: PairDetails(
            pair.version,
            [
                Side("Earlier", pair.earlier, sources.get(pair.earlier.id)),
                Side("Later", pair.later, sources.get(pair.later.id)),
            ],
        )
        for pair in pairs
    }


def outcomes(pairs: list[Pair]) -> dict[str, str]:
    found = {}
    for pair in Pair.objects.filter(pk__in=[pair.id for pair in pairs]).select_related("first", "second"):
        if pair.verdict == Pair.Verdict.BOTH_TRUE:
            found[pair.id] = "Both are true."
        elif pair.first.replaced_by or pair.second.replaced_by:
            found[pair.id] = "Replaced."
    return found
