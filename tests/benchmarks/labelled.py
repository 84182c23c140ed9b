"""Reads the model-labelled cases in cases/. Those named held-out are never tuned on."""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).with_name("cases")


@dataclass(frozen=True)
class Rewording:
    forgotten: str
    rewordings: list[str]
    correction: str
    neighbour: str


@dataclass(frozen=True)
class Translated:
    language: str
    fact: str
    rewordings: list[str]
    english: str
    correction: str
    neighbour: str
    question: str
    quote: str


@dataclass(frozen=True)
class Long:
    fact: str
    rewordings: list[str]
    translation: str
    correction: str
    neighbour: str


@dataclass(frozen=True)
class Rewrite:
    before: list[str]
    faithful: str
    lossy: list[tuple[str, int]]  # A rewrite, and which fact of `before` it loses.


def _rows(text):
    return [line.split(" | ") for line in text.splitlines() if line and not line.startswith("#")]


def _read(name):
    return (FOLDER / f"{name}.txt").read_text(encoding="utf-8")


def rewordings(part):
    return [Rewording(row[0], row[1:4], row[4], row[5]) for row in _rows(_read(f"rewordings-{part}"))]


def _rewrites(text):
    return [
        Rewrite(before.split(" + "), faithful, [(first, 0), (second, before.count(" + "))])
        for before, faithful, first, second in _rows(text)
    ]


def topics(part):
    """For each topic, the rewrites of its facts."""
    return [_rewrites(block) for block in _read(f"topics-{part}").split("\n\n")]


def rewrites():
    return _rewrites(_read("rewrites-tune")) + _rewrites(_read("topics-tune"))


def swaps():
    """Rewrites that change only a word or two."""
    cases = []
    for (line,) in _rows(_read("swaps-tune")):
        start, choices, end = re.split("[{}]", line)
        before, faithful, *lossy = (start + choice + end for choice in choices.split("|"))
        cases.append(Rewrite([before], faithful, [(text, 0) for text in lossy]))
    return cases


def pairs(part):
    """Rows of label, fact, fact."""
    return _rows(_read(f"pairs-{part}"))


def mentions(part):
    """Rows of a fact, a message that states it and two that do not."""
    return _rows(_read(f"mentions-{part}"))


def languages(part):
    return [Translated(row[0], row[1], row[2:4], *row[4:]) for row in _rows(_read(f"languages-{part}"))]


def parts(part):
    """Rows of a fact with several claims, two of its claims restated, and a fact that states none."""
    return _rows(_read(f"parts-{part}"))


def updates(part):
    """Rows of an earlier fact, a later one and a question: those that are updates, and those that both stay true."""
    changed, compatible = _read(f"updates-{part}").split("[updates]")[1].split("[compatible]")
    return _rows(changed), _rows(compatible)


def long_facts(part):
    return [Long(row[0], row[1:3], *row[3:]) for row in _rows(_read(f"long-{part}"))]
