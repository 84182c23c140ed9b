"""Traces as a reviewer asks for them."""

from django.db.models import QuerySet

from memoryhub.core import ids
from memoryhub.memory import validation
from memoryhub.memory.models import Delivery, Recall
from memoryhub.owners.scope import Can, Scope


def recalls(scope: Scope, *, session: str | None = None, fact_id: str | None = None) -> QuerySet[Recall]:
    """The owner's recalls: all, or those for a session, or those that gave a fact."""
    scope.require(Can.READ)
    rows = scope.rows(Recall)
    if session is not None:
        rows = rows.filter(session=validation.valid_session(session))
    if fact_id is None:
        return rows
    if not ids.PATTERN.fullmatch(fact_id):
        return rows.none()
    return giving(rows, scope.owner.id, fact_id)


def giving(rows: QuerySet[Recall], owner_id: str, fact_id: str) -> QuerySet[Recall]:
    """Those of an owner's recalls that gave the fact. Only the sessions that it reached are searched."""
    reached = Delivery.objects.filter(owner_id=owner_id, fact_id=fact_id).values("session")
    return rows.filter(session__in=reached, facts__icontains=fact_id)
