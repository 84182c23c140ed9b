"""Which duplicates are so plain that their merge needs no flag."""

from memoryhub.meaning.evidence import entailment
from memoryhub.meaning.judge import differ_in_tense
from memoryhub.meaning.models import ENTAILS, Models
from memoryhub.meaning.scripts import claims
from memoryhub.meaning.subjects import leading_name
from memoryhub.meaning.words import USER, terms
from memoryhub.normalize import strip_full_stop

# The log-odds of entailment that a duplicate needs. One in other words needs them in both directions.
SURE_ONE_WAY, SURE_BOTH_WAYS = 4.25, 3.0
# The cosines from which two texts are close, and nearly the same.
CLOSE, NEARLY_THE_SAME = 0.9, 0.97


def is_sure_duplicate(models: Models, keep: str, drop: str) -> bool:
    if strip_full_stop(drop) in map(strip_full_stop, claims(keep)) or _only_goes_on(models, keep, drop):
        return True
    if differ_in_tense(keep, drop):
        return False
    ours = terms(USER.sub("", keep).removeprefix(leading_name(models, keep)))
    theirs = set(terms(USER.sub("", drop).removeprefix(leading_name(models, drop))))
    if set(ours) == theirs:
        return True
    # A word that comes between the others can narrow the statement, as in "works from a nursing home".
    has_own_word = not theirs.issubset(ours)
    places = [] if has_own_word else [ours.index(term) for term in theirs]
    if places and not theirs.issuperset(ours[min(places) : max(places)]):
        return False
    forward, back = (odds[ENTAILS] for odds in entailment(models, [(keep, drop), (drop, keep)]))
    first, second = models.embed_again([keep, drop])
    cosine = float(first @ second)
    # The entailment model is least sure of the texts that are most alike.
    if cosine >= NEARLY_THE_SAME and min(forward, back) > 1:
        return True
    if has_own_word and (cosine < CLOSE or len(theirs) > len(set(ours))):
        return min(forward, back) >= SURE_BOTH_WAYS
    return forward + max(back, 0) / 2 >= SURE_ONE_WAY


def _only_goes_on(models: Models, keep: str, drop: str) -> bool:
    """True for "Runs a bakery in Ghent" after "Runs a bakery", and not for "Loves chocolate cake"."""
    start = f"{strip_full_stop(drop)} "
    return keep.startswith(start) and models.rarity(keep.removeprefix(start).partition(" ")[0]) < 0.1
