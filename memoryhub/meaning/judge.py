"""Small fitted networks that weigh the measures of a pair. `tests/benchmarks/fit.py` makes the weights."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from memoryhub.meaning.details import missing_figures
from memoryhub.meaning.evidence import Measures, Pair, likeness, measure, moved_to_another
from memoryhub.meaning.models import Models
from memoryhub.meaning.tenses import retimed

Question = Literal["restates", "preserves", "supports", "conflicts"]

WEIGHTS = Path(__file__).with_name("weights.json")


@cache
def _network(question: Question) -> tuple[list[str], np.ndarray, np.ndarray]:
    fitted = json.loads(WEIGHTS.read_bytes())[question]
    return list(fitted["hidden"]), np.array(list(fitted["hidden"].values())), np.array(fitted["output"])


def odds(question: Question, measures: Measures | None) -> float:
    """The log-odds that the answer is yes."""
    if measures is None:
        return -math.inf
    names, hidden, output = _network(question)
    units = np.array([1.0 if name == "bias" else measures[name] for name in names]) @ hidden
    # The first unit is linear and the others are rectified.
    return float(units[0] + np.maximum(units[1:], 0) @ output)


def _alike(measures: Measures) -> bool:
    return likeness(measures) >= 0.7 and not moved_to_another(measures)


def preserved(
    models: Models, pairs: Sequence[tuple[str, str]], worth: Callable[[Measures], bool] = _alike
) -> list[float]:
    """For each (text, claim), the log-odds that the text says all that the claim does."""
    possible = {
        (text, claim): Pair.of(models, text, claim)
        for text, claim in pairs
        if not missing_figures(claim, text) and not retimed(text, claim)
    }
    measures = dict(zip(possible, measure(models, list(possible.values()), worth), strict=True))
    return [odds("preserves", measures.get(pair)) for pair in pairs]
