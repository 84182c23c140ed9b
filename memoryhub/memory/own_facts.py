"""All that an end user can do: read, correct and forget the facts about them.

The end user's role has no other ability. Within these actions their say weighs as much as a reviewer's.
"""

from dataclasses import replace
from functools import partial

from memoryhub.core.errors import Conflict, NotFound
from memoryhub.core.paging import Page
from memoryhub.memory import facts
from memoryhub.memory.forgetting import actions as forgetting
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.models import RECALLED, Fact
from memoryhub.memory.write import Result
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Can, Scope


def page(scope: Scope, *, cursor: str | None = None, limit: int = 50) -> Page[Fact]:
    """What agents can recall, the newest first."""
    scope.require(Can.MANAGE_OWN)
    rows = scope.rows(Fact).filter(status__in=RECALLED).select_related("topic").defer("vector")
    read = partial(scope.page, rows, order="-id", cursor=cursor, limit=limit)
    return sweeping.without_copies(scope, read, lambda page: [fact.id for fact in page.items])


def _as_shown(scope: Scope, fact_id: str, version: str) -> Fact:
    scope.require(Can.MANAGE_OWN)
    fact = scope.get(Fact, fact_id)
    if fact.status not in RECALLED:
        raise NotFound("No such fact.")
    if str(fact.version) != version:
        raise Conflict("The fact has changed since it was shown.")
    return fact


def correct(scope: Scope, fact_id: str, *, version: str, text: str) -> Result:
    fact = _as_shown(scope, fact_id, version)
    return facts.edit_all(replace(scope, role=Role.REVIEWER), [fact], {"text": text}).edited[fact.id]


def forget(scope: Scope, fact_id: str, *, version: str) -> None:
    fact = _as_shown(scope, fact_id, version)
    forgetting.forget(replace(scope, role=Role.REVIEWER), [fact])
