"""A tombstone covers each claim of its fact: every sentence, and every independent clause."""

from collections.abc import Sequence

from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import claims, word_count
from memoryhub.meaning.tombstones import Forgotten, restatements
from memoryhub.meaning.words import key_terms
from memoryhub.memory import digests


def claim_fingerprints(secret: str, text: str) -> list[str]:
    """The fingerprints of a fact's parts. They let its tombstone hold those parts after the text is erased."""
    found = claims(text)
    if len(found) < 2:
        return []
    return [
        digests.fingerprint(secret, claim) for claim in found if word_count(claim) > 1 and key_terms(claim)
    ]


def unsettled_claims(models: Models | None, text: str, let_in: Sequence[str]) -> list[str]:
    """The claims of a forgotten text that no text which was let in makes. Empty if none is settled, or all are."""
    found = claims(text)
    smallest = [claim for claim in found if not any(other != claim and other in claim for other in found)]
    rest = []
    for claim in smallest:
        matches = restatements(models, Forgotten([claim], None), let_in)
        if not any(match and match.sure for match in matches):
            rest.append(claim)
    return rest if len(rest) < len(smallest) else []
