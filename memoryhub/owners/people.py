"""People, their memberships, and the one-time links that invite them."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Invitation, Member, Owner, Role
from memoryhub.owners.scope import Actor, Can, Scope, record
from memoryhub.owners.tokens import digest

ROLES = (Role.VIEWER, Role.REVIEWER, Role.ADMIN)
INVITATION_LIFE = timedelta(days=7)


def actor_of(user: User) -> Actor:
    return Actor("person", user.username)


def owners_of(user: User, ability: Can = Can.READ) -> QuerySet[Owner]:
    if user.is_superuser:
        return Owner.objects.all()
    return Owner.objects.filter(pk__in=user.memberships.filter(role__in=ability.value).values("owner_id"))


def scope_for(user: User, owner_id: str) -> Scope:
    """An owner that this person may not see answers as an unknown one."""
    if ids.PATTERN.fullmatch(owner_id):
        if user.is_superuser:
            for owner in Owner.objects.filter(pk=owner_id):
                return Scope(actor_of(user), owner, Role.ADMIN)
        for member in user.memberships.filter(owner_id=owner_id).select_related("owner"):
            return Scope(actor_of(user), member.owner, Role(member.role))
    raise NotFound("No such owner.")


def with_password(user: User, password: str) -> User:
    """Validate and hash, which is slow and so happens before any transaction."""
    try:
        user.full_clean(exclude=["password"])
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)
    return user


def save_person(user: User, *, actor: Actor, event: str) -> User:
    with writing():
        if User.objects.filter(username__iexact=user.username).exclude(pk=user.pk).exists():
            raise Conflict("A user with that username already exists.")
        user.save()
        record(actor, event, name=user.username)
    return user


def _valid_role(role: str) -> str:
    if role not in ROLES:
        raise Invalid("A person's role is viewer, reviewer or admin.")
    return role


def set_member(scope: Scope, *, user: User, role: str | None) -> None:
    """Give a person a role for this owner, or with None take it away."""
    scope.require(Can.ADMINISTER)
    with writing():
        scope.lock_owner()
        if role is None:
            scope.rows(Member).filter(user=user).delete()
            scope.record("member.removed", name=user.username)
        else:
            Member.objects.update_or_create(
                owner=scope.owner, user=user, defaults={"role": _valid_role(role)}
            )
            scope.record("member.set", name=user.username, role=role)


def _invite(owner: Owner | None, role: str, invited_by: str) -> str:
    secret = secrets.token_urlsafe(32)
    expiry = timezone.now() + INVITATION_LIFE
    Invitation.objects.create(
        digest=digest(secret), owner=owner, role=role, invited_by=invited_by, expires_at=expiry
    )
    return secret


def invite(scope: Scope, *, role: str) -> str:
    scope.require(Can.ADMINISTER)
    with writing():
        scope.record("member.invited", role=role)
        return _invite(scope.owner, _valid_role(role), str(scope.actor))


def withdraw_invitations(scope: Scope) -> None:
    scope.require(Can.ADMINISTER)
    with writing():
        scope.record("member.invitations_withdrawn", count=scope.rows(Invitation).delete()[0])


def invite_first_admin() -> str | None:
    """A new link's secret while the installation has no admin. It voids the link before it."""
    with writing():
        Invitation.objects.filter(owner=None).delete()
        return None if User.objects.filter(is_superuser=True).exists() else _invite(None, Role.ADMIN, "")


def invitation(secret: str) -> Invitation:
    found = Invitation.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    if found is None or (found.owner_id is None and User.objects.filter(is_superuser=True).exists()):
        raise NotFound("This link has been used or has expired.")
    return found


def accept(secret: str, *, user: User) -> User:
    """Use up an invitation, for a new person or one who is signed in."""
    with writing():
        found = invitation(secret)
        if not Invitation.objects.filter(pk=found.pk).delete()[0]:
            raise NotFound("This link has been used or has expired.")
        user.is_superuser |= found.owner is None
        save_person(user, actor=actor_of(user), event="person.joined")
        if found.owner:
            set_member(
                Scope(Actor.parse(found.invited_by), found.owner, Role.ADMIN), user=user, role=found.role
            )
    return user
