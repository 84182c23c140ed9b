"""Facts of one topic that say the same, or that cannot both be true."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memoryhub.meaning import voice
from memoryhub.meaning.details import values
from memoryhub.meaning.evidence import Measures, Pair, length, likeness, measure
from memoryhub.meaning.judge import odds, preserved
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import readable
from memoryhub.meaning.words import key_terms, words
from memoryhub.normalize import strip_full_stop

# A rule may apply a merge with nobody looking, so it takes more than a rewrite needs to go unflagged.
MERGE = 3.0
MERGE_KEEPING_EVERY_WORD = 2.0
CONFLICT = 0.0

_BAR_A_MERGE = "strangers text_about_other claim_about_other opposite tense_changed degree_added".split()
_DENIES = re.compile(r"\b(?:avoid|dislik|hate|stopped|quit|gave up|former)", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|again|these days|instead|new|moved|relocated|switched|changed|migrated|replaced"
    r"|quit|stopped|gave up|given up|left|sold|became|joined|started|got|bought|adopted|promoted|graduated"
    r"|postponed|rescheduled|cancell?ed|called off|broke up|raised|cut|went (?:up|down)|extended|\w+graded|updated)\b",
    re.IGNORECASE,
)
# Of these a person can have many at once.
_MANY = re.compile(
    r"\b(?:likes|loves|enjoys|dislikes|hates|avoids|speaks|knows|plays|owns|collects|takes|visited|attended|met"
    r"|allergic|learning|reading|wants to|has an?|has been|can|went to|believes|values|finds|feels)\b",
    re.IGNORECASE,
)
# Of these a person has one, under words too different for vectors to connect.
_ONE = [
    re.compile(rf"\b(?:{pattern})", re.IGNORECASE)
    for pattern in (
        r"(?:lives|living|based|resides) in|(?<!line )(?<!was )(?:moved|relocated) to (?-i:[A-Z])(?!\w+day)",
        r"works (?:at|for|as)|new job|employed|joined (?-i:[A-Z])|unemployed|retired|became an? ",
        r"vegetarian|vegan|pescatarian|(?:eats?|eating) (?:meat|fish|steak)",
        r"single\b|married|divorced|engaged|dating|broke up",
    )
]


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
                if drop in groups and all(
                    strip_full_stop(texts[at]) == strip_full_stop(texts[drop]) for at in groups[drop]
                ):
                    groups[keep] += [drop, *groups.pop(drop)]
    return [Merge(keep, sorted(drop)) for keep, drop in sorted(groups.items()) if drop]


def conflicts(
    models: Models | None, texts: Sequence[str], vectors: np.ndarray | None
) -> list[tuple[int, int]]:
    """Pairs that seem unable to both be true, the lower position first. They are only suggestions."""
    if models is None:
        return []
    rows = [at for at, text in enumerate(texts) if readable(text)]
    near = _neighbours(models, texts, vectors, rows, count=2, least=0.3)
    suspects = {
        pair for pair, cosine in near.items() if _may_conflict(texts[pair[0]], texts[pair[1]], cosine)
    }
    for pattern in _ONE:
        about = [at for at in rows if pattern.search(texts[at])]
        suspects |= set(_neighbours(models, texts, vectors, about, count=2, least=-1))
    pairs = sorted(suspects)
    measures = measure_conflicts(models, [(texts[a], texts[b]) for a, b in pairs])
    return [pair for pair, found in zip(pairs, measures, strict=True) if odds("conflicts", found) > CONFLICT]


def measure_conflicts(models: Models, pairs: Sequence[tuple[str, str]]) -> list[Measures]:
    """The usual measures, with the text that tells of a change as the premise, and a few of their own."""
    ordered = [(a, b) if _CHANGE.search(a) and not _CHANGE.search(b) else (b, a) for a, b in pairs]
    measures = measure(models, [Pair.of(models, *pair) for pair in ordered])
    return [
        (found or {})
        | {
            "changes": float(sum(bool(_CHANGE.search(text)) for text in pair) == 1),
            "many": float(all(_MANY.search(text) for text in pair)),
            "one": float(any(all(pattern.search(text) for text in pair) for pattern in _ONE)),
            "same_start": float(_start(pair[0]) == _start(pair[1])),
            "denial": float(_denies(pair[0]) != _denies(pair[1])),
        }
        for pair, found in zip(ordered, measures, strict=True)
    ]


def _start(text: str) -> list[str]:
    return [word for word in words(text) if word != "user"][:1]


def _denies(text: str) -> bool:
    return bool(values(text, "negation") or _DENIES.search(text))


def _may_conflict(first: str, second: str, cosine: float) -> bool:
    ours, theirs = key_terms(first), key_terms(second)
    shared = len(ours & theirs) / max(len(ours), len(theirs), 1)
    terse = min(len(ours), len(theirs)) <= 5
    if terse and (_CHANGE.search(first) or _CHANGE.search(second)):
        return True
    return (
        strip_full_stop(first) != strip_full_stop(second)
        and cosine >= 0.5
        and shared >= (0.25 if terse else 0.5)
    )


def _covers(
    models: Models, texts: Sequence[str], vectors: np.ndarray | None, rows: list[int]
) -> dict[int, list[int]]:
    """For each text, the others of which it says everything."""
    near = _neighbours(models, texts, vectors, [at for at in rows if readable(texts[at])], count=4, least=0.5)
    pairs = [(a, b) for pair in near for a, b in (pair, pair[::-1]) if _may_cover(models, texts[a], texts[b])]
    # "Ben likes sushi" does not say "Likes sushi" where another fact tells of "brother Ben".
    others = {name for text in texts for name in values(text, "name")}
    pairs = [(a, b) for a, b in pairs if _subject(models, texts[a]) & others <= set(words(texts[b]))]
    scores = preserved(models, [(texts[a], texts[b]) for a, b in pairs], _leaves_no_gap)
    covers = defaultdict(list)
    for (keep, drop), score in zip(pairs, scores, strict=True):
        whole = key_terms(texts[drop]) <= key_terms(texts[keep])
        if score > (MERGE_KEEPING_EVERY_WORD if whole else MERGE):
            covers[keep].append(drop)
    return covers


def _leaves_no_gap(measures: Measures) -> bool:
    """The entailment model overlooks a lost aside, so each word of a longer text needs a near one."""
    if any(measures[name] for name in _BAR_A_MERGE):
        return False
    short = not length(measures) and not measures["compound"]
    return likeness(measures) >= 1.3 and (short or measures["claim_worst"] >= 0.55)


def _may_cover(models: Models, keep: str, drop: str) -> bool:
    ours, theirs = key_terms(keep), key_terms(drop)
    if len(theirs) > len(ours) + 2 or len(theirs - ours) > 4 or _denies(keep) != _denies(drop):
        return False
    return key_terms(" ".join(values(drop, "name") | _subject(models, drop))) <= ours


def _subject(models: Models, text: str) -> set[str]:
    return set(words(voice.leading_name(models, text) or ""))


def _neighbours(
    models: Models,
    texts: Sequence[str],
    vectors: np.ndarray | None,
    rows: list[int],
    *,
    count: int,
    least: float,
) -> dict[tuple[int, int], float]:
    """Each of these rows with its nearest few, and their cosines."""
    known = None if vectors is None else vectors[rows]
    own = voice.impersonal(models, models.complete([texts[at] for at in rows], known))
    found = {}
    for start in range(0, len(rows), 256):
        for at, cosines in enumerate(own[start : start + 256] @ own.T, start):
            cosines[at] = -2
            for other in np.argpartition(-cosines, min(count, len(rows)) - 1)[:count]:
                if cosines[other] >= least:
                    found[rows[min(at, other)], rows[max(at, other)]] = float(cosines[other])
    return found
