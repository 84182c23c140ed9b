"""Gives two texts one subject, so that "I'm vegan", "Is vegan" and "The user is vegan" can be compared."""

import regex

from memoryhub.meaning.models import Models
from memoryhub.meaning.words import USER

_STAND_INS = ("Sam", "Alex", "Robin")
_FIRST_WORD = regex.compile(r"\p{Lu}[\p{Ll}\p{M}]+\b|\p{Han}{2}|[^\W\d\p{Lu}\p{Ll}\p{Han}]{2,7}\b")

# A word is a person's name if its vector lies nearer the first list than the second, by NAME or more.
_NAMES = (
    "Anna, James, Priya, Omar, Mei, Carlos, Sofia, Ivan, Fatima, Tom, Lucy, Kenji, Amara, Noah, Steve, Greg, "
    "Beth, Kofi, Emre, Nils, Kim, Jo, Ольга, 王伟, 山田"
)
_OTHER_WORDS = (
    "Berlin, Meeting, Salary, Friday, Project, Python, Google, Nurse, Pasta, Asthma, Backup, Laptop, Son, Mother, "
    "Wife, Dog, Is, Has, Likes, Prefers, Works, Drinks, The, My, Never, Vive, Trinkt, Любит, 项目, 喜欢"
)
NAME = 0.045


def leading_name(models: Models, text: str) -> str:
    """The person's name that the text seems to start with, or nothing."""
    word = _FIRST_WORD.match(text)
    if not word or USER.match(text) or models.rarity(word[0].lower()) < 0.1:
        return ""
    if models.embed_again([word[0]])[0] @ models.direction(_NAMES, _OTHER_WORDS) < NAME:
        return ""
    return word[0]


def framed(models: Models, text: str, claim: str, *, said: bool = False) -> tuple[str, str]:
    """The premise and the hypothesis, as two lines of one speaker, who is also "the user".

    Where only one of them starts with a name, that is taken for the user's. It is not if the text was `said`
    in a conversation, where nobody speaks of the user by name.
    """
    speaker = next((name for name in _STAND_INS if name not in text + claim), "Someone")
    in_text, in_claim = leading_name(models, text), leading_name(models, claim)
    if in_claim and not USER.search(claim) and (in_claim == in_text or not (in_text or in_claim in text)):
        speaker = in_claim
    elif in_text and not (said or in_claim or in_text in claim or USER.search(text)):
        speaker = in_text
    # Without a subject, "Has asthma" would follow from "Son has asthma".
    opening = claim.lower().partition(" ")[0]
    first, *later = text.lower().split(" ")
    may_lack_subject = opening in ("is", "has", *later) and opening not in (first, "a", "an", "the")
    if may_lack_subject and not in_claim:
        claim = with_subject(claim, speaker)
    return f"{speaker}: {USER.sub(speaker, text)}", f"{speaker}: {USER.sub(speaker, claim)}"


def of_one_person(models: Models, text: str, claim: str, *, said: bool = False) -> tuple[str, str]:
    """Like `framed`, but a claim that starts with no name is always taken to be about the speaker."""
    if not leading_name(models, claim) and text.split()[:1] != claim.split()[:1]:
        claim = with_subject(claim, "User")
    return framed(models, text, claim, said=said)


def as_speaker(models: Models, said: str, fact: str) -> tuple[str, str]:
    """Like `framed`, for a message and a fact about whoever wrote it."""
    premise, hypothesis = of_one_person(models, said, fact, said=True)
    if not USER.search(fact) and (name := leading_name(models, fact)):
        return f"{name}: {said}", fact
    return premise, hypothesis.partition(": ")[2]


def with_subject(claim: str, person: str) -> str:
    """The claim with the person in place of "the user", or else in front. The grammar need not fit."""
    if USER.search(claim):
        return USER.sub(person, claim)
    return f"{person} {claim[:1].lower()}{claim[1:]}"


def with_name(models: Models, sentence: str, clauses: list[str]) -> list[str]:
    """The sentence's clauses. If the sentence starts with a name, so does each of them."""
    name = leading_name(models, sentence) if len(clauses) > 1 else ""
    if not name:
        return clauses
    return [each if name in each or each[0].isupper() else f"{name} {each}" for each in clauses]
