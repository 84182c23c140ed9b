"""The copies of a forgotten fact: finding them for a new tombstone, and releasing them when it is lifted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Max

from memoryhub.core.sql import values
from memoryhub.meaning.models import Models
from memoryhub.meaning.tombstones import candidates
from memoryhub.memory import history, index, merges, sections
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Restatement, Tombstone, Tombstones
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import (
    LIVE,
    RECALLED,
    Cause,
    Change,
    ChangeKind,
    Fact,
    FactVersion,
    Status,
    Topic,
    TopicVersion,
)
from memoryhub.owners.scope import Scope

# The key under which a sweep that resets summaries names its tombstones, in its change's detail.
SWEPT = "swept"


@dataclass
class Copies:
    facts: list[tuple[Fact, Restatement]] = field(default_factory=list)
    summaries: list[Topic] = field(default_factory=list)
    # Whether every fact was compared, with the models.
    complete: bool = False
    lacks_vectors: bool = False


def unswept(scope: Scope) -> list[Fact]:
    """The forgotten facts whose copies are still to be looked for."""
    return list(scope.each(Fact, unswept_versions(scope)).values())


def unswept_versions(scope: Scope) -> dict[str, int]:
    """Their versions, by id. Every recall asks this, and any further condition would spoil SQLite's choice of index."""
    rows = values(Fact, ("id", "version", "status", "tombstone"), "owner_id = %s AND unswept", scope.owner.id)
    return {
        key: version for key, version, status, tombstone in rows if status == Status.FORGOTTEN and tombstone
    }


def unswept_tombstones(scope: Scope, models: Models | None) -> Tombstones:
    items = [Tombstone.of(fact)._replace(literal=fact.cause == Cause.CONTESTED) for fact in unswept(scope)]
    return Tombstones(scope.owner.secret, items, models)


def find(scope: Scope, tombstones: Tombstones) -> Copies:
    """The recalled facts and the set summaries that state what these tombstones cover."""
    with index.current(scope, tombstones.models) as memory:
        # These are copied out, so that the owner's searches need not wait for the comparing.
        entries = list(memory.entries)
        vectors = memory.ranking.vectors if tombstones.models else None
        sharing = memory.ranking.having(tombstones.forgotten.words)
        lacks_vectors = tombstones.models is None or bool(memory.unembedded)
        summaries = {topic.id: topic.summary for topic in memory.topics.values() if topic.summary}
    near = tombstones.worth_judging([entry.text if entry else "" for entry in entries], vectors, sharing)
    suspect_ids = {entry.id for row in near if (entry := entries[row])}
    by_section = _in_stopped_sections(tombstones, [entry for entry in entries if entry and entry.section])
    return Copies(
        _judged(
            scope,
            tombstones,
            suspect_ids | _same_wording(scope, tombstones),
            _heirs(scope, tombstones) | by_section,
        ),
        _topics_stating(scope, tombstones, summaries),
        complete=not lacks_vectors,
        lacks_vectors=lacks_vectors,
    )


def find_among(scope: Scope, tombstones: Tombstones, fact_ids: Collection[str]) -> Copies:
    """Those of these facts that `find` would give."""
    facts = list(scope.each(Fact, fact_ids).values())
    texts = [fact.text for fact in facts]
    vectors = vectors_of(tombstones.models, texts, [fact.vector for fact in facts])
    suspect_ids = {facts[at].id for at in tombstones.worth_judging(texts, vectors)}
    by_section = _in_stopped_sections(tombstones, [fact for fact in facts if fact.section])
    return Copies(_judged(scope, tombstones, suspect_ids, by_section))


def find_certain(scope: Scope, tombstones: Tombstones) -> Copies:
    """The copies that need no model: those with the same wording, and the facts that one was merged into."""
    found = _heirs(scope, tombstones)
    for fact in scope.each(Fact, _same_wording(scope, tombstones)).values():
        if restatement := tombstones.by_wording(fact.text):
            found[fact.id] = restatement
    return Copies(_judged(scope, tombstones, set(), found))


def _same_wording(scope: Scope, tombstones: Tombstones) -> set[str]:
    same = scope.rows(Fact).filter(fingerprint__in=[each.fingerprint for each in tombstones.items])
    return set(same.values_list("id", flat=True))


def _heirs(scope: Scope, tombstones: Tombstones) -> dict[str, Restatement]:
    heirs = merges.descendants(scope, {tombstone.id for tombstone in tombstones.items})
    return {fact_id: Restatement("held", tombstone_id) for fact_id, tombstone_id in heirs.items()}


