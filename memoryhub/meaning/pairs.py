"""Facts of one topic that say the same, or that cannot both be true."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import ne

import numpy as np
import regex

from memoryhub.meaning.details import missing, values
from memoryhub.meaning.evidence import compare, coverage, may_follow
from memoryhub.meaning.judge import PRESERVES, altered, differ_in_tense, score
from memoryhub.meaning.languages import readable
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import MARKUP, is_prose, phrases, word_count
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.words import USER, key_terms, terms, words
from memoryhub.normalize import fold_accents, strip_full_stop

# A rule may apply a merge with nobody looking, so it takes more than a rewrite needs to go unflagged.
MERGE = 1.3
NOTE_MERGE = 2.8
# The entailment model overlooks a lost aside, so each word that a merge loses needs a near one in its place.
NEAR_WORD = 0.45
# The entailment model reads this many words of each text of a pair.
MAX_WORDS = 80

# What follows one of these adds to a statement, and does not change it.
_SET_OFF = regex.compile(r"[,;.，；。] ?\D| [-–—(]| and ")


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
    covers = defaultdict(list)
    for pair, cosine in neighbours(models, texts, vectors, rows, count=4, least=0.45).items():
        # The vectors of very short texts can lie far apart, though they say the same.
        if cosine < min(0.3 + 0.04 * max(word_count(texts[at]) for at in pair), 0.6):
            continue
        for keep, drop in (pair, pair[::-1]):
            kept, dropped = texts[keep], texts[drop]
            if _same_details(models, kept, dropped, others) and _says_all(models, kept, dropped, cosine):
                covers[keep].append(drop)
    return covers


def _same_details(models: Models, keep: str, drop: str, other_people: set[str]) -> bool:
    lost, added = key_terms(drop) - key_terms(keep), key_terms(keep) - key_terms(drop)
    if len(lost) > 8 or missing(drop, keep, "date"):
        return False
    # A translation shares no word, and may spell its names in other ways.
    if missing(drop, keep, "name") and lost != key_terms(drop):
        return False
    # One word for another makes the next entry of a list, or "at most" of "at least".
    if len(lost) == len(added) == 1 and sum(map(ne, keep.split(), drop.split())) == 1:
        return False
    # In a short text, a figure that the kept one spells out is left to the models.
    if missing(drop, keep, "number") and (missing(keep, drop, "number") or word_count(drop) > 8):
        return False
    ours, theirs = leading_name(models, keep), leading_name(models, drop)
    if theirs:
        return theirs == ours or (not ours and theirs in keep)
    return ours in drop or fold_accents(ours) not in other_people


def _says_all(models: Models, keep: str, drop: str, cosine: float) -> bool:
    if not (is_prose(keep) and is_prose(drop)):
        return _note_says_all(models, keep, drop)
    if differ_in_tense(keep, drop):
        return False
    covered = coverage(models, keep, drop)
    one_clause = len(phrases(drop)) == 1
    if not covered.farthest and cosine >= 0.6 and _same_statement(models, keep, drop):
        return _kept(models, keep, drop) > MERGE
    # With a word of its own, a text merges only if both are short and each says all that the other does.
    # One way alone, the model takes "I am a boy" to follow from "I have a brother".
    if not one_clause or max(word_count(drop), word_count(keep)) > 9:
        return False
    needed = MERGE + 2.5 * covered.length * (covered.farthest > 0.2)
    return all(_kept(models, *pair) > needed for pair in ((keep, drop), (drop, keep)))


def _note_says_all(models: Models, keep: str, drop: str) -> bool:
    """In a terse note one word can change all, as from "verify" to "verified", and the model does not see it."""
    kept, dropped = (words(USER.sub("", text)) for text in (keep, drop))
    goes_on = fold_accents(keep).removeprefix(fold_accents(strip_full_stop(drop)))
    if sorted(kept) == sorted(dropped) or (len(goes_on) < len(keep) and _SET_OFF.match(goes_on)):
        return _kept(models, keep, drop) > MERGE
    if max(word_count(keep), word_count(drop)) > 5 or MARKUP.search(keep + drop):
        return False
    if coverage(models, keep, drop).farthest > NEAR_WORD:
        return False
    return all(_kept(models, *pair) > NOTE_MERGE for pair in ((keep, drop), (drop, keep)))


def _kept(models: Models, keep: str, drop: str) -> float:
    """Most neighbours are no duplicates, which half of the judge's work is enough to show."""
    if altered(keep, drop) or not may_follow(models, keep, drop, said=False):
        return -math.inf
    # A rewrite gets the benefit of the doubt outside English. A merge, which nobody asked for, gets none.
    [measures] = compare(models, [(keep, drop)])
    return score(PRESERVES, measures | {"beyond_ascii": 0, "follows_beyond_ascii": 0})


def _same_statement(models: Models, keep: str, drop: str) -> bool:
    """A few words that turn up in the middle of a longer text are seldom the same statement there."""
    ours, theirs = (
        terms(USER.sub("", text).removeprefix(leading_name(models, text))) for text in (keep, drop)
    )
    opening = theirs[:2]
    return ours[: len(opening)] == opening or coverage(models, drop, keep).share >= 0.6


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
