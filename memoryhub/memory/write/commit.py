from collections.abc import Sequence

from memoryhub.core.errors import Conflict, Forbidden
from memoryhub.core.transactions import writing
from memoryhub.memory.models import RECALLED, Status, Topic
from memoryhub.memory.write import cascades
from memoryhub.memory.write.applying import Applier
from memoryhub.memory.write.draft import Draft
from memoryhub.memory.write.planning import Plan, StalePlan
from memoryhub.memory.write.policy import DENIED_FORGETTING, DeniedByRule
from memoryhub.memory.write.results import Committed
from memoryhub.owners.scope import Can

ATTEMPTS = 25


def commit(draft: Draft) -> Committed:
    """Check scope, versions, tombstones and rules, and write the draft as one change."""
    return commit_all([draft])[0]


def commit_all(drafts: Sequence[Draft]) -> list[Committed]:
    """Write each draft as one change, all or none.

    The models run first, with no lock held. If the tombstones change meanwhile, everything starts again, so only
    the last draft may add or lift one.
    """
    for draft in drafts:
        _authorise(draft)
    for _ in range(ATTEMPTS):
        plans = [Plan(draft) for draft in drafts]
        for plan in plans:
            if plan.policy.denied_a_forgetting:
                with writing():
                    plan.policy.record()
                raise DeniedByRule(DENIED_FORGETTING)
            cascades.add_to(plan)
        try:
            with writing():
                return [_apply(plan) for plan in plans]
        except StalePlan:
            continue
    raise Conflict("This owner's memory kept changing while the write was checked. Try again.")


def _apply(plan: Plan) -> Committed:
    committed = Applier(plan).run()
    plan.policy.record()
    return committed


def _authorise(draft: Draft) -> None:
    scope = draft.scope
    scope.require(Can.WRITE)
    scope.checked(edit.fact for edit in draft.fact_edits.values())
    scope.checked(edit.topic for edit in draft.topic_edits.values())
    scope.checked(new.topic for new in draft.new_facts if isinstance(new.topic, Topic))
    for edit in draft.fact_edits.values():
        if edit.fact.status == Status.ERASED and not edit.fields.keys() <= {"tombstone", "held_by"}:
            raise Conflict("An erased fact cannot be changed.")
        if edit.fact.verified and edit.fact.status in RECALLED and not scope.speaks_for_person:
            raise Forbidden("A person verified this fact, so only a reviewer can change or forget it.")