def _judged(
    scope: Scope, tombstones: Tombstones, suspect_ids: set[str], known: dict[str, Restatement]
) -> list[tuple[Fact, Restatement]]:
    """The recalled facts among the suspects that restate a tombstone, and among those that are `known` to."""
    own_ids = {tombstone.id for tombstone in tombstones.items}
    # A recalled fact that still names one of these tombstones has been let in by a person.
    facts = [
        fact
        for fact in scope.each(Fact, {*suspect_ids, *known} - own_ids).values()
        if fact.status in RECALLED and fact.held_by not in own_ids
    ]
    suspects = [fact for fact in facts if fact.id in suspect_ids]
    texts = [fact.text for fact in suspects]
    verdicts = tombstones.judge(
        texts, vectors_of(tombstones.models, texts, [fact.vector for fact in suspects])
    )
    found = known | {fact.id: verdict for fact, verdict in zip(suspects, verdicts, strict=True) if verdict}
    return [(fact, found[fact.id]) for fact in facts if fact.id in found]


def _in_stopped_sections(
    tombstones: Tombstones, entries: Sequence[index.Entry | Fact]
) -> dict[str, Restatement]:
    """By id, the facts that stand under a heading that states something forgotten."""
    if tombstones.models is None:
        # Without the models every verdict is unsure, so only sections with a word in common are suspects.
        labels = [sections.label(entry.section) for entry in entries]
        entries = [entries[at] for at in candidates(tombstones.forgotten, labels, None)]
    verdicts = tombstones.judge_sections([entry.section for entry in entries])
    return {entry.id: verdict for entry, verdict in zip(entries, verdicts, strict=True) if verdict}


def _topics_stating(scope: Scope, tombstones: Tombstones, summaries: dict[str, str]) -> list[Topic]:
    suspects = list(summaries)
    if tombstones.models is None:
        # Without the models every verdict is unsure, so only summaries with a word in common are suspects.
        suspects = [suspects[at] for at in candidates(tombstones.forgotten, list(summaries.values()), None)]
    caught = Sieve(tombstones).catches([summaries[topic_id] for topic_id in suspects])
    topic_ids = [topic_id for topic_id, hit in zip(suspects, caught, strict=True) if hit]
    return list(scope.each(Topic, topic_ids).values())


def summaries_swept_for(scope: Scope, facts: Sequence[Fact]) -> list[TopicVersion]:
    """The topics as they were before a sweep for one of these forgotten facts reset their summaries."""
    if not facts:
        return []
    fact_ids = {fact.id for fact in facts}
    live = FactVersion.objects.filter(fact_id__in=fact_ids, status__in=LIVE).values("fact_id")
    forgotten_after = min(live.annotate(last=Max("number")).values_list("last", flat=True), default=0)
    sweeps = scope.rows(Change).filter(kind=ChangeKind.SWEEP, number__gt=forgotten_after).order_by("-number")
    return [
        before
        for sweep in sweeps
        if not fact_ids.isdisjoint(sweep.detail.get(SWEPT, ()))
        for before in history.before_summaries_were_reset(scope, sweep.number)
    ]


def held_fields(restatement: Restatement) -> dict[str, Any]:
    """The fields with which a tombstone holds a fact."""
    return {"status": Status.HELD, "held_by": restatement.by, "unsure": restatement.kind == "unsure"}


def released_fields(fact: Fact) -> dict[str, Any]:
    """The fields that end a tombstone's hold. A hold for another cause stays."""
    status: str = Status.HELD
    if not fact.cause:
        earlier = FactVersion.objects.filter(fact=fact, status__in=RECALLED).order_by("-version")
        status = earlier.values_list("status", flat=True).first() or Status.ACTIVE
    return {"status": status, "held_by": "", "unsure": False}


def released_by(lifted: list[str]) -> list[tuple[Fact, dict[str, Any]]]:
    """The facts that these tombstones held, each with the fields that undo that. Other tombstones still apply."""
    released: dict[str, tuple[Fact, dict[str, Any]]] = {}
    while lifted:
        held = Fact.objects.filter(held_by__gt="", held_by__in=lifted).exclude(status=Status.ERASED)
        facts = [fact for fact in held if fact.id not in released]
        lifted = []
        for fact in facts:
            if fact.status == Status.HELD:
                released[fact.id] = (fact, released_fields(fact))
            elif fact.tombstone:
                # This fact was kept out as a rewording. It stays forgotten, but no longer stops anything.
                released[fact.id] = (fact, {"tombstone": "", "held_by": ""})
                lifted.append(fact.id)
            else:
                # Having been let in counts for this forgetting only, and not for a later one.
                released[fact.id] = (fact, {"held_by": ""})
    return list(released.values())
