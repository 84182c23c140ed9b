"""Asking for an erasure, or for its preview. Both are jobs: they read all that an owner has."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction
from memoryhub.erasure import targets
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import facts
from memoryhub.memory.forgetting.actions import forgotten_fields
from memoryhub.memory.models import ChangeKind, Fact, Session, Status
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.scope import Can, Scope
from memoryhub.owners.tokens import digest

ERASE, PREVIEW, ERASE_OWNER = "erasure.erase", "erasure.preview", "erasure.owner"


def _fact(scope: Scope, fact_id: str) -> Fact:
    scope.require(Can.REVIEW)
    fact = facts.get(scope, fact_id)
    if fact.status == Status.ERASED:
        raise Conflict("This fact has been erased already.")
    return fact


def preview(scope: Scope, *, fact_id: str = "", session_id: str = "", with_facts: bool = False) -> Job:
    scope.require(Can.REVIEW)
    if fact_id:
        return enqueue(scope, PREVIEW, {"fact": _fact(scope, fact_id).id})
    return enqueue(scope, PREVIEW, {"session": scope.get(Session, session_id).id, "with_facts": with_facts})


def _start(scope: Scope, roots: list[Fact], reason: str, arguments: dict[str, Any]) -> Job:
    """Forget first, so that no model sees the text while the job waits."""
    draft = Draft(scope, ChangeKind.FORGET, reason=reason)
    for fact in roots:
        draft.edit(fact, **forgotten_fields(scope, fact))
    with one_transaction():
        commit(draft)
        return enqueue(scope, ERASE, arguments, key=f"erase:{scope.owner.id}")


def erase_fact(
    scope: Scope,
    fact_id: str,
    *,
    reason: str = "",
    spare: Collection[str] = (),
    ticked: Collection[str] | None = None,
) -> Job:
    """`spare` and `ticked` are those of a `targets.Choice`."""
    fact = _fact(scope, fact_id)
    return _start(scope, [fact], reason, {"fact": fact.id, **_choice(scope, spare, ticked)})


def erase_session(
    scope: Scope,
    session_id: str,
    *,
    with_facts: bool = False,
    spare: Collection[str] = (),
    ticked: Collection[str] | None = None,
) -> Job:
    """Blank all that a session stored; `with_facts`, also erase the facts that have no other source."""
    scope.require(Can.REVIEW)
    session = scope.get(Session, session_id)
    roots = targets.taught_only_by(scope, session.key) if with_facts else []
    arguments = {"session": session.id, "with_facts": with_facts, **_choice(scope, spare, ticked)}
    return _start(scope, roots, "", arguments)


def _choice(scope: Scope, spare: Collection[str], ticked: Collection[str] | None) -> dict[str, Any]:
    known = [scope.get(Fact, fact_id).id for fact_id in spare]
    return {"spare": known, "ticked": None if ticked is None else list(ticked)}


def _owner_key(scope: Scope) -> str:
    return f"erase:{digest(scope.owner.key)}"


def erase_owner(scope: Scope) -> Job:
    """The job belongs to the installation, since it has to outlive the owner."""
    scope.require(Can.REVIEW)
    if not scope.exists:
        raise Conflict("Nothing is stored for this owner.")
    return enqueue(None, ERASE_OWNER, {"owner": scope.owner.id}, key=_owner_key(scope), actor=scope.actor)


def of_erased_owner(scope: Scope) -> QuerySet[Job]:
    """The jobs that erased an owner with this key."""
    return Job.objects.filter(key=_owner_key(scope), name=ERASE_OWNER)
