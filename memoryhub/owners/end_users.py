"""Who may open the end user's page: a member with that role, or a browser that has used a link."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.core import ids, limits
from memoryhub.core.errors import Invalid, NotFound
from memoryhub.core.transactions import writing
from memoryhub.owners import people
from memoryhub.owners.models import EndUserLink, Member, Role, Token
from memoryhub.owners.scope import Actor, Scope, owner_transaction
from memoryhub.owners.tokens import digest

LINK_SECONDS = 300
MOST_LINK_SECONDS = 3600
VISIT_LIFE = timedelta(hours=1)
LINK_GONE = (
    "This link has been used already, or is too old. Go back to where you found it, and ask for a new one."
)


def actor_named(name: str) -> Actor:
    """No username has a space, so a backend cannot make its user pass for someone with an account."""
    return Actor("person", f"{name} (end user)")


def memberships(user: User) -> QuerySet[Member]:
    return user.memberships.filter(role=Role.END_USER).select_related("owner").order_by("id")


def landing(user: User) -> Member | None:
    """The membership whose page a person lands on, if they are an end user and nothing else."""
    if people.role_everywhere(user):
        return None
    member = memberships(user).first()
    if member is None or people.owners_of(user).exists():
        return None
    return member


def scope_of_member(user: User, owner_id: str) -> Scope | None:
    if ids.PATTERN.fullmatch(owner_id):
        for member in memberships(user).filter(owner_id=owner_id):
            return Scope(actor_named(user.username), member.owner, Role.END_USER)
    return None


def make_link(
    scope: Scope, token: Token, *, name: str, seconds: int = LINK_SECONDS
) -> tuple[EndUserLink, str]:
    """The row and its secret. The link, and the visit that it begins, end if the token is revoked."""
    scope.require_person()
    name = " ".join(limits.checked(name, "user's name", limits.TITLE).split())
    if not 1 <= seconds <= MOST_LINK_SECONDS:
        raise Invalid(f"A link lasts between 1 and {MOST_LINK_SECONDS:,} seconds.")
    secret, now = secrets.token_urlsafe(32), timezone.now()
    with writing():
        scope.lock_owner()
        link = EndUserLink.objects.create(
            owner=scope.owner,
            digest=digest(secret),
            name=name,
            token=token,
            expires_at=now + timedelta(seconds=seconds),
        )
        scope.record("end_user.link", name=name)
    return link, secret


def _current(secret: str, *, used: bool) -> QuerySet[EndUserLink]:
    return EndUserLink.objects.filter(
        digest=digest(secret), used=used, expires_at__gt=timezone.now(), token__revoked_at=None
    )


def unused_link(secret: str) -> EndUserLink:
    link = _current(secret, used=False).first()
    if link is None:
        raise NotFound(LINK_GONE)
    return link


def begin_visit(secret: str) -> tuple[EndUserLink, str]:
    """Use up a link. Returns a new secret, which only this browser gets."""
    link = unused_link(secret)
    visit_secret = secrets.token_urlsafe(32)
    visit = {"used": True, "digest": digest(visit_secret), "expires_at": timezone.now() + VISIT_LIFE}
    with owner_transaction(link.owner_id):
        if not EndUserLink.objects.filter(pk=link.pk, used=False).update(**visit):
            raise NotFound(LINK_GONE)
        _scope_of(link).record("end_user.opened")
    return link, visit_secret


def _scope_of(link: EndUserLink) -> Scope:
    return Scope(actor_named(link.name), link.owner, Role.END_USER)


def scope_of_visit(visit_secret: str, owner_id: str) -> Scope | None:
    link = _current(visit_secret, used=True).select_related("owner").first()
    if link is None or link.owner_id != owner_id:
        return None
    return _scope_of(link)


def end_visit(visit_secret: str) -> None:
    with writing():
        EndUserLink.objects.filter(digest=digest(visit_secret), used=True).delete()
