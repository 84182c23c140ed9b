"""Letting one owner's agents read another owner's facts."""

from django.db.models import QuerySet

from memoryhub.core.errors import Invalid, NotFound
from memoryhub.core.sql import select
from memoryhub.owners.models import Owner, Role, Share
from memoryhub.owners.scope import Can, Scope, owner_transaction, valid_key

_SHARED_WITH = "id IN (SELECT owner_id FROM owners_share WHERE reader_key = %s AND NOT ended) ORDER BY id"


def share(scope: Scope, reader_key: str) -> None:
    """Let the owner with this key read the scope's. Check first that the actor answers for the reader too."""
    scope.require(Can.ADMINISTER)
    if valid_key(reader_key) == scope.owner.key:
        raise Invalid("An owner reads its own memory already.")
    with owner_transaction(scope.owner.id):
        scope.lock_owner()
        Share.objects.update_or_create(owner=scope.owner, reader_key=reader_key, defaults={"ended": False})
        scope.record("share.started", reader=reader_key)


def end(scope: Scope, reader_key: str) -> None:
    scope.require(Can.ADMINISTER)
    with owner_transaction(scope.owner.id):
        if not readers(scope).filter(reader_key=valid_key(reader_key)).update(ended=True):
            raise NotFound("This memory is not shared with that owner.")
        scope.record("share.ended", reader=reader_key)


def readers(scope: Scope) -> QuerySet[Share]:
    return scope.rows(Share).filter(ended=False)


def readable(scope: Scope) -> list[Scope]:
    """A read-only scope for each owner that is shared with this one. What those owners read is not passed on."""
    owners = select(Owner, _SHARED_WITH, scope.owner.key)
    return [Scope(scope.actor, owner, Role.VIEWER, scope.metadata) for owner in owners]
