"""Putting back what an erasure left. A change of its own, since until then the erased texts would hold it again."""

from typing import Any

from memoryhub.core.transactions import one_transaction, writing
from memoryhub.erasure.models import Receipt
from memoryhub.memory.forgetting import copies
from memoryhub.memory.models import ChangeKind, Fact, Status
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.scope import Scope


def put_back(scope: Scope, receipt: Receipt) -> None:
    if not receipt.returning:
        return
    draft = Draft(scope, ChangeKind.RESTORE, reason="Left by an erasure")
    facts = scope.each(Fact, receipt.returning).values()
    others = {key for fact in facts for key in (fact.held_by, *fact.merged_into)}
    erased = scope.each(Fact.objects.filter(status=Status.ERASED), others).keys()
    # As typed, so that one which another tombstone refuses is left alone and does not fail the rest.
    for fact in facts:
        if fact.status == Status.HELD and fact.held_by in erased:
            state: dict[str, Any] = copies.released_fields(fact) | {"held_by": fact.held_by}
            draft.edit(fact, typed=True, **state)
        elif fact.status == Status.SUPERSEDED and not erased.isdisjoint(fact.merged_into):
            draft.edit(fact, typed=True, status=Status.ACTIVE, cause="", merged_into=[])
    with one_transaction():
        commit(draft)
        with writing():
            receipt.returning = []
            receipt.save(update_fields=["returning"])
