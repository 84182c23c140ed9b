"""The edits that a plan's own edits bring with them. They are part of the same change, and are undone with it."""

from typing import Any

from memoryhub.memory.models import RECALLED, Cause, Fact, Status, Tomb, Topic
from memoryhub.memory.sieve import Sieve
from memoryhub.memory.tombstones import Stone, Tombstones
from memoryhub.memory.write import reach
from memoryhub.memory.write.draft import FactEdit, TopicEdit
from memoryhub.memory.write.planning import Plan, after


def add_to(plan: Plan) -> None:
    _retire_replaced(plan)
    if plan.laid:
        _reach_copies(plan)
    _reset_outdated_summaries(plan)


def _derive(plan: Plan, fact: Fact, fields: dict[str, Any]) -> None:
    edit = plan.edits.setdefault(fact.id, FactEdit(fact, {}))
    if after(edit, "status") in RECALLED and after(edit, "text") == fact.text:
        edit.fields |= fields


def _reset_summary(plan: Plan, topic: Topic) -> None:
    plan.topic_edits.setdefault(topic.id, TopicEdit(topic, {})).fields.setdefault("summary", "")


def _retire_replaced(plan: Plan) -> None:
    """A held edit that is released takes the place of the facts that it waited beside."""
    for edit in list(plan.edits.values()):
        fact = edit.fact
        if not (fact.replaces and fact.status == Status.HELD and after(edit, "status") in RECALLED):
            continue
        olds = [old for old in plan.scope.each(Fact, fact.replaces).values() if old.status in RECALLED]
        written = fact.versions.get(version=1).number
        if not edit.let_in and any(old.verified or old.number > written for old in olds):
            edit.fields |= {"status": Status.HELD, "cause": Cause.OUTRUN}
            continue
        for old in olds:
            _derive(plan, old, {"status": Status.SUPERSEDED, "cause": Cause.RETIRED})


def _reach_copies(plan: Plan) -> None:
    secret = plan.scope.owner.secret
    found = reach.copies(plan.scope, Tombstones(secret, plan.laid, plan.models))
    # An agent's forgetting must hide no verified fact, nor what rests on one. Such a tombstone waits, idle.
    pending = {stone.id for stone in plan.laid if stone.tombstone == Tomb.PENDING}
    # What is unsure is swept again once the models are there.
    sure = {
        restatement.by for fact, restatement in found.facts if fact.verified and restatement.kind != "unsure"
    }
    if contested := pending & sure:
        for fact in plan.scope.each(Fact, contested).values():
            plan.edits.setdefault(fact.id, FactEdit(fact, {})).fields["cause"] = Cause.CONTESTED
        rest = [stone for stone in plan.laid if stone.id not in contested]
        found = (
            reach.copies(plan.scope, Tombstones(secret, rest, plan.models))
            if rest
            else reach.Copies([], [], True)
        )
    plan.swept_fully = found.complete
    # Keeping one rewording out does not take back another that a person let in.
    originals = {after(plan.edits[stone.id], "held_by") for stone in plan.laid if stone.id in plan.edits}
    for fact, restatement in found.facts:
        if not (fact.held_by and fact.held_by in originals) and not (
            fact.verified and restatement.by in pending
        ):
            _derive(plan, fact, reach.held(restatement))
    for topic in found.summaries:
        _reset_summary(plan, topic)


def _withdrawn(edit: FactEdit) -> bool:
    """Whether an active fact stops standing as it was. One that is merged lives on in another."""
    changed = any(after(edit, name) != getattr(edit.fact, name) for name in ("text", "status", "valid_to"))
    return edit.fact.status == Status.ACTIVE and changed and after(edit, "cause") != Cause.MERGED


def _reset_outdated_summaries(plan: Plan) -> None:
    """A summary that was set would go on telling the model what its fact no longer says."""
    gone = [edit.fact for edit in plan.edits.values() if _withdrawn(edit) and not after(edit, "tombstone")]
    if not gone:
        return
    for topic in plan.scope.each(
        Topic.objects.exclude(summary=""), {fact.topic_id for fact in gone}
    ).values():
        stones = [Stone.of(fact, Tomb.CONFIRMED) for fact in gone if fact.topic_id == topic.id]
        if Sieve(Tombstones(plan.scope.owner.secret, stones, plan.models)).catches([topic.summary])[0]:
            _reset_summary(plan, topic)
