"""Whether two texts put the same verb at different times. The models take "is reading" for "has read"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from memoryhub.meaning.words import stem

# "Reads" and "is reading" are one time, and so are "read", "has read" and "used to read".
Time = Literal["now", "done", "was going on", "to come"]

_IRREGULAR = {
    form: verb
    for verb, *forms in map(
        str.split,
        """become became, begin began begun, break broke broken, bring brought, build built, buy bought,
        catch caught, choose chose chosen, come came, cut cut, do done, draw drew drawn, drink drank drunk,
        drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found,
        fly flew flown, get got gotten, give gave given, go went gone, grow grew grown, hear heard, hold held,
        keep kept, know knew known, lead led, learn learnt, leave left, lend lent, lose lost, make made, meet met,
        pay paid, put put, quit quit, read read, rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden,
        run ran, see saw seen, seek sought, sell sold, send sent, set set, shoot shot, sing sang sung, sit sat,
        sleep slept, speak spoke spoken, spend spent, stand stood, swim swam swum, take took taken, teach taught,
        tell told, think thought, undergo underwent undergone, wake woke woken, wear wore worn, win won,
        write wrote written""".split(","),
    )
    for form in forms
}
_IS, _WAS, _HAS = {"am", "is", "are", "m", "re"}, {"was", "were"}, {"has", "have", "ve"}
# After these a word is no verb, or has no time of its own.
_TIMELESS = set(
    "a an the my his her their our s of to be get gets can could may might must should would".split()
)
_ADVERB = re.compile(
    r"\b(?:(?!family)\w{3,}ly|not|never|still|now|already|just|also|always|often)\b|n['’]t\b"
)
_LASTING = re.compile(r"\bsince\b|\bfor (?:\w+ ){0,3}(?:year|month|week)s?\b")


def retimed(text: str, claim: str) -> bool:
    """Whether the text has one of the claim's verbs, but not at the time at which the claim has it."""
    said = _times(text)
    return any(verb in said and times - said[verb] for verb, times in _times(claim).items())


def _times(text: str) -> dict[str, set[Time]]:
    found = defaultdict(set)
    for sentence in re.split(r"[.!?;] ", _ADVERB.sub("", text.lower())):
        words = re.findall(r"[a-z]+", sentence)
        verbs = list(_verbs(words, lasting=bool(_LASTING.search(sentence))))
        # "Reading Dune" is a note of what goes on, unless it opens a story: "Wanting more, she quit".
        if words and words[0].endswith("ing") and all(time == "now" for _, time in verbs):
            verbs.append((stem(words[0]), "now"))
        for verb, time in verbs:
            found[verb].add(time)
    return found


def _verbs(words: list[str], *, lasting: bool) -> Iterator[tuple[str, Time]]:
    for at, word in enumerate(words):
        before = ["", "", "", *words[max(at - 3, 0) : at]][-3:]
        if word in _IS | _WAS | _HAS | {"had"}:
            # These are everywhere, so each counts as one verb with what follows it.
            rest = [each for each in words[at + 1 : at + 3] if each not in ("a", "an", "the")]
            if rest and before[-1] not in _TIMELESS | _HAS | {"will"}:
                verb = "be" if word in _IS | _WAS else "have"
                yield f"{verb} {rest[0]}", "now" if word in _IS | _HAS else "done"
        elif time := _time(word, *before, lasting=lasting):
            yield stem(_IRREGULAR.get(word, word)), time


def _time(word: str, third: str, second: str, last: str, *, lasting: bool) -> Time | None:
    """The time of a word that may be a verb, going by its form and the three words before it."""
    if last == "to" and second == "used":
        return None if third in _IS | _WAS else "done"
    if last in ("will", "ll") or (second, last) in (("going", "to"), ("will", "be")):
        return "to come"
    if last in _TIMELESS:
        return None
    if word.endswith("ing"):
        if last in _WAS or (second, last) == ("had", "been"):
            return "was going on"
        return "now" if last in _IS | {"been"} else None
    if word.endswith("ed") or word in _IRREGULAR:
        if last == "being":
            return "now" if second in _IS else "was going on" if second in _WAS else None
        # "Is based" is a state, "has lived there since May" goes on, and "I read" may be either.
        unchanged = _IRREGULAR.get(word) == word and last in ("i", "we", "they", "do", "does")
        return None if last in _IS or unchanged or (lasting and last in _HAS | {"been"}) else "done"
    if last == "did":
        return "done"
    return "now" if word.endswith("s") or last in ("i", "we", "they", "do", "does") else None
