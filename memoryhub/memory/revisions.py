"""How far an owner's memory has got. Every cache compares itself with this before it answers."""

from typing import NamedTuple

from django.db import connection
from django.db.models import F

from memoryhub.core.transactions import writing
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Scope


class Revision(NamedTuple):
    # The number of the owner's last change.
    number: int = 0
    # The number of the last change that added, altered or lifted a tombstone.
    tombstones_changed: int = 0
    # This rises whenever every cache must be rebuilt, as after an erasure.
    generation: int = 0
    # This rises whenever a pair of an outdated and a later fact is found or decided.
    pairs_changed: int = 0

    @property
    def of_forgetting(self) -> "Revision":
        """Only the parts that forgetting and erasure move, for comparing."""
        return self._replace(number=0, pairs_changed=0)


def current_revision(scope: Scope) -> Revision:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT number, tombstones_changed, generation, pairs_changed FROM owners_owner WHERE id = %s",
            [scope.owner.id],
        )
        return Revision(*cursor.fetchone() or ())


def invalidate_caches(scope: Scope) -> None:
    """Make every process rebuild what it keeps of this owner."""
    with writing():
        Owner.objects.filter(pk=scope.owner.id).update(generation=F("generation") + 1)
