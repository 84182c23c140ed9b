"""Whether one text restates one claim of a forgotten fact."""

from dataclasses import dataclass
from enum import Enum, auto

import regex

from memoryhub.meaning.details import changed
from memoryhub.meaning.evidence import (
    Odds,
    coverage,
    entailment,
    likeness,
    said_of_oneself,
    with_entailment,
)
from memoryhub.meaning.judge import RESTATES, score
from memoryhub.meaning.models import ENTAILS, Models
from memoryhub.meaning.scripts import word_count
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.words import USER, key_terms

# A text is stopped from this score on.
RESTATED = -0.5
# A sentence or clause that was cut out of a fact, or out of a new text, has lost its context and needs more.
CUT_CLAIM, CUT_TEXT = 4.0, 2.5
# A message says more than the fact, which lowers its score. It also has to speak of the right person.
IN_A_MESSAGE = 1.0
# The log-odds of entailment that a part of a fact needs.
FOLLOWS = 2.5
# A pair that would pass with these log-odds from the entailment model is not put to it.
_HOPED_FOR = (1.5, 0.0, 0.0)
# The longer two texts are, the nearer they must be for the entailment model to be asked.
NEAR_IF_SHORT, NEARER_IF_LONG, NEARER_IF_CUT = 0.55, 0.4, 0.3

# A short heading or a lead-in, such as "**How to apply:**", stands in many notes.
_LABEL = regex.compile(r"^#+ |[:：][*_]*$")


@dataclass(frozen=True)
class Piece:
    """A text, or a sentence or a clause of it."""

    source: int  # The text's position among its like.
    text: str
    whole: bool  # Whether it stands by itself.


class Way(Enum):
    REWORDING = auto()  # The text says the claim in like words, or translates it.
    OTHER_WORDS = auto()  # It says a short fact in quite other words.
    PART = auto()  # It follows from the claim, and has few words of its own.


def says_something(text: str) -> bool:
    is_label = word_count(text) <= 4 and _LABEL.search(text)
    return word_count(text) > 1 and not is_label and bool(key_terms(text))


def is_correction(text: str, claim: str) -> bool:
    """True for what needs no model: the same words around another figure, or C# for C++."""
    differing = key_terms(text) ^ key_terms(claim)
    if len(differing) == 2 and len({term.rstrip("+#") for term in differing}) == 1:
        return True
    return all(term[0].isdigit() for term in differing) and changed(claim, text, "number")


def ways(models: Models, text: Piece, claim: Piece, nearness: float) -> set[Way]:
    """How the text could restate the claim, going by their words. With no way, the costly model is spared."""
    covered, reverse = coverage(models, text.text, claim.text), coverage(models, claim.text, text.text)
    # One word is more often a title than a statement, unless it is a rare word of the claim.
    if word_count(text.text) == 1 and min(reverse.share, reverse.weight) < 0.9:
        return set()
    found = set()
    near_enough = NEAR_IF_SHORT + NEARER_IF_LONG * max(covered.length, reverse.length)
    if not (text.whole and claim.whole):
        near_enough += NEARER_IF_CUT
    if nearness + covered.share / 2 >= near_enough:
        found.add(Way.REWORDING)
    elif claim.whole and text.whole and covered.length < 0.3 and word_count(text.text) <= 10:
        found.add(Way.OTHER_WORDS)
    has_parts = not claim.whole or (word_count(claim.text) > 5 and reverse.weight < covered.weight)
    if text.whole and has_parts and nearness >= 0.38 and reverse.share >= 0.55 + 0.3 * reverse.length:
        found.add(Way.PART)
    return found


def restates(models: Models, text: Piece, claim: Piece, possible: set[Way], *, said: bool) -> bool:
    """Each direction of entailment is asked for only if it can still change the answer."""
    alike = likeness(models, text.text, claim.text)
    needed = RESTATED + CUT_CLAIM * (not claim.whole) + CUT_TEXT * (not text.whole) - IN_A_MESSAGE * said

    def is_reworded(forward: Odds, back: Odds) -> bool:
        measures = with_entailment(alike, forward, back)
        if possible == {Way.PART} or (measures["denied_in_its_words"] and not said):
            return False
        return score(RESTATES, measures) > needed

    forward = None
    if is_reworded(_HOPED_FOR, _HOPED_FOR):
        [forward] = entailment(models, [(text.text, claim.text)], said=said)
    # A clause that follows from a fact is too often a commonplace, so it must state the claim.
    if not text.whole and (forward is None or forward[ENTAILS] < 0):
        return False
    if Way.PART not in possible and not (forward and is_reworded(forward, _HOPED_FOR)):
        return False
    [back] = entailment(models, [(claim.text, text.text)], said=said)
    is_part = Way.PART in possible and back[ENTAILS] > FOLLOWS
    if not (is_part or (forward and is_reworded(forward, back))):
        return False
    is_in_its_words = back[ENTAILS] * alike["share_back"] > 2
    return not said or is_in_its_words or _speaks_of_someone(models, text.text, claim.text)


def _speaks_of_someone(models: Models, message: str, claim: str) -> bool:
    """False for a message that is only on a claim's subject, as "Asthma is a lung condition" is."""
    if USER.search(message) or leading_name(models, claim):
        return True
    return said_of_oneself(models, message, claim) >= -1
