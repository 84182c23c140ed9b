"""Which facts an erasure takes. It takes only those that are certain, and never asks a model."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from memoryhub.erasure.order import Order
from memoryhub.meaning.scripts import claims, sentences, word_count
from memoryhub.memory import digests, merges
from memoryhub.memory.forgetting.codes import find_codes
from memoryhub.memory.forgetting.in_force import let_in_parts, quotes_of
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.models import Fact, FactVersion, Link, Source, Status, TombstoneState
from memoryhub.normalize import fold_wording

FACTS_AT_ONCE = 2000


class Why(StrEnum):
    ASKED = "asked for"
    SAME = "same wording"
    MERGED = "merged"
    CONTAINS = "contains the wording"
    CODE = "contains its code"
    # Such a fact goes only if a reviewer names it in `whole`.
    # Otherwise it loses the sentences that are erased ones, or is left as a suspect.
    CLAIM = "shares a claim"


# A fact that goes for one of these reasons cannot be spared.
FIXED = (Why.ASKED, Why.SAME)


@dataclass
class Targets:
    # The facts that go, by id.
    going: dict[str, Why] = field(default_factory=dict)
    # The ids of those among them that say nothing but what is erased. Their links and codes are followed.
    followed: set[str] = field(default_factory=set)
    # The facts that lose some sentences, by id, each with the text that it keeps.
    trimmed: dict[str, str] = field(default_factory=dict)
    # The ids of the spared facts that have the wording.
    spared_with_wording: set[str] = field(default_factory=set)


def find(order: Order) -> Targets:
    scope = order.scope
    asked = {fact.id for fact in order.facts}
    parts = merges.ancestors(scope, asked) - order.spare
    heirs = merges.descendants(scope, asked).keys() - order.spare
    found = Targets(dict.fromkeys(parts | heirs, Why.MERGED), asked | parts)
    exact = _exact_fingerprints(order)
    for fact_id, text, why, sieve in _with_wording(order, exact):
        if why == Why.SAME:
            found.going[fact_id] = why
            found.followed.add(fact_id)
        elif fact_id in order.spare:
            found.spared_with_wording.add(fact_id)
        elif fact_id in found.going or fact_id in asked:
            continue
        elif fact_id not in order.whole and (rest := _rest_of(text, why, sieve, exact)):
            found.trimmed[fact_id] = rest
        elif why != Why.CLAIM or fact_id in order.whole:
            found.going[fact_id] = why
    found.going |= dict.fromkeys(asked, Why.ASKED)
    left = scope.each(Fact.objects.exclude(status=Status.ERASED).only("owner"), found.going)
    found.going = {fact_id: why for fact_id, why in found.going.items() if fact_id in left}
    return found


def _with_wording(order: Order, exact: set[str]) -> Iterator[tuple[str, str, Why, Sieve]]:
    """The facts in which an erased wording stands, or its quote, a code that it has or had, or an added word."""
    scope = order.scope
    asked = [fact.id for fact in order.facts]
    ever_said = FactVersion.objects.filter(fact_id__in=asked).values_list("text", flat=True)
    codes = {code for text in ever_said for code in find_codes(fold_wording(text))}
    others = [*codes, *_given_quotes(asked), *order.words]
    tombstones = _literal_tombstones(order, [Tombstone.of(fact) for fact in order.facts], others)
    sieve, coded = Sieve(tombstones), Wordings((), anywhere=codes)
    whole_wordings = Wordings([fact.text for fact in order.facts], anywhere=set(others) - codes)
    if not sieve:
        return
    # Most facts are ruled out by one pass over their text. Of a fact that is erased already, no text is left for that.
    hints = Wordings(
        (), anywhere=[*others, *(claim for fact in order.facts for claim in (fact.text, *claims(fact.text)))]
    )
    read_all = bool(order.fingerprints) or not all(fact.text for fact in order.facts)
    facts = scope.rows(Fact).exclude(text="").values_list("id", "text", "fingerprint")
    for fact_id, text, fingerprint in facts.iterator(FACTS_AT_ONCE):
        if fingerprint in exact:
            yield fact_id, text, Why.SAME, sieve
        elif (read_all or hints.stand_in(text) or tombstones.by_code(text)) and sieve.catches([text])[0]:
            if whole_wordings.stand_in(text) or _contains_fingerprinted(tombstones, order.facts, text):
                yield fact_id, text, Why.CONTAINS, sieve
            elif coded.stand_in(text) or tombstones.by_code(text):
                yield fact_id, text, Why.CODE, sieve
            else:
                yield fact_id, text, Why.CLAIM, sieve


def _contains_fingerprinted(tombstones: Tombstones, facts: list[Fact], text: str) -> bool:
    """Whether a sentence or a clause of the text is the whole wording of one of these facts, even of an erased one."""
    wordings = {fact.fingerprint for fact in facts}
    return any(digests.fingerprint(tombstones.secret, claim) in wordings for claim in claims(text))


def _exact_fingerprints(order: Order) -> set[str]:
    """Those of the erased wordings and their sentences. Where a clause ends is a guess, so clauses are left out."""
    own_sentences = [sentence for fact in order.facts for sentence in sentences(fact.text)]
    return {
        *order.fingerprints,
        *(fact.fingerprint for fact in order.facts),
        *(
            digests.fingerprint(order.scope.owner.secret, each)
            for each in own_sentences
            if word_count(each) > 1
        ),
    }


def _rest_of(text: str, why: Why, sieve: Sieve, exact: set[str]) -> str:
    """The text without the sentences that the sieve catches. Empty if nothing clean is left."""
    found = sentences(text)
    for sentence, caught in zip(found, sieve.catches(found), strict=True):
        if caught and (why != Why.CLAIM or digests.fingerprint(sieve.tombstones.secret, sentence) in exact):
            before, _, after = text.partition(sentence)
            text = before + after.lstrip(" ")
    rest = text.strip()
    if not any(character.isalnum() for character in rest) or sieve.catches([rest])[0]:
        return ""
    return rest


def _given_quotes(fact_ids: Collection[str]) -> list[str]:
    """The quotes that writers gave for these facts themselves. A chosen quote may be about something else."""
    return quotes_of(Source.objects.filter(fact_id__in=fact_ids, via="", link=Link.GIVEN))


def _literal_tombstones(order: Order, items: Iterable[Tombstone], anywhere: Collection[str]) -> Tombstones:
    literal = [item._replace(literal=True, state=TombstoneState.CONFIRMED) for item in items]
    return Tombstones(
        order.scope.owner.secret,
        literal,
        None,
        quotes=anywhere,
        let_in=let_in_parts([fact.id for fact in order.facts]),
        suspects=order.fingerprints,
    )


def tombstones_for(order: Order, fact_ids: Collection[str]) -> list[Tombstone]:
    """A tombstone for each wording that these facts have or had, the latest first."""
    secret = order.scope.owner.secret
    found = {fact.fingerprint: Tombstone.of(fact) for fact in order.scope.each(Fact, fact_ids).values()}
    versions = FactVersion.objects.filter(fact_id__in=fact_ids).exclude(text="").order_by("-number")
    for fact_id, text in versions.values_list("fact_id", "text"):
        fingerprint = digests.fingerprint(secret, text)
        found.setdefault(fingerprint, Tombstone(fact_id, text, fingerprint, TombstoneState.CONFIRMED, None))
    return list(found.values())


def certain_sieve(order: Order, targets: Targets, messages: Iterable[str]) -> Sieve:
    """Catches the exact wordings, quotes and codes of what goes, and whole copies of these messages."""
    others = FactVersion.objects.filter(fact_id__in=targets.going.keys() - targets.followed)
    anywhere = [
        *others.exclude(text="").values_list("text", flat=True),
        *_given_quotes(targets.followed),
        *messages,
        *order.words,
    ]
    return Sieve(_literal_tombstones(order, tombstones_for(order, targets.followed), anywhere))
