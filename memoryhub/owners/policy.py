from memoryhub.core.transactions import writing
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Can, Scope


def change(scope: Scope, **settings: int) -> None:
    """Set when a consolidation is due."""
    scope.require(Can.REVIEW)
    with writing():
        scope.lock_owner()
        Owner.objects.filter(pk=scope.owner.id).update(**settings)
        scope.record("policy.changed", **settings)
    scope.owner.refresh_from_db(fields=list(settings))
