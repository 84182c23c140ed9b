"""The edits that follow from a plan's own edits. They are part of the same change, and are undone with it."""

from memoryhub.memory.forgetting import copies
from memoryhub.memory.forgetting.in_force import literal_beside_verified
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones
from memoryhub.memory.models import (
    LIVE,
    RECALLED,
    Cause,
    Change,
    ChangeKind,
    Fact,
    Status,
    TombstoneState,
    Topic,
)
from memoryhub.memory.write import replacing
from memoryhub.memory.write.draft import FactEdit, Fields, TopicEdit
from memoryhub.memory.write.duplicates import says_the_same
from memoryhub.memory.write.planning import Plan

# Among more facts than this, a forgetting holds only the certain copies itself, and leaves the rest to a sweep.
SWEPT_AT_ONCE = 50


def add_to(plan: Plan) -> None:
    _retire_replaced(plan)
    _reopen_periods(plan)
    if plan.new_tombstones:
        _hold_copies(plan)
    _reset_outdated_summaries(plan)


def _cascade(plan: Plan, fact: Fact, fields: Fields) -> None:
    """Edit a fact too, unless the plan already rewords it or takes it out of recall."""
    edit = plan.edits.setdefault(fact.id, FactEdit(fact, {}))
    if edit.after("status") in RECALLED and edit.after("text") == fact.text:
        edit.fields |= fields


def _reset_summary(plan: Plan, topic: Topic) -> None:
    edit = plan.topic_edits.setdefault(topic.id, TopicEdit(topic, {}))
    edit.fields.setdefault("summary", "")


def _retire_replaced(plan: Plan) -> None:
    """A held fact or wording that is released takes the place of the facts that it waited beside."""
    for edit in list(plan.edits.values()):
        fact = edit.fact
        if not (fact.replaces and fact.status == Status.HELD and edit.after("status") in RECALLED):
            continue
        named = plan.scope.each(Fact, fact.replaces).values()
        originals = [
            old for old in named if old.status in RECALLED and old.metadata == edit.after("metadata")
        ]
        written_in = fact.versions.get(version=1).number
        if not edit.let_in and any(old.verified or old.number > written_in for old in originals):
            edit.fields |= {"status": Status.HELD, "cause": Cause.ORIGINAL_CHANGED}
            continue
        written = plan.scope.rows(Change).get(number=written_in)
        if written.kind not in (ChangeKind.ADD, ChangeKind.EXTRACT):
            # This is another wording of the same fact, so the old one has no period of its own.
            for old in originals:
                _cascade(plan, old, {"status": Status.SUPERSEDED, "cause": Cause.RETIRED})
        elif originals:
            _take_over(plan, edit, originals)


def _take_over(plan: Plan, edit: FactEdit, originals: list[Fact]) -> None:
    """A held fact that repeats a recalled one only carried the request, and is merged into that one."""
    fact = edit.fact
    at = replacing.turning_point(edit.after("observed_at"), edit.after("valid_from"))
    alike = plan.scope.rows(Fact).filter(fingerprint=fact.fingerprint)
    known = [
        other.id
        for other in alike
        if other.status in RECALLED
        and other.topic_id == fact.topic_id
        and says_the_same(other, fact)
        and other not in originals
    ][:1]
    if known and not edit.rewords:
        edit.fields |= {"status": Status.SUPERSEDED, "cause": Cause.MERGED, "merged_into": known}
        successor_id = known[0]
    else:
        edit.fields |= replacing.successor_fields(originals, at, edit.after("valid_to"))
        successor_id = fact.id
    for old in originals:
        _cascade(plan, old, replacing.replaced_fields(old, successor_id, at))


def _reopen_periods(plan: Plan) -> None:
    """A replaced fact that is put back into use no longer ends where its successor began."""
    for edit in plan.edits.values():
        returns = edit.fact.status not in LIVE and edit.after("status") in LIVE
        if returns and edit.fact.cause == Cause.REPLACED and "replaced_by" not in edit.fields:
            edit.fields = replacing.unreplaced_fields(edit.fact) | edit.fields


