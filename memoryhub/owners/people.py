"""People, their memberships, and the one-time links that invite them or set their passwords."""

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
from memoryhub.owners import staff
from memoryhub.owners.models import Invitation, Member, Owner, PasswordLink, Role
from memoryhub.owners.scope import Actor, Can, Scope, record
from memoryhub.owners.tokens import digest

# The roles are in rising order.
ROLES = (Role.END_USER, Role.VIEWER, Role.REVIEWER, Role.ADMIN)
PASSWORD_LINK_LIFE = timedelta(days=1)
INVITATION_LIFE = timedelta(days=7)
LINK_GONE = "This link has been used or withdrawn, or has expired."


def actor_of(user: User) -> Actor:
    return Actor("person", user.username)


def role_everywhere(user: User) -> Role | None:
    """The role that a person has for every owner, as an installation admin or as staff."""
    return Role.ADMIN if user.is_superuser else staff.role_of(user)


def _higher(*roles: str | None) -> Role | None:
    return max((Role(role) for role in roles if role), key=ROLES.index, default=None)


def owners_of(user: User, ability: Can = Can.READ) -> QuerySet[Owner]:
    if role_everywhere(user) in ability.value:
        return Owner.objects.all()
    return Owner.objects.filter(pk__in=user.memberships.filter(role__in=ability.value).values("owner_id"))


def scope_for(user: User, owner_id: str) -> Scope:
    """An owner that this person may not see answers as an unknown one."""
    if ids.PATTERN.fullmatch(owner_id):
        for owner in Owner.objects.filter(pk=owner_id):
            role = role_of(user, owner)
            if role and role in Can.READ.value:
                return Scope(actor_of(user), owner, role)
    raise NotFound("No such owner.")


def role_of(user: User, owner: Owner) -> Role | None:
    if user.is_superuser:
        return Role.ADMIN
    member = Member.objects.filter(owner=owner, user_id=user.pk).first()
    return _higher(member.role if member else None, staff.role_of(user))


def administers(user: User, owner: Owner) -> bool:
    return user.is_active and role_of(user, owner) == Role.ADMIN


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
        # A link to set a password ends with any change to its account, such as a new password.
        PasswordLink.objects.filter(user=user).delete()
        record(actor, event, name=user.username)
    return user


def valid_role(role: str) -> str:
    if role not in ROLES:
        raise Invalid("A person's role is end_user, viewer, reviewer or admin.")
    return role


def set_member(scope: Scope, *, user: User, role: str) -> None:
    """Give a person a role for this owner. `revoking.change_member` also ends what a lower role may not keep."""
    scope.require(Can.ADMINISTER)
    with writing():
        scope.lock_owner()
        Member.objects.update_or_create(owner=scope.owner, user=user, defaults={"role": valid_role(role)})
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
        return _invite(scope.owner, valid_role(role), str(scope.actor))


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
    if found is None or not _still_stands(found):
        raise NotFound(LINK_GONE)
    return found


def _still_stands(found: Invitation) -> bool:
    if found.owner is None:
        return not User.objects.filter(is_superuser=True).exists()
    inviter = person_named_by(found.invited_by)
    return inviter is None or administers(inviter, found.owner)


def person_named_by(label: str) -> User | None:
    """The account of an actor, if the actor is a person."""
    actor = Actor.parse(label)
    if actor.kind != "person":
        return None
    return User.objects.filter(username=actor.name).first()


def adds_nothing(found: Invitation, user: User) -> bool:
    """Whether the person has the invitation's role already, or a higher one."""
    role = role_of(user, found.owner) if found.owner else None
    return role is not None and ROLES.index(role) >= ROLES.index(Role(found.role))


def accept(secret: str, *, user: User) -> User:
    """Use up an invitation, for a new person or one who is signed in. It never lowers a role."""
    with writing():
        found = invitation(secret)
        if adds_nothing(found, user):
            return user
        if not Invitation.objects.filter(pk=found.pk).delete()[0]:
            raise NotFound(LINK_GONE)
        if user.pk is None or found.owner is None:
            user.is_superuser |= found.owner is None
            save_person(user, actor=actor_of(user), event="person.joined")
        if found.owner:
            inviter = Scope(Actor.parse(found.invited_by), found.owner, Role.ADMIN)
            set_member(inviter, user=user, role=found.role)
    return user


def make_password_link(user: User, *, admin: User) -> str:
    """The secret of a link that sets this person's password. It voids the link before it."""
    if not user.is_active:
        raise Conflict("This person is disabled. Enable them first.")
    if not user.has_usable_password():
        raise Conflict("This person signs in through single sign-on, and has no password to reset.")
    secret = secrets.token_urlsafe(32)
    expiry = timezone.now() + PASSWORD_LINK_LIFE
    with writing():
        PasswordLink.objects.filter(user=user).delete()
        PasswordLink.objects.create(digest=digest(secret), user=user, made_by=admin, expires_at=expiry)
        record(actor_of(admin), "person.password_link", name=user.username)
    return secret


def password_link(secret: str) -> PasswordLink:
    found = PasswordLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    if found is None:
        raise NotFound(LINK_GONE)
    return found


def reset_password(secret: str, password: str) -> User:
    """Use up a password link. The new password also ends the person's sessions."""
    link = password_link(secret)
    user = with_password(link.user, password)
    with writing():
        if not PasswordLink.objects.filter(pk=link.pk).delete()[0]:
            raise NotFound(LINK_GONE)
        user.save(update_fields=["password"])
        record(actor_of(user), "person.password", name=user.username)
    return user
