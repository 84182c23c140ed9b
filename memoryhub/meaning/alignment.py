"""Groups a list of facts and its rewrite into hunks that can be decided one by one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from memoryhub.meaning.judge import preserved
from memoryhub.meaning.languages import readable
from memoryhub.meaning.models import Models
from memoryhub.meaning.overlap import Overlap
from memoryhub.meaning.words import grams

Hunk = tuple[list[int], list[int]]

# Likeness is a cosine plus the share of one text's n-grams that the other has.
RELATED = 0.7
CONTAINED = 0.6


def align(models: Models | None, old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Hunks of (old positions, new positions). A text that stands in both lists is in none."""
    unmatched = defaultdict(list)
    for at, text in enumerate(new):
        unmatched[text].append(at)
    gone = []
    for at, text in enumerate(old):
        if unmatched[text]:
            unmatched[text].pop(0)
        else:
            gone.append(at)
    come = sorted(at for positions in unmatched.values() for at in positions)
    links = _links(models, [old[at] for at in gone], [new[at] for at in come]) if gone and come else []

    hunks: list[Hunk] = [([at], []) for at in gone]
    hunks += [([], [at]) for at in come]
    leader = list(range(len(hunks)))

    def find(node: int) -> int:
        while leader[node] != node:
            node = leader[node]
        return node

    for before, after in links:
        first, second = sorted((find(before), find(len(gone) + after)))
        if first != second:
            leader[second] = first
            hunks[first] = hunks[first][0] + hunks[second][0], hunks[first][1] + hunks[second][1]
    return [(sorted(olds), sorted(news)) for at, (olds, news) in enumerate(hunks) if leader[at] == at]


def _links(models: Models | None, old: list[str], new: list[str]) -> list[tuple[int, int]]:
    old_in_new, new_in_old = _contained(old, new), _contained(new, old).T
    shared = np.maximum(old_in_new, new_in_old)
    likeness = 2 * shared
    read = np.outer([readable(text) for text in old], [readable(text) for text in new]) & (models is not None)
    if models is not None:
        before, after = models.embed_again(old), models.embed_again(new)
        likeness = np.where(read, shared + before @ after.T, likeness)

    forward = {(a, int(b)) for a, b in enumerate(likeness.argmax(axis=1))}
    backward = {(int(a), b) for b, a in enumerate(likeness.argmax(axis=0))}
    links = {pair for pair in forward & backward if likeness[pair] >= RELATED}
    # A text whose best match is remote, or has a better one, joins it only if it went into that match or
    # came out of it. Otherwise it is a drop or an addition of its own.
    doubtful = {}
    for a, b in sorted((forward | backward) - links):
        merged = (a, b) in forward
        if (old_in_new if merged else new_in_old)[a, b] >= CONTAINED:
            links.add((a, b))
        elif read[a, b]:
            doubtful[a, b] = (new[b], old[a]) if merged else (old[a], new[b])
    if models is not None:
        scores = preserved(models, list(doubtful.values()))
        links |= {pair for pair, score in zip(doubtful, scores, strict=True) if score > -1}

    likeness[[a for a, _ in links], :] = likeness[:, [b for _, b in links]] = 0
    # What is left pairs off, the likest first.
    olds, news = np.nonzero(likeness >= RELATED)
    order = np.argsort(-likeness[olds, news], kind="stable")
    free_old, free_new = [True] * len(old), [True] * len(new)
    for a, b in zip(olds[order], news[order], strict=True):
        if free_old[a] and free_new[b]:
            links.add((int(a), int(b)))
            free_old[a] = free_new[b] = False
    return sorted(links)


def _contained(inner: list[str], outer: list[str]) -> np.ndarray:
    """For each inner text, the share of it that each outer text has."""
    overlap = Overlap.of_grams(inner)
    return np.array([overlap.shares(grams(text)) for text in outer]).T
