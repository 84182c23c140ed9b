"""Prints the weights of `meaning/judge.py`: python -m tests.benchmarks.fit PATH_OF_LOCOMO

Each table is a logistic regression on the cases named "tune" and on LoCoMo's first three conversations.
"""

import random
import sys
from dataclasses import dataclass

import numpy as np

from memoryhub.meaning import judge
from memoryhub.meaning.evidence import compare, compare_with_message
from memoryhub.meaning.loader import Loader
from tests.benchmarks import labelled, locomo


@dataclass
class Group:
    pairs: list[tuple[str, str]]
    answer: bool
    weight: float  # Of the whole group, whatever its size.


def restating(models, conversations):
    english, others = labelled.rewordings("tune"), labelled.languages("tune")
    ordinary = []
    for seed in range(2):
        for conversation in conversations:
            facts = [fact.text for fact in conversation.facts]
            random.Random(seed).shuffle(facts)
            forgotten, written = facts[:20], facts[20:220]
            for text, cosines in zip(written, models.embed(written) @ models.embed(forgotten).T, strict=True):
                ordinary += [(text, forgotten[at]) for at in np.argsort(-cosines)[:2] if cosines[at] > 0.55]
    return [
        Group([(text, case.forgotten) for case in english for text in case.rewordings], True, 3.5),
        Group([(text, c.forgotten) for c in english for text in (c.correction, c.neighbour)], False, 1.3),
        Group([(text, case.fact) for case in others for text in (*case.rewordings, case.english)], True, 1.3),
        Group([(text, case.fact) for case in others for text in (case.correction, case.neighbour)], False, 1),
        Group(ordinary, False, 5),
    ]


def preserving():
    groups = []
    for cases, weight in ((labelled.rewrites(), 1), (labelled.swaps(), 0.3)):
        groups += [
            Group([(case.faithful, fact) for case in cases for fact in case.before], True, weight),
            Group([(text, case.before[at]) for case in cases for text, at in case.lossy], False, 2 * weight),
        ]
    others = labelled.languages("tune")
    groups += [
        Group([(case.rewordings[0], case.fact) for case in others], True, 0.4),
        Group([(text, c.fact) for c in others for text in (c.correction, c.neighbour)], False, 0.5),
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


def tables(models, conversations):
    def as_facts(pairs):
        return compare(models, pairs)

    def as_quotes(pairs):
        return [compare_with_message(models, *pair) for pair in pairs]

    yield "RESTATES", fitted(list(judge.RESTATES), restating(models, conversations), as_facts)
    yield "PRESERVES", fitted(list(judge.PRESERVES), preserving(), as_facts)
    yield "SUPPORTS", fitted(list(judge.SUPPORTS), supporting(conversations), as_quotes)


if __name__ == "__main__":
    loader = Loader()
    for name, table in tables(loader.wait() or sys.exit(loader.status.error), locomo.load(sys.argv[1])[:3]):
        print(name, "=", table)
