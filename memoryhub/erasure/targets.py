"""Which facts an erasure takes, and the sieve that finds their text elsewhere."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from memoryhub.erasure import merges
from memoryhub.meaning.models import Models
from memoryhub.meaning.tombstones import candidates
from memoryhub.memory import digests
from memoryhub.memory.forgetting.codes import find_codes
from memoryhub.memory.forgetting.copies import descendants
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones, quotes_of
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import Fact, FactVersion, Source, Status, TombstoneState
from memoryhub.normalize import fold_wording
from memoryhub.owners.scope import Scope

BATCH = 2000
# Older ones are found word for word only.
EARLIER_WORDINGS = 100
# Why a fact is among the targets. The first two cannot be spared.
ASKED, SAME = "asked for", "same wording"
FIXED = (ASKED, SAME)
CONTAINS, CODE = "contains the wording", "contains its code"
MERGED, HELD, REWORDING = "merged", "held rewording", "rewording"


@dataclass(frozen=True)
class Choice:
    """What a reviewer said of a preview's facts. With `ticked`, no other goes on a guess about its meaning."""

    spare: Collection[str] = ()
    ticked: Collection[str] | None = None

    def among(self, found: dict[str, str]) -> dict[str, str]:
        def takes(key: str, why: str) -> bool:
            wanted = self.ticked is None or key in self.ticked or why in (CONTAINS, CODE)
            return why in FIXED or (wanted and key not in self.spare)

        return {key: why for key, why in found.items() if takes(key, why)}


def _stones(
    scope: Scope, wordings: Iterable[tuple[str, bytes | memoryview | None]], models: Models | None
) -> Tombstones:
    secret = scope.owner.secret
    tombstones = {
        text: Tombstone("", text, digests.fingerprint(secret, text), TombstoneState.CONFIRMED, vector)
        for text, vector in wordings
        if text
    }
    return Tombstones(secret, list(tombstones.values()), models)


def nothing(scope: Scope) -> Tombstones:
    return _stones(scope, (), None)


def taught_only_by(scope: Scope, session: str) -> list[Fact]:
    elsewhere = Source.objects.filter(fact=OuterRef("pk")).exclude(session=session)
    taught = scope.rows(Source).filter(session=session).values("fact_id")
    return list(scope.rows(Fact).filter(~Exists(elsewhere), pk__in=taught).exclude(status=Status.ERASED))


def facts_stating(scope: Scope, roots: list[Fact], models: Models | None) -> dict[str, str]:
    """The ids of these facts and of all that hold their claim, each with the reason."""
    facts = scope.rows(Fact).exclude(status=Status.ERASED)
    root_ids = {fact.id for fact in roots}
    found = dict.fromkeys([*descendants(scope, root_ids), *merges.ancestors(root_ids)], MERGED)
    held = Fact.objects.filter(held_by__gt="", held_by__in=root_ids, unsure=False)
    # A fact with a section may be held only for its heading. If its own text restates one, it is found below.
    waiting = held.filter(section_digest="").values_list("id", flat=True)
    found |= dict.fromkeys(waiting, HELD)

    tombstones = _stones(scope, ((fact.text, fact.vector) for fact in roots), models)
    last = ""
    while tombstones and (
        batch := list(facts.filter(id__gt=last).order_by("id").values_list("id", "text", "vector")[:BATCH])
    ):
        ids, texts, blobs = zip(*batch, strict=True)
        vectors = vectors_of(models, texts, blobs)
        assert vectors is not None
        near = candidates(tombstones.forgotten, texts, vectors)
        for at, verdict in zip(
            near, tombstones.judge([texts[at] for at in near], vectors[near]), strict=True
        ):
            if verdict:
                found.setdefault(ids[at], SAME if verdict.kind == "refused" else REWORDING)
        last = ids[-1]
    found |= facts_quoting(scope, roots) | dict.fromkeys(root_ids, ASKED)
    left = scope.each(Fact.objects.exclude(status=Status.ERASED).only("owner"), found)
    return {key: why for key, why in found.items() if key in left}


def _own_quotes(fact_ids: Collection[str]) -> list[str]:
    """Not those that a merged fact inherited, which belong to its parts."""
    own = set(Source.objects.filter(fact_id__in=fact_ids, via="").values_list("quote", flat=True))
    return [quote for quote in quotes_of(Fact.objects.filter(pk__in=fact_ids)) if quote in own]


def facts_quoting(scope: Scope, roots: list[Fact]) -> dict[str, str]:
    """The facts in which the wording of one of these stands, or its quote, or a code that it has or had.

    Within a sentence only with its own capitals: "Her brother is vegetarian." is not "Is vegetarian.".
    """
    tombstones = _stones(scope, ((fact.text, None) for fact in roots), None)
    said = [
        *(tombstone.text for tombstone in tombstones.with_text),
        *_own_quotes([fact.id for fact in roots]),
    ]
    ever = set(FactVersion.objects.filter(fact__in=roots).values_list("text", flat=True))
    codes = {code for text in ever for code in find_codes(fold_wording(text))}
    sieve, coded, found = Sieve(tombstones, also=[*said, *codes]), Wordings(codes), {}
    for fact_id, text in scope.rows(Fact).exclude(text="").values_list("id", "text") if sieve else ():
        if sieve.quotes(text):
            if tombstones.by_wording(text):
                found[fact_id] = SAME
            elif any(each.rstrip(".!。") in text for each in said):
                found[fact_id] = CONTAINS
            elif coded.stand_in(text):
                found[fact_id] = CODE
    return found


def sieve_for(scope: Scope, targets: Collection[str], roots: list[Fact], models: Models | None) -> Sieve:
    """Catches what the asked-for facts say or said, in any wording, and the other targets' texts as they stand."""
    versions = FactVersion.objects.filter(fact_id__in=targets).exclude(text="").order_by("-number")
    texts = list(dict.fromkeys(versions.values_list("fact_id", "text")))
    asked = {fact.id for fact in roots}
    earlier = [(text, None) for fact_id, text in texts if fact_id in asked][:EARLIER_WORDINGS]
    tombstones = _stones(scope, [*earlier, *((fact.text, fact.vector) for fact in roots)], models)
    return Sieve(tombstones, also=[*(text for _, text in texts), *_own_quotes(targets)])
