"""A fact that only contains an erased wording keeps the rest of its text."""

from memoryhub.erasure.targets import Targets
from memoryhub.memory.forgetting.copies import released_fields
from memoryhub.memory.forgetting.in_force import tombstones_of
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import LIVE, Cause, ChangeKind, Fact, Status
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.write import Draft, commit
from memoryhub.memory.write.draft import Fields
from memoryhub.owners.scope import Scope


def trim(scope: Scope, targets: Targets) -> None:
    """Edit each such fact. Its earlier versions are then scrubbed like any other copy."""
    draft = Draft(scope, ChangeKind.EDIT, reason="Kept the rest in an erasure", for_erasure=True)
    tombstones = tombstones_of(scope, current_revision(scope), local_models())
    for fact in scope.each(Fact, targets.trimmed).values():
        rest = targets.trimmed[fact.id]
        fields: Fields = {"text": rest}
        verdict = tombstones.by_wording(rest)
        if fact.status in LIVE and verdict and verdict.kind == "refused":
            # The rest was forgotten too, and would fail the change if it stayed in use.
            fields |= {"status": Status.SUPERSEDED, "cause": Cause.RETIRED}
        elif fact.status == Status.HELD and fact.held_by:
            # The write path holds the fact again if its rest still restates something forgotten.
            fields |= released_fields(fact)
        draft.edit(fact, **fields)
    commit(draft)
