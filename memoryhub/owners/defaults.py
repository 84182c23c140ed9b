"""The installation's defaults for owners' settings, and the instructions that admins add to extraction."""

from collections.abc import Mapping

from memoryhub.core import limits
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Defaults, Instructions, Owner
from memoryhub.owners.scope import Actor, Can, Scope, owner_transaction, record

LONGEST_INSTRUCTIONS = 2000
CHANGED_SINCE = "Someone has changed these settings since this page was loaded. Reload it, and look again."


def _valid_instructions(text: str) -> str:
    text = text.replace("\r\n", "\n").strip()
    return limits.checked(text, "text of the instructions", LONGEST_INSTRUCTIONS, required=False)


def change(policy: Mapping[str, int], instructions: str, *, actor: Actor, version: int | None) -> int:
    """Set the defaults. Returns how many owners follow them. The caller must be an installation admin."""
    instructions = _valid_instructions(instructions)
    with writing():
        old = Defaults.objects.select_for_update().get_or_create(pk=1)[0]
        if version not in (None, old.version):
            raise Conflict(CHANGED_SINCE)
        # An owner that differs is marked, so that it keeps its values even if later defaults happen to equal them.
        Owner.objects.filter(own_policy=False).exclude(**old.policy).update(own_policy=True)
        followers = Owner.objects.filter(own_policy=False).update(**policy)
        Defaults(pk=1, version=old.version + 1, instructions=instructions, **policy).save()
        record(actor, "defaults.changed", owner=None, **policy)
    return followers


def is_following(owner: Owner) -> bool:
    policy = Defaults.current().policy
    return not owner.own_policy and all(getattr(owner, name) == value for name, value in policy.items())


def follow(scope: Scope) -> None:
    """Give up the owner's own settings."""
    scope.require(Can.REVIEW)
    with owner_transaction(scope.owner.id):
        policy = Defaults.current().policy
        Owner.objects.filter(pk=scope.owner.id).update(own_policy=False, **policy)
        scope.record("policy.changed", **policy)


def own_instructions(scope: Scope) -> Instructions:
    return scope.rows(Instructions).first() or Instructions(owner_id=scope.owner.id)


def set_instructions(scope: Scope, text: str, *, version: int | None) -> None:
    scope.require(Can.ADMINISTER)
    text = _valid_instructions(text)
    with writing():
        scope.lock_owner()
        row = own_instructions(scope)
        if version not in (None, row.version):
            raise Conflict(CHANGED_SINCE)
        row.text = text
        row.version += 1
        row.save()
        scope.record("instructions.changed")
