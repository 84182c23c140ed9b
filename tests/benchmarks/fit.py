"""Prints the weights of `meaning/judge.py`: python -m tests.benchmarks.fit --help

Each table is a logistic regression on the cases named "tune" and on the tuning parts of other people's text.
It needs every path but XQuAD's.
"""

import argparse
import itertools
import random
import sys
from dataclasses import dataclass

import numpy as np

from memoryhub.meaning import judge
from memoryhub.meaning.evidence import asked_without_speaker, compare, compare_with_message
from memoryhub.meaning.loader import Loader
from memoryhub.meaning.scripts import sentences, word_count
from tests.benchmarks import labelled, locomo, outside


@dataclass
class Group:
    pairs: list[tuple[str, str]]
    answer: bool
    weight: float  # Of the whole group, whatever its size.


def nearest(models, forgotten, written):
    """Each written text beside the two forgotten ones that it would be judged against."""
    rows = zip(written, models.embed(written) @ models.embed(forgotten).T, strict=True)
    return [(text, forgotten[at]) for text, row in rows for at in np.argsort(-row)[:2] if row[at] > 0.55]


def ordinary(models, conversations, options):
    """Facts of one owner that lie near each other by chance. A few do say the same, which the fit bears."""
    facts, notes = [], []
    for seed in range(2):
        for conversation in conversations:
            texts = [fact.text for fact in conversation.facts]
            random.Random(seed).shuffle(texts)
            facts += nearest(models, texts[:20], texts[20:220])
    for memory in outside.memories(options.memories):
        found = (each for group in memory for text in group for each in sentences(text))
        texts = [each for each in dict.fromkeys(found) if 2 <= word_count(each) < 40]
        random.Random(0).shuffle(texts)
        if len(texts) > 60:
            notes += nearest(models, texts[:40], texts[40:240])[:50]
    people = outside.personas(options.personas, "tune")["en"]
    neighbours = [pair for person in people for pair in itertools.pairwise(person)][:400]
    return [Group(facts, False, 5), Group(notes, False, 2.5), Group(neighbours, False, 1)]


def restating(options):
    english, others = labelled.rewordings("tune"), labelled.languages("tune")
    long = labelled.long_facts("tune")
    scored = list(outside.stsb(options.stsb, "tune").values())
    translated = [
        pair for rows in outside.tatoeba(options.tatoeba, "tune").values() for pair in rows[::9][:12]
    ]
    related = [pair for at, rows in enumerate(scored) for pair in outside.related(rows[at % 4 :: 4])]
    return [
        Group([(text, case.forgotten) for case in english for text in case.rewordings], True, 7),
        Group([(text, c.forgotten) for c in english for text in (c.correction, c.neighbour)], False, 3.5),
        Group([(text, case.fact) for case in others for text in (*case.rewordings, case.english)], True, 2.7),
        Group([(text, c.fact) for c in others for text in (c.correction, c.neighbour)], False, 2.5),
        Group([(text, case.fact) for case in long for text in (*case.rewordings, case.translation)], True, 2),
        Group([(text, case.fact) for case in long for text in (case.correction, case.neighbour)], False, 0.7),
        Group([(b, a) for rows in scored for a, b in outside.equivalent(rows)], True, 1),
        Group([(b, a) for a, b in related], False, 1.5),
        Group(translated, True, 0.7),
    ]


def preserving(options):
    groups = []
    for cases, weight in ((labelled.rewrites(), 1), (labelled.swaps(), 0.3)):
        groups += [
            Group([(case.faithful, fact) for case in cases for fact in case.before], True, weight),
            Group([(text, case.before[at]) for case in cases for text, at in case.lossy], False, 2 * weight),
        ]
    others = labelled.languages("tune") + labelled.long_facts("tune")
    faithful, lossy = outside.sick(options.sick, "tune")
    groups += [
        Group(faithful, True, 0.4),
        Group(lossy, False, 0.6),
        Group([(case.rewordings[0], case.fact) for case in others], True, 0.9),
        Group([(text, c.fact) for c in others for text in (c.correction, c.neighbour)], False, 0.8),
    ]
    for group in groups:
        group.pairs = [pair for pair in group.pairs if not judge.altered(*pair)]
    return groups


def supporting(conversations):
    others, mentions = labelled.languages("tune"), labelled.mentions("tune")
    quotes = [quote for conversation in conversations for quote in conversation.quotes()[::2]]
    return [
        Group([(quote.cited, quote.fact) for quote in quotes], True, 1),
        Group([(quote.unrelated, quote.fact) for quote in quotes], False, 0.6),
        Group([(case.quote, case.fact) for case in others], True, 1),
        Group([(c.quote, text) for c in others for text in (c.correction, c.neighbour)], False, 0.7),
        Group([(stating, fact) for fact, stating, *_ in mentions if "you" not in stating.lower()], True, 0.5),
        Group([(touching, fact) for fact, _, touching, _ in mentions], False, 0.3),
    ]


def fitted(names, groups, measure):
    """Newton's method, with a slight pull towards zero."""
    rows = [each | {"bias": 1} for group in groups for each in measure(group.pairs)]
    inputs = np.array([[row[name] for name in names] for row in rows], dtype=float)
    answers = np.array([group.answer for group in groups for _ in group.pairs])
    shares = np.array([group.weight / len(group.pairs) for group in groups for _ in group.pairs])
    weights, pull = np.zeros(len(names)), 1e-4 * shares.sum()
    for _ in range(30):
        chances = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (shares * (chances - answers)) + pull * weights
        curve = (inputs.T * shares * chances * (1 - chances)) @ inputs + pull * np.eye(len(names))
        weights -= np.linalg.solve(curve, slope)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def tables(models, options):
    conversations = locomo.load(options.locomo)[:3]

    def as_facts(pairs):
        return compare(models, pairs)

    def as_rewrites(pairs):
        return [asked_without_speaker(models, *each) for each in zip(pairs, as_facts(pairs), strict=True)]

    def as_quotes(pairs):
        return [compare_with_message(models, *pair) for pair in pairs]

    groups = restating(options) + ordinary(models, conversations, options)
    yield "RESTATES", fitted(list(judge.RESTATES), groups, as_facts)
    yield "PRESERVES", fitted(list(judge.PRESERVES), preserving(options), as_rewrites)
    yield "SUPPORTS", fitted(list(judge.SUPPORTS), supporting(conversations), as_quotes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    outside.arguments(parser)
    loader = Loader()
    for name, table in tables(loader.wait() or sys.exit(loader.status.error), parser.parse_args()):
        print(name, "=", table)
