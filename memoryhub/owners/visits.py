"""What is new to a person since they last looked at an owner."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from memoryhub.core.transactions import writing
from memoryhub.owners.models import Visit
from memoryhub.owners.scope import Scope

# Pages opened within this time of each other are one visit.
ONE_VISIT = timedelta(minutes=30)


def last_seen(scope: Scope, user: User) -> int:
    """The last change that the person had seen before this visit, which is recorded."""
    now = timezone.now()
    number = scope.owner.number
    visit = scope.rows(Visit).filter(user=user).first()
    if visit is None:
        seen = number
    elif now - visit.at > ONE_VISIT:
        seen = visit.latest
    else:
        seen = visit.earlier
    if visit is None or visit.latest != number or now - visit.at > ONE_VISIT / 6:
        with writing():
            Visit.objects.update_or_create(
                owner=scope.owner, user=user, defaults={"earlier": seen, "latest": number, "at": now}
            )
    return seen
