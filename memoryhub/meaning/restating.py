"""Whether one text restates one claim of a forgotten fact."""

from dataclasses import dataclass
from enum import Enum, auto

import regex

from memoryhub.meaning.details import changed
from memoryhub.meaning.evidence import Measures, compare, coverage, may_follow, said_of_oneself
from memoryhub.meaning.judge import RESTATES, score
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import UNSPACED, word_count
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.words import USER, key_terms

# A text is stopped from this score on. In words that the vectors do not find alike, it needs more.
RESTATED = -0.2
RESTATED_IN_OTHER_WORDS = 2.0
# A message says more than the fact, which lowers its score. It also has to speak of the right person.
RESTATED_IN_A_MESSAGE = -1.0
# The log-odds of entailment that a clause or a part needs.
FOLLOWS = 1.0

_UNCAPITALISED = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]|\b[\p{{Ll}}\p{{Lo}}\p{{M}}]+\b")


@dataclass(frozen=True)
class Piece:
    """A text, or a sentence or a clause of it."""

    source: int  # The text's position among its like.
    text: str
    whole: bool  # Whether it stands by itself.


class Way(Enum):
    REWORDING = auto()  # The text says the whole fact in like words.
    OTHER_WORDS = auto()  # It says a short fact in quite other words.
    TRANSLATION = auto()  # It says a long fact in another language.
    CLAUSE = auto()  # It says one of the fact's sentences or clauses.
    PART = auto()  # It follows from the fact, and has few words of its own.


def says_something(text: str) -> bool:
    return word_count(text) > 1 and bool(key_terms(text))


def is_correction(text: str, claim: str) -> bool:
    """True for what needs no model: the same words around another figure, or C# for C++."""
    differing = key_terms(text) ^ key_terms(claim)
    if len(differing) == 2 and len({term.rstrip("+#") for term in differing}) == 1:
        return True
    return all(term[0].isdigit() for term in differing) and changed(claim, text, "number")


def ways(models: Models, text: Piece, claim: Piece, nearness: float) -> set[Way]:
    """How the text could restate the claim, going by their words. With no way, the costly model is spared.

    Long texts on one theme half say each other, so the longer they are, the more words they must share.
    """
    covered, reverse = coverage(models, text.text, claim.text), coverage(models, claim.text, text.text)
    # One word is more often a title than a statement, unless it is a rare word of the claim.
    if word_count(text.text) == 1 and min(reverse.share, reverse.weight) < 0.9:
        return set()
    found = set()
    length, longest = reverse.length, max(covered.length, reverse.length)
    if not text.whole:
        # A clause that was cut out of a text has lost its context.
        length, longest = 1, longest + 0.3 * covered.length
    if claim.whole and nearness + covered.share / 2 >= 0.55 + 0.55 * longest:
        found.add(Way.REWORDING)
    elif claim.whole and text.whole and covered.length < 0.3 and word_count(text.text) <= 10:
        found.add(Way.OTHER_WORDS)
    is_long = min(covered.length, reverse.length) > 0.3
    if text.whole and is_long and nearness >= 0.5 and _share_no_language(text.text, claim.text):
        found.add(Way.TRANSLATION)
    if not claim.whole and min(nearness, 1) + covered.share >= min(1.5 + 0.7 * length, 1.97):
        found.add(Way.CLAUSE)
    has_parts = not claim.whole or (word_count(claim.text) > 5 and reverse.weight < covered.weight)
    if text.whole and has_parts and nearness >= 0.38 and reverse.share >= 0.55 + 0.3 * length:
        found.add(Way.PART)
    return found


def _share_no_language(first: str, second: str) -> bool:
    """Two long texts in one language have small words or characters in common, whatever they are about."""
    ours, theirs = (set(_UNCAPITALISED.findall(text)) for text in (first, second))
    # These two are words of many languages.
    return not (ours & theirs) - {"a", "in"}


def restates(models: Models, text: str, claim: str, possible: set[Way], *, said: bool) -> bool:
    if possible == {Way.OTHER_WORDS} and not may_follow(models, text, claim, said=said):
        return False
    [measures] = compare(models, [(text, claim)], said=said)
    if not any(_holds(way, measures, said=said) for way in possible):
        return False
    return not (said and _only_touches_on(models, text, claim, measures))


def _holds(way: Way, measures: Measures, *, said: bool) -> bool:
    both_ways = min(measures["follows"], measures["follows_back"])
    match way:
        case Way.TRANSLATION:
            return both_ways > 1.5 or (both_ways > -1 and measures["cosine"] > 0.82)
        case Way.PART:
            return measures["follows_back"] > FOLLOWS
        case Way.CLAUSE:
            return measures["follows"] > FOLLOWS
        case Way.OTHER_WORDS:
            return score(RESTATES, measures) > RESTATED_IN_OTHER_WORDS
    # With all the claim's words in the text, as in "Son has asthma", likeness tells nothing.
    if not said and measures["share"] > 0.97 and max(measures["follows"], measures["follows_back"]) < 0:
        return False
    # However long it is, a claim is restated by a text that entails it in nearly its words, or that equals it.
    if both_ways > 1.5 and measures["cosine"] > 0.92:
        return True
    if measures["follows"] > 3 and min(measures["share"], measures["cosine"]) > 0.85:
        return True
    return score(RESTATES, measures) > (RESTATED_IN_A_MESSAGE if said else RESTATED)


def _only_touches_on(models: Models, message: str, claim: str, measures: Measures) -> bool:
    """Whether a message is on the subject of a claim about the user, as "Asthma is a lung condition" is."""
    if USER.search(message) or leading_name(models, claim) or measures["follows_back_in_its_words"] > 2:
        return False
    return said_of_oneself(models, message, claim) < -1