def _hold_copies(plan: Plan) -> None:
    """Hold the facts, and reset the summaries, that say what the new tombstones cover."""
    found = _find_copies(plan, plan.new_tombstones)
    pending = {each.id for each in plan.new_tombstones if each.state == TombstoneState.PENDING}
    # An agent's tombstone must hide no verified fact, so it stops only its own wording until a person confirms it.
    # An unsure match does not count, since it is checked again once the models are loaded.
    contested = {
        restatement.by
        for fact, restatement in found.facts
        if fact.verified and restatement.kind != "unsure" and restatement.by in pending
    }
    if contested:
        for fact in plan.scope.each(Fact, contested).values():
            plan.edits.setdefault(fact.id, FactEdit(fact, {})).fields["cause"] = Cause.CONTESTED
        others = [each for each in plan.new_tombstones if each.id not in contested]
        literal = literal_beside_verified(
            plan.scope, [each for each in plan.new_tombstones if each.id in contested]
        )
        found = _find_copies(plan, others + literal)
    plan.swept_fully = found.complete
    plan.lacks_vectors |= found.lacks_vectors
    # Keeping one rewording out does not take back another that a person let in.
    originals = {
        plan.edits[each.id].after("held_by") for each in plan.new_tombstones if each.id in plan.edits
    }
    for fact, restatement in found.facts:
        was_let_in = bool(fact.held_by) and fact.held_by in originals
        protected = fact.verified and restatement.by in pending
        if not was_let_in and not protected:
            _cascade(plan, fact, copies.held_fields(restatement))
    for topic in found.summaries:
        _reset_summary(plan, topic)
    if plan.swept and found.summaries:
        plan.draft.detail[copies.SWEPT] = [fact.id for fact in plan.swept]


def _find_copies(plan: Plan, new_tombstones: list[Tombstone]) -> copies.Copies:
    if not new_tombstones:
        return copies.Copies(complete=True)
    scope, among = plan.scope, plan.draft.sweep_among
    tombstones = Tombstones(scope.owner.secret, new_tombstones, plan.models)
    if among is not None:
        return copies.find_among(scope, tombstones, among)
    if (
        plan.swept
        or scope.rows(Fact).filter(status__in=RECALLED)[: SWEPT_AT_ONCE + 1].count() <= SWEPT_AT_ONCE
    ):
        return copies.find(scope, tombstones)
    return copies.find_certain(scope, tombstones)


def _is_withdrawn(edit: FactEdit) -> bool:
    """Whether an active fact stops standing as it was. One that is merged lives on in another."""
    changed = any(edit.changes(name) for name in ("text", "section", "metadata", "status", "valid_to"))
    return edit.fact.status == Status.ACTIVE and changed and edit.after("cause") != Cause.MERGED


def _reset_outdated_summaries(plan: Plan) -> None:
    """A summary that was set would go on telling the model what its fact no longer says."""
    withdrawn = [
        edit.fact for edit in plan.edits.values() if _is_withdrawn(edit) and not edit.after("tombstone")
    ]
    for addition in plan.additions:
        if not addition.hold:
            withdrawn += [old for old in addition.replaced if old.text != addition.new.text]
    if not withdrawn:
        return
    summarised = plan.scope.each(Topic.objects.exclude(summary=""), {fact.topic_id for fact in withdrawn})
    for topic in summarised.values():
        as_if_forgotten = [
            Tombstone.of(fact, TombstoneState.CONFIRMED) for fact in withdrawn if fact.topic_id == topic.id
        ]
        sieve = Sieve(Tombstones(plan.scope.owner.secret, as_if_forgotten, plan.models))
        if sieve.catches([topic.summary])[0]:
            _reset_summary(plan, topic)
