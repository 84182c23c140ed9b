"""What a tombstone takes with it when it is laid, and gives back when it is lifted."""

from dataclasses import dataclass
from typing import Any

from memoryhub.meaning.tombstones import candidates
from memoryhub.memory import index
from memoryhub.memory.models import RECALLED, Fact, FactVersion, Status, Topic
from memoryhub.memory.sieve import Sieve
from memoryhub.memory.tombstones import Restatement, Tombstones, vectors_of
from memoryhub.memory.write.draft import FactEdit
from memoryhub.owners.scope import Scope


@dataclass
class Copies:
    facts: list[tuple[Fact, Restatement]]
    summaries: list[Topic]
    # False when the models, or some facts' vectors, were missing.
    complete: bool


def held(restatement: Restatement) -> dict[str, Any]:
    return {"status": Status.HELD, "held_by": restatement.by, "unsure": restatement.kind == "unsure"}


def copies(scope: Scope, stones: Tombstones) -> Copies:
    """The recalled facts and the set summaries that state what these tombstones forget."""
    own = {stone.id for stone in stones.stones}
    with index.current(scope, stones.models) as memory:
        # Copies, so that the owner's searches need not wait for the comparing.
        entries, vectors = list(memory.entries), memory.ranking.vectors if stones.models else None
        sharing = memory.ranking.having(stones.forgotten.words)
        complete = stones.models is not None and not memory.unembedded
        summaries = {topic.id: topic.summary for topic in memory.topics.values() if topic.summary}
    texts = [entry.text if entry else "" for entry in entries]
    near = candidates(stones.forgotten, texts, vectors, sharing)
    near += [row for row, text in enumerate(texts) if stones.by_code(text)] if stones.codes else []
    suspects = {entry.id for row in near if (entry := entries[row])}
    same = scope.rows(Fact).filter(fingerprint__in=[stone.fingerprint for stone in stones.stones])
    heirs = descendants(scope, own)
    by_id = scope.each(Fact, (suspects | set(heirs) | set(same.values_list("id", flat=True))) - own)
    # A fact that still names one of these tombstones has been let in by a person.
    facts = [fact for fact in by_id.values() if fact.status in RECALLED and fact.held_by not in own]
    texts = [fact.text for fact in facts]
    restated = stones.judge(texts, vectors_of(stones.models, texts, [fact.vector for fact in facts]))
    found = [
        (fact, restatement or Restatement("held", heirs[fact.id]))
        for fact, restatement in zip(facts, restated, strict=True)
        if restatement or fact.id in heirs
    ]
    return Copies(found, _summaries(scope, stones, summaries), complete)


def _summaries(scope: Scope, stones: Tombstones, summaries: dict[str, str]) -> list[Topic]:
    ids, texts = list(summaries), list(summaries.values())
    # Without the models everything is unsure, so only summaries with a word in common are suspects.
    suspects = range(len(ids)) if stones.models else candidates(stones.forgotten, texts, None)
    caught = Sieve(stones).catches([texts[at] for at in suspects])
    return list(
        scope.each(Topic, [ids[at] for at, hit in zip(suspects, caught, strict=True) if hit]).values()
    )


def descendants(scope: Scope, fact_ids: set[str]) -> dict[str, str]:
    """Each fact that one of these was merged into, at any remove, with the one that it descends from."""
    found: dict[str, str] = {}
    level = {fact_id: fact_id for fact_id in fact_ids}
    while level:
        parents = scope.each(Fact.objects.only("owner", "merged_into"), level).values()
        level = {heir: level[fact.id] for fact in parents for heir in fact.merged_into if heir not in found}
        found |= level
    return found


def released(scope: Scope, lifted: list[str]) -> dict[str, FactEdit]:
    """Edits that undo what these tombstones did. The other tombstones still have their say afterwards."""
    edits = {}
    while lifted:
        dependants = list(
            Fact.objects.filter(held_by__gt="", held_by__in=lifted).exclude(status=Status.ERASED)
        )
        lifted = []
        for fact in dependants:
            if fact.id in edits:
                continue
            if fact.status == Status.HELD:
                edits[fact.id] = FactEdit(fact, release(fact))
            elif fact.tombstone:
                # It was kept out as a rewording. It stays forgotten, but no longer stops anything.
                edits[fact.id] = FactEdit(fact, {"tombstone": "", "held_by": ""})
                lifted.append(fact.id)
            else:
                # Having been let in counts for this forgetting only, not for a later one.
                edits[fact.id] = FactEdit(fact, {"held_by": ""})
    return edits


def release(fact: Fact) -> dict[str, Any]:
    """The fields that end a tombstone's hold. A hold for another cause stays."""
    earlier = FactVersion.objects.filter(fact=fact, status__in=RECALLED).order_by("-version")
    status = Status.HELD if fact.cause else earlier.values_list("status", flat=True).first() or Status.ACTIVE
    return {"status": status, "held_by": "", "unsure": False}
