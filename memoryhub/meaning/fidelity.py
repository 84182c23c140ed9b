"""What a rewrite loses or invents, and whether a quote supports a fact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memoryhub.meaning.details import changed, missing
from memoryhub.meaning.evidence import compare_with_message, coverage
from memoryhub.meaning.judge import SUPPORTS, preserved, score
from memoryhub.meaning.languages import readable
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import (
    is_joined,
    passages,
    phrases,
    runs_of_clauses,
    sentences,
    word_count,
)
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.sure_duplicates import is_sure_duplicate
from memoryhub.meaning.words import key_terms
from memoryhub.normalize import fold_accents, strip_full_stop

# The scores that a claim needs to count as kept, and a quote to count as support.
PRESERVED = 0.5
SUPPORTED = -0.8
# A fact that goes with nothing in its place is seldom a duplicate, and often has a look-alike.
DUPLICATED = 2.0
# An unchanged fact can stand in for a text only if it is this near.
STANDS_IN = 0.5
MAX_JOINED = 6
# The entailment model reads this many words of a claim beside as many of a premise.
MAX_CLAIM_WORDS = 80

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_AROUND_A_QUOTE = "\"'.,;:!?。、؟،।"


@dataclass(frozen=True)
class Flags:
    before: list[list[str]]  # For each text: nothing, "lost", "doubtful" or "unsure".
    after: list[list[str]]  # For each text: nothing, "invented" or "unsure".


class Checker:
    """Checks hunks against one list of unchanged facts, which it prepares once."""

    def __init__(self, models: Models | None, unchanged: Sequence[str], vectors: np.ndarray | None) -> None:
        self.models, self.unchanged, self.vectors = models, unchanged, vectors
        self._standing = {strip_full_stop(text): at for at, text in enumerate(unchanged)}

    def check(self, before: Sequence[str], after: Sequence[str]) -> Flags:
        """The flags of one hunk. They rest on that hunk and the unchanged facts alone."""
        models = self.models
        lost, invented = (
            self._unless_copied(before, after, "lost"),
            self._unless_copied(after, before, "invented"),
        )
        if models is not None and ["unsure"] in lost + invented:
            near = [self.unchanged[at] for at in self._nearby(models, [*before, *after])]
            _settle(models, before, after, near, lost, "lost")
            _settle(models, after, before, near, invented, "invented")
            # The judge takes a text with no subject to be about whoever the other names.
            left = key_terms(" ".join([*after, *near]))
            for text, flags in zip(before, lost, strict=True):
                name = "" if flags or strip_full_stop(text) in self._standing else leading_name(models, text)
                if name and key_terms(name) - left:
                    flags.append("lost")
            if after and set(after) <= set(before):
                self._doubt_duplicates(models, before, [*after, *near], lost)
        return Flags(lost, invented)

    def _doubt_duplicates(
        self, models: Models, before: Sequence[str], staying: list[str], lost: list[list[str]]
    ) -> None:
        """A hunk that writes nothing new takes facts for duplicates, which are often only look-alikes."""
        copied = {*map(strip_full_stop, staying), *self._standing}
        for text, flags in zip(before, lost, strict=True):
            if flags or strip_full_stop(text) in copied:
                continue
            if not any(is_sure_duplicate(models, other, text) for other in staying):
                flags.append("doubtful")

    def standing_in(self, text: str) -> list[int]:
        """For a text that can go without loss: the unchanged fact that says it, or the few that do together."""
        if strip_full_stop(text) in self._standing:
            return [self._standing[strip_full_stop(text)]]
        if self.models is None:
            return []
        near = self._nearby(self.models, [text])
        scores = preserved(self.models, [(self.unchanged[at], text) for at in near])
        alone = [at for at, odds in zip(near, scores, strict=True) if odds > DUPLICATED]
        if alone or not near:
            return alone
        # Erasure follows these links, so a neighbour that has none of the text's words must not be one.
        together = _together(text, [self.unchanged[at] for at in near], range(len(near)))
        return sorted(near[at] for at in together)

    def _unless_copied(self, texts: Sequence[str], others: Sequence[str], flag: str) -> list[list[str]]:
        copied = {strip_full_stop(text) for text in others}
        doubt = "unsure" if others or self.unchanged else flag
        return [
            [] if form in copied or form in self._standing else [doubt]
            for form in map(strip_full_stop, texts)
        ]

    def _nearby(self, models: Models, texts: list[str]) -> list[int]:
        """The few unchanged facts that could stand in for any of the texts."""
        if not self.unchanged:
            return []
        rows: Sequence[int] = range(len(self.unchanged))
        if self.vectors is None:
            # Embedding hundreds of facts for one hunk would cost seconds.
            wanted = set().union(*map(key_terms, texts))
            rows = sorted(rows, key=lambda at: -len(wanted & key_terms(self.unchanged[at])))
            rows = rows[: 8 + 2 * len(texts)]
            others = models.embed_again([self.unchanged[at] for at in rows])
        else:
            others = self._vectors
        chosen = set()
        for cosines in models.embed_again(texts) @ others.T:
            close = np.flatnonzero(cosines >= STANDS_IN)
            chosen.update(close[np.argsort(-cosines[close])[:2]].tolist())
        return [rows[at] for at in sorted(chosen) if readable(self.unchanged[rows[at]])]

    @cached_property
    def _vectors(self) -> np.ndarray:
        assert self.models is not None
        return self.models.complete(self.unchanged, self.vectors)


def check(
    models: Models | None,
    before: Sequence[str],
    after: Sequence[str],
    unchanged: Sequence[str],
    unchanged_vectors: np.ndarray | None = None,
) -> Flags:
    """`Checker.check`, for a single hunk."""
    return Checker(models, unchanged, unchanged_vectors).check(before, after)


def supports(models: Models | None, quote: str, fact: str, message: str = "") -> bool | None:
    """Whether a user's words bear out a fact about them. None is unsure.

    The quote is read with the rest of its sentences in the message, so that "vegetarian" cannot be cut
    out of "my sister is vegetarian".
    """
    said = quoted(quote, message or quote)
    if not said:
        return False
    if strip_full_stop(said) == strip_full_stop(fact):
        return True
    # An address or an amount that the user never gave is what an injected instruction would add.
    source = message or said
    if missing(fact, source, "code") or (missing(fact, source, "number") and changed(fact, said, "number")):
        return False
    if models is None or not readable(said) or not readable(fact):
        return None
    likest = sorted(passages(said, 120), key=lambda passage: -coverage(models, passage, fact).share)
    return any(score(SUPPORTS, compare_with_message(models, each, fact)) > SUPPORTED for each in likest[:3])


def quoted(quote: str, message: str) -> str:
    """The message's own sentences in which the quote stands, or nothing if it is not there."""
    parts = sentences(message)
    forms = [_as_quoted(part) for part in parts]
    wanted = _as_quoted(quote).strip(_AROUND_A_QUOTE)
    start = "".join(forms).find(wanted)
    if start < 0 or not wanted:
        return ""
    touched, at = [], 0
    for part, form in zip(parts, forms, strict=True):
        if at < start + len(wanted) and at + len(form) > start:
            touched += part.split()
        at += len(form)
    return " ".join(touched)


