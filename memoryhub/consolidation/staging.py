"""Turning accepted hunks into the edits of a draft."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core.errors import Invalid
from memoryhub.core.metadata import Metadata
from memoryhub.memory.forgetting.actions import forgotten_fields
from memoryhub.memory.models import RECALLED, Cause, Fact, Status, Topic
from memoryhub.memory.write import Draft, NewFact, replacing
from memoryhub.normalize import collapse_spaces


def stage(
    draft: Draft,
    proposal: Proposal,
    hunks: Sequence[Hunk],
    current: Mapping[str, Fact],
    *,
    forget: Collection[str] = (),
) -> None:
    draft.detail["proposal"] = proposal.id
    forgetting = set(forget)
    for hunk in hunks:
        if hunk.kind == Hunk.Kind.SUMMARY:
            draft.edit_topic(proposal.topic, summary=hunk.texts[0])
            continue
        old = [current[side["id"]] for side in hunk.old]
        heirs = {side["id"]: side.get("heirs") for side in hunk.old}
        wanted = {
            (collapse_spaces(text), tuple(section)): text
            for text, section in zip(hunk.texts, hunk.sections, strict=True)
        }
        # A fact whose text stays keeps its id.
        kept = [fact for fact in old if wanted.pop((collapse_spaces(fact.text), tuple(fact.section)), None)]
        going = [fact for fact in old if fact not in kept]
        merges = bool(hunk.after) and hunk.kind != Hunk.Kind.SUPERSEDE
        absorbed = [fact for fact in going if merges and fact.id not in forgetting]
        for fact in going:
            if fact.id in forgetting:
                draft.edit(fact, **forgotten_fields(draft.scope, fact))
                forgetting.remove(fact.id)
            elif merges:
                draft.edit(
                    fact, status=Status.SUPERSEDED, cause=Cause.MERGED, merged_into=[heir.id for heir in kept]
                )
            elif hunk.kind == Hunk.Kind.SUPERSEDE and kept:
                at = replacing.turning_point(kept[0].observed_at, kept[0].valid_from)
                draft.edit(fact, **replacing.replaced_fields(fact, kept[0].id, at))
            elif heirs.get(fact.id):
                draft.edit(fact, status=Status.SUPERSEDED, cause=Cause.MERGED, merged_into=heirs[fact.id])
            else:
                draft.edit(fact, status=Status.SUPERSEDED, cause=Cause.RETIRED)
        for fact in kept:
            # Also when nothing differs, so that the change fails if this fact is edited meanwhile.
            draft.edit(fact, pinned=fact.pinned or any(other.pinned for other in absorbed))
        for (_, section), text in wanted.items():
            ids = [fact.id for fact in absorbed]
            draft.add(
                NewFact(
                    topic=proposal.topic,
                    text=text,
                    section=list(section),
                    metadata=old[0].metadata if old else _metadata_of_all(proposal.topic),
                    absorbs=ids,
                    required=True,
                    **_inherited(absorbed),
                )
            )
    if forgetting:
        raise Invalid("Only a fact that an accepted hunk drops can be forgotten.")


def _metadata_of_all(topic: Topic) -> Metadata:
    """A fact that a proposal adds gets the metadata that all of the topic's facts have, if they agree."""
    facts = Fact.objects.filter(topic=topic, status__in=RECALLED)
    first = facts.only("metadata", "metadata_digest").first()
    if first is None or not first.metadata or facts.exclude(metadata_digest=first.metadata_digest).exists():
        return {}
    return dict(first.metadata)


def _inherited(old: Sequence[Fact]) -> dict[str, Any]:
    """New wording is as old, as prominent and as doubtful as what it replaces, and holds for as long."""
    if not old:
        return {}
    starts, ends = [fact.valid_from for fact in old], [fact.valid_to for fact in old]
    return {
        "observed_at": max(fact.observed_at for fact in old),
        "pinned": any(fact.pinned for fact in old),
        "status": Status.DISPUTED if any(fact.status == Status.DISPUTED for fact in old) else Status.ACTIVE,
        "confidence": min((fact.confidence for fact in old if fact.confidence is not None), default=None),
        "valid_from": min(filter(None, starts)) if all(starts) else None,
        "valid_to": max(filter(None, ends)) if all(ends) else None,
    }
