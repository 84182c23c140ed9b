"""Facts of one topic that say the same, or that cannot both be true."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memoryhub.meaning.details import missing, values
from memoryhub.meaning.evidence import coverage
from memoryhub.meaning.judge import preserved
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import readable, word_count
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.words import key_terms
from memoryhub.normalize import fold_accents, strip_full_stop

# A rule may apply a merge with nobody looking, so it takes more than a rewrite needs to go unflagged.
MERGE = 1.5
# The entailment model overlooks a lost aside, so the words that a merge loses must be few, or have near ones.
MOST_GAPS = 0.8
# The entailment model reads this many words of each text of a pair.
MAX_WORDS = 80


@dataclass(frozen=True)
class Merge:
    keep: int
    drop: list[int]


def duplicates(models: Models | None, texts: Sequence[str], vectors: np.ndarray | None) -> list[Merge]:
    """Disjoint groups, in each of which the kept text says all that the dropped ones do."""
    copies = defaultdict(list)
    for at, text in enumerate(texts):
        copies[strip_full_stop(text)].append(at)
    groups = {first: rest for first, *rest in copies.values()}
    if models is not None:
        covers = _covers(models, texts, vectors, list(groups))
        # Of two texts that say the same, the one that says most stays, and among those the oldest.
        for keep in sorted(covers, key=lambda at: (-len(covers[at]), -len(key_terms(texts[at])), at)):
            for drop in covers[keep] if keep in groups else ():
                # Entailment is not quite transitive, so a text that has taken in others stays.
                if groups.get(drop) == copies[strip_full_stop(texts[drop])][1:]:
                    groups[keep] += [drop, *groups.pop(drop)]
    return [Merge(keep, sorted(drop)) for keep, drop in sorted(groups.items()) if drop]


def _covers(
    models: Models, texts: Sequence[str], vectors: np.ndarray | None, rows: list[int]
) -> dict[int, list[int]]:
    """For each text, the others of which it says everything."""
    # "Ben likes sushi" does not say "Likes sushi" where another fact tells of "brother Ben".
    others = {name for text in texts for name in values(text, "name")}
    pairs = [
        (keep, drop)
        for pair in neighbours(models, texts, vectors, rows, count=4, least=0.6)
        for keep, drop in (pair, pair[::-1])
        if _may_cover(models, texts[keep], texts[drop], others)
    ]
    scores = preserved(models, [(texts[keep], texts[drop]) for keep, drop in pairs])
    covers = defaultdict(list)
    for (keep, drop), score in zip(pairs, scores, strict=True):
        if score > MERGE:
            covers[keep].append(drop)
    return covers


def _may_cover(models: Models, keep: str, drop: str, other_people: set[str]) -> bool:
    if len(key_terms(drop) - key_terms(keep)) > 8 or missing(drop, keep, "name") or missing(drop, keep, "date"):
        return False
    if missing(drop, keep, "number") or leading_name(models, drop) not in keep:
        return False
    subject = leading_name(models, keep)
    if fold_accents(subject) in other_people and subject not in drop:
        return False
    return coverage(models, keep, drop).gaps <= MOST_GAPS


def neighbours(
    models: Models,
    texts: Sequence[str],
    vectors: np.ndarray | None,
    rows: Sequence[int],
    *,
    count: int,
    least: float,
) -> dict[tuple[int, int], float]:
    """Each of these rows that the models can read, with its nearest few, and their cosines."""
    rows = [at for at in rows if readable(texts[at]) and word_count(texts[at]) <= MAX_WORDS]
    own = models.complete([texts[at] for at in rows], None if vectors is None else vectors[rows])
    found = {}
    for start in range(0, len(rows), 256):
        for at, cosines in enumerate(own[start : start + 256] @ own.T, start):
            cosines[at] = -2
            for other in np.argpartition(-cosines, min(count, len(rows)) - 1)[:count]:
                if cosines[other] >= least:
                    found[rows[min(at, other)], rows[max(at, other)]] = float(cosines[other])
    return found