def _as_quoted(text: str) -> str:
    """Models change case, spacing and the shape of apostrophes when they quote."""
    return "".join(fold_accents(text).translate(_STRAIGHT).split())


def _settle(
    models: Models,
    texts: Sequence[str],
    others: Sequence[str],
    near: list[str],
    flags: list[list[str]],
    flag: str,
) -> None:
    """Replace each "unsure" in `flags` by what the models find, where they can read all that matters."""
    read = [text for text in others if readable(text)]
    claims = {at: _claims(text) for at, text in enumerate(texts) if flags[at] and readable(text)}
    claims = {
        at: own for at, own in claims.items() if max(word_count(each) for each in own) <= MAX_CLAIM_WORDS
    }
    distinct = list(dict.fromkeys(claim for own in claims.values() for claim in own))
    if others and key_terms(" ".join(others)) <= key_terms(" ".join(texts)):
        # With no new word on the other side, a clause that is gone was not reworded.
        left = key_terms(" ".join(others))
        distinct = [claim for claim in distinct if not _cut(claim, left)]
    sources = [part for text in read + near for part in passages(text, MAX_CLAIM_WORDS)]
    kept = _stated(models, distinct, sources, DUPLICATED if flag == "lost" and not others else PRESERVED)
    for at, own in claims.items():
        if kept.issuperset(own):
            flags[at] = []
        elif len(read) == len(others):
            flags[at] = [flag]


def _cut(claim: str, left: set[str]) -> bool:
    shares = [len(own & left) / len(own) for clause in phrases(claim) if (own := key_terms(clause))]
    return bool(shares) and max(shares) == 1 and min(shares) <= 0.5


def _stated(models: Models, claims: list[str], sources: list[str], needed: float) -> set[str]:
    """The claims that the sources state. Most are settled by their first premise."""
    verbatim = {strip_full_stop(sentence) for source in sources for sentence in sentences(source)}
    # Sentences that were only joined or parted, with their capitals, need no model.
    verbatim |= {run for sentence in verbatim for run in runs_of_clauses(sentence) if word_count(run) > 3}
    stated = {claim for claim in claims if is_joined(strip_full_stop(claim), verbatim)}
    premises = _premises(models, [claim for claim in claims if claim not in stated], sources)
    while pairs := [(own.pop(0), claim) for claim, own in premises.items() if own and claim not in stated]:
        scores = preserved(models, pairs)
        stated |= {claim for (_, claim), odds in zip(pairs, scores, strict=True) if odds > needed}
    return stated


def _claims(text: str) -> list[str]:
    """A text's sentences must each survive. Fragments such as "1. tag" are not judged alone."""
    found = sentences(text)
    return found if found and all(word_count(sentence) >= 3 for sentence in found) else [text]


def _premises(models: Models, claims: list[str], sources: list[str]) -> dict[str, list[str]]:
    """For each claim, the texts that might state it: the nearest, and those that have its words together."""
    if not sources or not claims:
        return {}
    has = [key_terms(source) for source in sources]
    cosines = np.zeros((len(claims), 1))
    if len(sources) > 1:
        cosines = models.embed_again(claims) @ models.embed_again(sources).T
    found = {}
    for claim, row in zip(claims, cosines, strict=True):
        wanted = key_terms(claim)
        order = np.argsort(-row - [len(wanted & own) / max(len(wanted), 1) for own in has]).tolist()
        together = _together(claim, sources, order)
        joined = [
            " ".join(strip_full_stop(sources[at]) + "." for at in sorted(some))
            for some in (together, order[:2])
            if len(some) > 1
        ]
        found[claim] = list(dict.fromkeys([sources[order[0]], *joined, *(sources[at] for at in order[1:2])]))
    return found


def _together(claim: str, sources: list[str], order: Sequence[int]) -> list[int]:
    """The few sources that have the claim's words between them. Each one adds a word."""
    wanted = key_terms(claim)
    chosen: list[int] = []
    left = {at: key_terms(sources[at]) for at in order}
    while left and len(chosen) < MAX_JOINED:
        best = max(left, key=lambda at: len(wanted & left[at]))
        if not wanted & left[best]:
            break
        chosen.append(best)
        wanted -= left.pop(best)
    return chosen
