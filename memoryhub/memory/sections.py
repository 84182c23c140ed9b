"""A fact's section: the headings and lead-ins that it stands under, outermost first."""

from collections.abc import Sequence

from memoryhub.meaning.scripts import word_count
from memoryhub.normalize import fold_case

# In words.
SHORTEST_CLAIM = 3


def label(section: Sequence[str]) -> str:
    """The section on one line, as in "Deploys > Never"."""
    return " > ".join(entry.rstrip(":：") for entry in section)


def stated(section: Sequence[str], text: str) -> str:
    """All that a fact says, as in "Deploys > Never: Force-push to main."."""
    if not section:
        return text
    return f"{label(section)}: {text}"


def is_only(section: Sequence[str], title: str) -> bool:
    """Whether the section does no more than repeat a topic's title."""
    return list(map(fold_case, section)) == [fold_case(title)]


def makes_a_claim(heading: str) -> bool:
    """A short label such as "Technical details" only names a subject. The models take many for restatements."""
    return word_count(heading) >= SHORTEST_CLAIM
