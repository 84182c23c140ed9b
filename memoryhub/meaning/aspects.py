"""The aspects of a life that change most often, such as home and work.

Names outweigh all else in a short text's vector, so "Lives in Leeds." lies far from "Moved to Porto.". Both lean the
same way, though, once examples with many names have been averaged. The examples hold in other languages too.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from memoryhub.meaning.models import Embedder, unit

_ASPECTS = (
    "lives in Dallas, lives in Osaka, lives in Turin, resides in Accra, rents an apartment, home is in Perth,"
    " moved to Lima, moved to Krakow, relocated to Boston, moved house",
    "works at Nokia, works for Unilever, is employed by a hospital, works as an engineer, is an accountant,"
    " started a new job, was hired by Airbus, was promoted, resigned, retired, is unemployed,"
    " works from home, reports to Maria, has a new boss",
    "is single, is dating Alex, is married to Kim, has a girlfriend, broke up, got married, got divorced",
    "drives a Ford, owns a Nissan, bought a car, sold the car, takes the bus to work, commutes by bike",
    "is studying biology, is a student, attends college, graduated, dropped out of university",
    "is pregnant, has children, gave birth, had a baby",
    "is ill, is injured, takes medication, recovered, was diagnosed, the dose was changed",
    "is vegetarian, follows a diet, eats no gluten, started eating fish, gave up sugar",
)
# Texts of other kinds, so that what all short facts share belongs to no aspect.
_OTHERS = (
    "likes music, the server is slow, the meeting is on Monday, uses Python, visited Paris, has a dog, plays golf,"
    " switched to another tool, the project was renamed, went to a concert, prefers tea, the file is in a folder"
)
# A text starts to belong to an aspect at the first cosine with it, and wholly does at the second.
SLIGHTLY, WHOLLY = 0.12, 0.27


@dataclass(frozen=True)
class Aspect:
    direction: np.ndarray
    # From 0 to 1: how much the text for which it was found belongs to it.
    strength: float

    def shared_by(self, vectors: np.ndarray) -> np.ndarray:
        """From 0 to 1: how much each of these texts is about it too."""
        return self.strength * _belonging(np.einsum("ij,j->i", vectors, self.direction))


def aspect_of(embedder: Embedder, vector: np.ndarray) -> Aspect | None:
    directions = _directions(embedder)
    cosines = directions @ vector
    if cosines.max() <= SLIGHTLY:
        return None
    return Aspect(directions[cosines.argmax()], float(_belonging(cosines).max()))


def _belonging(cosines: np.ndarray) -> np.ndarray:
    return np.clip((cosines - SLIGHTLY) / (WHOLLY - SLIGHTLY), 0, 1)


@cache
def _directions(embedder: Embedder) -> np.ndarray:
    centres = np.array([embedder.embed(each.split(", ")).mean(axis=0) for each in (*_ASPECTS, _OTHERS)])
    return unit(centres[:-1] - (centres[:-1].mean(axis=0) + centres[-1]) / 2)
