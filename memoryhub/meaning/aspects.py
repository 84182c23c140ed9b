"""The aspects of a life that change most often, such as home and work.

Names outweigh all else in a short text's vector, so "Lives in Leeds." lies far from "Moved to Porto.". Both lean the
same way, though, once examples with many names have been averaged. The examples hold in other languages too.
"""

from functools import cache

import numpy as np

from memoryhub.meaning.models import Embedder, unit

_ASPECTS = (
    "lives in Dallas, lives in Osaka, lives in Turin, resides in Accra, rents an apartment, home is in Perth,"
    " moved to Lima, moved to Krakow, relocated to Boston, moved house",
    "works at Nokia, works for Unilever, is employed by a hospital, works as an engineer, is an accountant,"
    " started a new job, was hired by Airbus, was promoted, resigned, retired, is unemployed",
    "is single, is dating Alex, is married to Kim, has a girlfriend, broke up, got married, got divorced",
    "drives a Ford, owns a Nissan, bought a car, sold the car, takes the bus to work, commutes by bike",
    "is studying biology, is a student, attends college, graduated, dropped out of university",
    "is pregnant, has children, gave birth, had a baby",
    "is ill, is injured, takes medication, recovered, was diagnosed, the dose was changed",
    "is vegetarian, follows a diet, eats no gluten, started eating fish, gave up sugar",
    "works in the office, works from home, works remotely, went back to the office",
    "the manager is Lee, reports to Maria, the boss is Ahmed, has a new supervisor",
)
# Texts of other kinds, so that what all short facts share belongs to no aspect.
_OTHERS = (
    "likes music, the server is slow, the meeting is on Monday, uses Python, visited Paris, has a dog, plays golf,"
    " switched to another tool, the project was renamed, went to a concert, prefers tea, the file is in a folder"
)
# A text starts to belong to an aspect at the first cosine with it, and wholly does at the second.
SLIGHTLY, WHOLLY = 0.1, 0.25


@cache
def directions(embedder: Embedder) -> np.ndarray:
    centres = np.array([embedder.embed(each.split(", ")).mean(axis=0) for each in (*_ASPECTS, _OTHERS)])
    return unit(centres[:-1] - (centres[:-1].mean(axis=0) + centres[-1]) / 2)


def belonging(cosines: np.ndarray) -> np.ndarray:
    """From 0 to 1, for cosines with an aspect's direction."""
    return np.clip((cosines - SLIGHTLY) / (WHOLLY - SLIGHTLY), 0, 1)


def aspect_of(embedder: Embedder, vector: np.ndarray) -> np.ndarray | None:
    """The direction of the aspect that a text is about, if there is one."""
    cosines = directions(embedder) @ vector
    return directions(embedder)[cosines.argmax()] if cosines.max() > SLIGHTLY else None
