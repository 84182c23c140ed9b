"""Staff view or review every owner, and manage no people and no tokens."""

from django.contrib.auth.models import User

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Role, Staff
from memoryhub.owners.scope import Actor, record

ROLES = (Role.VIEWER, Role.REVIEWER)


def role_of(user: User) -> Role | None:
    """Django keeps the answer on `user`, so a request asks the database once."""
    staff = getattr(user, "staff", None)
    return Role(staff.role) if staff else None


def set_role(user: User, role: str, *, actor: Actor, was: str | None = None) -> None:
    """An empty role takes the person off the staff. `was` is the role that the caller saw."""
    if role and role not in ROLES:
        raise Invalid("A role for every owner is viewer or reviewer.")
    with writing():
        current = role_of(User.objects.select_for_update().get(pk=user.pk)) or ""
        if was not in (None, current):
            raise Conflict(f"The role of {user.username} has changed since this page was loaded. Reload it.")
        if role == current:
            return
        if role:
            Staff.objects.update_or_create(user=user, defaults={"role": role})
            record(actor, "staff.set", name=user.username, role=role)
        else:
            Staff.objects.filter(user=user).delete()
            record(actor, "staff.removed", name=user.username)
