"""Puts two texts in one voice, so that "I'm vegan", "Is vegan" and "Ana is vegan" can be compared."""

import re
from functools import cache

import numpy as np

from memoryhub.meaning.details import plain_figures
from memoryhub.meaning.models import Models, unit
from memoryhub.meaning.scripts import clauses, main_clauses
from memoryhub.meaning.words import STOP_WORDS
from memoryhub.normalize import strip_invisible

_STAND_INS = ("Sam", "Alex", "Robin")
_MARK = "\ue000"

_USER = re.compile(
    r"\b(?:(?:[Tt]h(?:e|is) )?[Uu]ser)\b(?! (?:passwords?|interface|accounts?|names?|ids?|data)\b)"
)
_FIRST_PERSON = [
    (re.compile(rf"\b(?:{pattern})\b"), replacement)
    for pattern, replacement in [
        (r"[Ii]'m|[Ii] am|Im|[Ww]e're|[Ww]e are", f"{_MARK} is"),
        (r"[Ii]'ve|[Ii] have|[Ww]e've|[Ww]e have", f"{_MARK} has"),
        (r"[Ii]'d|[Ww]e'd", f"{_MARK} would"),
        (r"[Ii]'ll|[Ww]e'll", f"{_MARK} will"),
        (r"[Ii] don't|[Ii] do not", f"{_MARK} does not"),
        (r"(?<!ype )(?<!ar )I|(?<![\w.])i(?= \w)|me|myself|[Ww]e", _MARK),
        (r"[Mm]y|[Oo]ur", f"{_MARK}'s"),
    ]
]
# How a bullet with no subject starts.
_VERB = re.compile(
    r"""(?:(?:Always|Never|Usually|Often|Rarely|Recently|Normally|Currently|Really|Only|Now|Still|No\ longer)\ )?
    (?i:is|was|has|had|does|did|can|cannot|will|would|went|got|grew|gave|took|left|quit|bought|sold|lost|won
    |spent|met|[a-z]{2,}ed|goes|studies|flies|teaches|watches|coaches
    |(?:like|love|hate|dislike|prefer|enjoy|want|need|live|work|use|own|play|speak|drink|eat|avoid|take|run
    |drive|read|write|keep|know|make|earn|pay|plan|maintain|manage|support|collect|wear|wake|get|give|grow
    |smoke|swim|cycle|commute|sing|meet|visit|believe|think|feel|find|follow|attend|suffer|rent|owe|look)s)
    (?:n't)?\b(?!\ (?:is|are|must|should)\b|:)""",
    re.VERBOSE,
)
_ADJECTIVE = re.compile(r"(?:Allergic|Afraid|Fluent|Interested|Married|Based|Born|Keen|Fond) ")
_BAN = re.compile(r"No (?!one|longer)[a-z]+ (?:before|after|on|at|in|during) (?!.*\b(?:is|are|was|were)\b)")
_OPENING = re.compile(rf"(?:^|(?<=\. )){_MARK}(?:'s)? ")
_LEADING_WORD = re.compile(r"([A-Z][^\W\d_A-Z]+)(?:'s)? (?=[a-z])")
_KIN = (
    "mother|mum|mom|father|dad|parent|sister|brother|sibling|son|daughter|child|children|kid|wife|husband|spouse"
    "|partner|boyfriend|girlfriend|aunt|uncle|cousin|niece|nephew|grand[a-z]+|friend|colleague|coworker|boss"
    "|manager|neighbou?r|flatmate|roommate|landlord|dog|cat"
)
_ANY_KIN = re.compile(rf"\b(?:{_KIN}|boy|girl|married|dating)s?\b", re.IGNORECASE)
_KIN_SUBJECT = re.compile(rf"(?:\S+'s (?:\w+ )?|His |Her |Their )?(?:{_KIN})s?\b(?! and )", re.IGNORECASE)

_SUBJECT = re.compile(
    rf"(?:{_MARK}|I|(?:The u|U)ser|(?!{_VERB.pattern})[A-Z][a-z]+(?=\ {_VERB.pattern}))(?=\ )", re.VERBOSE
)

# A word is a name if it lies nearer the first list than the second.
_NAMES = """anna james priya omar mei carlos sofia ivan fatima tom lucy kenji amara noah elena raj steve greg phil
    doug ken jeff andy mike pete luke sean kyle jake josh carl earl don ned hal vic beth kate jill joy tess jen
    jun li abdul kofi anil emre pavel nils luc"""
_THINGS = """berlin canada meat backup python meeting salary green friday music project spanish dark code google work
    nurse teacher title nickname curry pasta aspirin asthma party sprint mongo nginx trello honda nike madrid
    hiking desk bank loan lease ticket schedule laptop editor tone format hobby baby wine
    possibly rather first young great elder four allow"""


