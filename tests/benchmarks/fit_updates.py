"""Prints the weights of `meaning/updates.py`: python -m tests.benchmarks.fit_updates PATH_OF_LOCOMO MEMORIES

MEMORIES has a subfolder for each of some real memories. Their facts, and LoCoMo's, count as all true together.
"""

import random
import sys
from itertools import chain

import numpy as np

from memoryhub.meaning import updates
from memoryhub.meaning.aspects import aspect_of
from memoryhub.meaning.loader import Loader
from memoryhub.meaning.scripts import word_count
from tests.benchmarks import labelled, locomo, outside
from tests.benchmarks.fit import Group, fitted


def neighbours(models, texts, count):
    """Some of the texts, each after the two earlier ones that are nearest to it."""
    texts = [text for text in dict.fromkeys(texts) if 2 <= word_count(text) <= 40][:300]
    vectors = models.embed(texts)
    later = random.Random(0).sample(range(1, len(texts)), min(count, len(texts) - 1))
    return [(texts[near], texts[at]) for at in later for near in np.argsort(-vectors[:at] @ vectors[at])[:2]]


def strangers(models, changed):
    """Each update after the two nearest earlier facts of other cases that are about something else."""
    earlier, later = (models.embed([case[side] for case in changed]) for side in (0, 1))
    for at, case in enumerate(changed):
        is_other = earlier @ earlier[at] < 0.3
        if aspect := aspect_of(models, later[at]):
            is_other &= aspect.shared_by(earlier) < 0.3
        for near in np.argsort(-(earlier @ later[at]) * is_other)[:2]:
            yield changed[near][0], case[1]


def groups(models, conversations, memories):
    changed, compatible = labelled.updates("tune")
    talk = [pair for each in conversations for pair in neighbours(models, [f.text for f in each.facts], 25)]
    notes = [pair for each in memories for pair in neighbours(models, chain(*each), 20)]
    return [
        Group([(earlier, later) for earlier, later, _ in changed], True, 1),
        Group([(earlier, later) for earlier, later, _ in compatible], False, 1),
        Group(list(strangers(models, changed)), False, 0.7),
        Group(talk, False, 0.5),
        Group(notes, False, 1),
    ]


if __name__ == "__main__":
    loader = Loader()
    models = loader.wait() or sys.exit(loader.status.error)
    cases = groups(models, locomo.load(sys.argv[1])[:3], outside.memories(sys.argv[2]))
    print(fitted(list(updates.OUTDATES), cases, lambda pairs: updates.measures(models, pairs)))
