"""Taking rights away from a person, together with the sessions, links and tokens that would outlast them."""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.transactions import writing
from memoryhub.owners import people, tokens
from memoryhub.owners.models import Invitation, Member, Owner, PasswordLink, Role, Token
from memoryhub.owners.scope import Actor, Can, Scope

# What each change to an account sets. Its event is named after it.
ACCOUNT_CHANGES = {
    "promote": ("is_superuser", True),
    "demote": ("is_superuser", False),
    "enable": ("is_active", True),
    "disable": ("is_active", False),
}


@dataclass
class Revoked:
    links: int = 0
    tokens: int = 0
    kept_tokens: int = 0


@dataclass
class Grants:
    """Open invitations and working tokens that one person made."""

    invitations: QuerySet[Invitation]
    tokens: QuerySet[Token]

    @classmethod
    def made_by(cls, user: User) -> "Grants":
        maker = str(people.actor_of(user))
        return cls(
            Invitation.objects.filter(invited_by=maker, expires_at__gt=timezone.now()),
            Token.objects.filter(created_by=maker, revoked_at=None).order_by("id"),
        )

    @classmethod
    def none(cls) -> "Grants":
        return cls(Invitation.objects.none(), Token.objects.none())

    def revoke(self, *, actor: Actor, keep: Collection[str]) -> Revoked:
        """End them all, except for the tokens in `keep`, for which `actor` then answers."""
        revoked = Revoked(links=self.invitations.delete()[0])
        revoked.kept_tokens = self.tokens.filter(pk__in=keep).update(created_by=str(actor))
        for token in self.tokens.exclude(pk__in=keep):
            tokens.revoke(token, actor=actor)
            revoked.tokens += 1
        return revoked


def lost_with_role(user: User, owner: Owner, role: str | None) -> Grants:
    """What a person made for an owner, if with this role they could no longer make it."""
    if user.is_superuser or role == Role.ADMIN:
        return Grants.none()
    made = Grants.made_by(user)
    return Grants(made.invitations.filter(owner=owner), made.tokens.filter(owner_key=owner.key))


def lost_with_account_change(user: User, change: str) -> Grants:
    """What a person made, and after this change to their account could no longer make."""
    made = Grants.made_by(user)
    if change == "disable":
        return made
    if change == "demote":
        still_admin = user.memberships.filter(role=Role.ADMIN)
        return Grants(
            made.invitations.exclude(owner__in=still_admin.values("owner")),
            made.tokens.exclude(owner_key__in=still_admin.values("owner__key")),
        )
    return Grants.none()


def orphaned(found: Collection[Token]) -> set[str]:
    """The ids of those tokens whose makers could no longer make them, which nobody has chosen to keep."""
    names = {Actor.parse(token.created_by).name for token in found}
    makers = {str(people.actor_of(user)): user for user in User.objects.filter(username__in=names)}
    admins = Member.objects.filter(user__in=makers.values(), role=Role.ADMIN)
    admins = admins.filter(owner__key__in={token.owner_key for token in found})
    administered = set(admins.values_list("user_id", "owner__key"))
    ids = set()
    for token in found:
        if maker := makers.get(token.created_by):
            is_admin = maker.is_superuser or (maker.pk, token.owner_key) in administered
            if not (maker.is_active and is_admin):
                ids.add(token.id)
    return ids


def change_member(
    scope: Scope, user: User, *, role: str | None, was: str | None = None, keep: Collection[str] = ()
) -> Revoked:
    """Give a member another role, or with None remove them. `was` is the role that the caller saw."""
    scope.require(Can.ADMINISTER)
    with writing():
        scope.lock_owner()
        member = scope.rows(Member).filter(user=user).first()
        if member is None:
            raise Conflict(f"{user.username} is no longer a member. Reload the page.")
        if was not in (None, member.role):
            raise Conflict(
                f"{user.username} has been made {member.role} since this page was loaded. Reload it."
            )
        revoked = lost_with_role(user, scope.owner, role).revoke(actor=scope.actor, keep=keep)
        if role is None:
            member.delete()
            scope.record("member.removed", name=user.username)
        elif role != member.role:
            people.set_member(scope, user=user, role=role)
    if not people.role_everywhere(user) and not user.memberships.exists():
        _end_sessions(user)
    return revoked


def change_account(user: User, change: str, *, actor: Actor, keep: Collection[str] = ()) -> Revoked:
    """Make one of the `ACCOUNT_CHANGES`."""
    if change not in ACCOUNT_CHANGES:
        raise Invalid("There is no such action.")
    field, value = ACCOUNT_CHANGES[change]
    with writing():
        user = User.objects.select_for_update().get(pk=user.pk)
        if getattr(user, field) == value:
            raise Conflict("Someone has made this change already. Reload the page.")
        revoked = lost_with_account_change(user, change).revoke(actor=actor, keep=keep)
        if change in ("demote", "disable"):
            revoked.links += PasswordLink.objects.filter(made_by=user).delete()[0]
        if field == "is_active":
            # Enabling ends them too, since a sign-in can slip in just as its account is disabled.
            _end_sessions(user)
        setattr(user, field, value)
        people.save_person(user, actor=actor, event=f"person.{change}d")
    return revoked


def _end_sessions(user: User) -> None:
    """Django has no index from a person to their sessions, so this reads every current one."""
    current = Session.objects.filter(expire_date__gt=timezone.now())
    theirs = [session.pk for session in current if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
    with writing():
        Session.objects.filter(pk__in=theirs).delete()
