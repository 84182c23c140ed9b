"""The copies of a forgotten fact: finding them for a new tombstone, and releasing them when it is lifted."""

from dataclasses import dataclass
from typing import Any

from memoryhub.meaning.tombstones import candidates
from memoryhub.memory import index, merges, sections
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Restatement, Tombstones
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import RECALLED, Fact, FactVersion, Status, Topic
from memoryhub.owners.scope import Scope


@dataclass
class Copies:
    facts: list[tuple[Fact, Restatement]]
    summaries: list[Topic]
    # False when the models, or some facts' vectors, were missing.
    complete: bool


def find(scope: Scope, tombstones: Tombstones) -> Copies:
    """The recalled facts and the set summaries that state what these tombstones cover."""
    own_ids = {tombstone.id for tombstone in tombstones.items}
    with index.current(scope, tombstones.models) as memory:
        # These are copied out, so that the owner's searches need not wait for the comparing.
        entries = list(memory.entries)
        vectors = memory.ranking.vectors if tombstones.models else None
        sharing = memory.ranking.having(tombstones.forgotten.words)
        complete = tombstones.models is not None and not memory.unembedded
        summaries = {topic.id: topic.summary for topic in memory.topics.values() if topic.summary}
    texts = [entry.text if entry else "" for entry in entries]
    near = candidates(tombstones.forgotten, texts, vectors, sharing)
    if tombstones.codes:
        near += [row for row, text in enumerate(texts) if tombstones.by_code(text)]
    suspect_ids = {entry.id for row in near if (entry := entries[row])}
    by_section = _in_stopped_sections(tombstones, [entry for entry in entries if entry and entry.section])
    same_wording = scope.rows(Fact).filter(fingerprint__in=[each.fingerprint for each in tombstones.items])
    heirs = merges.descendants(scope, own_ids)
    suspect_ids |= {*heirs, *by_section, *same_wording.values_list("id", flat=True)}
    # A recalled fact that still names one of these tombstones has been let in by a person.
    suspects = [
        fact
        for fact in scope.each(Fact, suspect_ids - own_ids).values()
        if fact.status in RECALLED and fact.held_by not in own_ids
    ]
    texts = [fact.text for fact in suspects]
    verdicts = tombstones.judge(
        texts, vectors_of(tombstones.models, texts, [fact.vector for fact in suspects])
    )
    found = []
    for fact, restatement in zip(suspects, verdicts, strict=True):
        if restatement:
            found.append((fact, restatement))
        elif fact.id in by_section:
            found.append((fact, by_section[fact.id]))
        elif fact.id in heirs:
            found.append((fact, Restatement("held", heirs[fact.id])))
    return Copies(found, _topics_stating(scope, tombstones, summaries), complete)


def _in_stopped_sections(tombstones: Tombstones, entries: list[index.Entry]) -> dict[str, Restatement]:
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