def one_voice(models: Models, first: str, second: str) -> tuple[str, str, bool]:
    """Both texts with their person replaced by a mark, and whether they start with two different names."""
    texts = [_marked(first), _marked(second)]
    names = [leading_name(models, text) for text in texts]
    strangers = bool(names[0] and names[1] and names[0] != names[1])
    texts = [text if name else _with_subject(text) for text, name in zip(texts, names, strict=True)]
    for own, name in enumerate(names):
        other = texts[1 - own]
        # Beside "the user" in one text, a name is someone else's.
        if name and _MARK not in texts[own] and (name in other) != (_MARK in other):
            texts = [re.sub(rf"\b{name}\b", _MARK, text) for text in texts]
    if (_MARK in texts[0]) != (_MARK in texts[1]) and not any(names):
        # A note such as "Native Polish speaker" names nobody, so it could never entail a text that does.
        texts = [_OPENING.sub("", text) for text in texts]
    return texts[0], texts[1], strangers


def without_subject(text: str) -> str:
    """A text from `one_voice` without its person, whose name would make any two texts look alike."""
    return re.sub(rf"{_MARK}(?:'s)? ?", "", text)


def spoken(first: str, second: str) -> tuple[str, str]:
    """Texts from `one_voice` with a name for their person, which the entailment model reads best."""
    name = next((name for name in _STAND_INS if name not in first + second), "Someone")
    return first.replace(_MARK, name), second.replace(_MARK, name)


def impersonal(models: Models, vectors: np.ndarray) -> np.ndarray:
    """The vectors without what the word "user" adds to them: `without_subject` at no cost."""
    user = models.embed_words(["user"])[0]
    return unit(vectors - np.einsum("ij,j->i", vectors, user)[:, None] * user)


def statements(sentence: str) -> list[str]:
    """The sentence's clauses. One that starts with a verb gets the sentence's subject, if that is plain."""
    found = clauses(sentence)
    if len(found) < 2:
        return found
    if len(main := main_clauses(sentence)) > 1:
        found = list(dict.fromkeys(main + found))
    subject = _KIN_SUBJECT.match(sentence) or _SUBJECT.match(sentence)
    return [
        f"{subject[0]} {clause}" if subject and clause[:1].islower() and _VERB.match(clause) else clause
        for clause in found
    ]


def personal(text: str) -> bool:
    """Whether a text from `one_voice` speaks of or to a person, unlike "Lyon is in France"."""
    return _MARK in text or bool(re.search(r"(?i)\b(?:you|your|he|she|his|her)\b", text))


def about_someone_else(text: str, other: str) -> bool:
    """Whether the text is about a relative or the like, and the other text mentions none."""
    subject = _KIN_SUBJECT.match(text)
    # In "Mum says I'm diabetic" the person is still spoken of.
    return bool(subject and _MARK not in text[subject.end() :] and not _ANY_KIN.search(other))


def as_speaker(models: Models, said: str, fact: str) -> tuple[str, str]:
    """Like `one_voice`, for a message and a fact about whoever wrote it."""
    fact = _marked(fact)
    if _MARK not in fact and (name := leading_name(models, fact)):
        fact = re.sub(rf"\b{name}\b", _MARK, fact)
    return _marked(said), _with_subject(fact)


def leading_name(models: Models, text: str) -> str | None:
    """The person's name that the text starts with, if it seems to start with one."""
    match = _LEADING_WORD.match(text)
    if not match or _ADJECTIVE.match(text):
        return None
    word = match[1].lower()
    if (
        word in STOP_WORDS
        or word in ("no", "not", "nobody", "someone", "everyone")
        or _ANY_KIN.fullmatch(word)
    ):
        return None
    likeness = models.embed_words([word])[0] @ _name_direction(models)
    # A word that the model hardly knows, right before a verb, is likelier a name than it looks.
    unknown = models.rarity(word) == 1 and (match[0].endswith("'s ") or _VERB.match(text, match.end()))
    return match[1] if likeness > (0.09 if _VERB.match(text) else 0 if unknown else 0.015) else None


@cache
def _name_direction(models: Models) -> np.ndarray:
    return models.embed(_NAMES.split()).mean(axis=0) - models.embed(_THINGS.split()).mean(axis=0)


def _marked(text: str) -> str:
    text = _USER.sub(_MARK, plain_figures(strip_invisible(text)).replace("’", "'"))
    for pattern, replacement in _FIRST_PERSON:
        text = pattern.sub(replacement, text)
    return text


def _with_subject(text: str) -> str:
    if _MARK in text:
        return text
    if _BAN.match(text):
        return f"{_MARK} avoids {text[3:]}"
    if _ADJECTIVE.match(text):
        return f"{_MARK} is {text[0].lower()}{text[1:]}"
    return f"{_MARK} {text[0].lower()}{text[1:]}" if _VERB.match(text) else text
