"""One fact taking the place of others, which keep the period in which they were true."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.metadata import matches
from memoryhub.memory import digests
from memoryhub.memory.models import RECALLED, Cause, Fact, Status
from memoryhub.memory.write.draft import Fields, NewFact
from memoryhub.owners.scope import Can, Scope

# An agent replaces up to this many facts with one write. More wait for a person.
AT_ONCE = 3


def named_by(scope: Scope, new: NewFact) -> list[Fact]:
    """The recalled facts that a new one is to replace."""
    found = scope.each(Fact, new.replaces) if new.replaces else {}
    named = []
    for fact_id in new.replaces:
        old = found.get(fact_id)
        if old and not matches(old.metadata, scope.metadata):
            old = None
        if old and old.status in RECALLED:
            if old.metadata != new.metadata:
                raise Invalid(f"The fact {fact_id} has other metadata, so it cannot be replaced by this one.")
            named.append(old)
        elif old and old.status == Status.SUPERSEDED and old.replaced_by:
            _require_same_successor(scope, old, new)
        elif old and scope.can(Can.READ):
            raise Conflict(f"The fact {fact_id} is {old.status}, so it cannot be replaced.")
        else:
            raise NotFound("No such fact to replace. Nothing was stored.")
    return named


def _require_same_successor(scope: Scope, old: Fact, new: NewFact) -> None:
    """A write may be sent twice. Any other would leave two facts in the place of one."""
    successor = scope.get(Fact, old.replaced_by)
    if successor.status in RECALLED and successor.digest != digests.digest(scope.owner.secret, new.text):
        raise Conflict(f"The fact {old.id} has been replaced by {successor.id} already. Nothing was stored.")


def needs_person(scope: Scope, old: Sequence[Fact]) -> bool:
    return not scope.speaks_for_person and (len(old) > AT_ONCE or any(fact.verified for fact in old))


def turning_point(observed_at: datetime, valid_from: datetime | None) -> datetime:
    """When a fact takes over. A clock that runs ahead must not leave a gap with neither fact in it."""
    return valid_from or min(observed_at, timezone.now())


def replaced_fields(old: Fact, successor_id: str, at: datetime) -> Fields:
    """The fields of a fact that gives way at that time. It is recalled until then, if that is still to come."""
    end = min(at, old.valid_to or at)
    if old.valid_from and end <= old.valid_from:
        # The fact was never true, but a period cannot be empty.
        end = old.valid_from + timedelta(microseconds=1)
    fields: Fields = {"replaced_by": successor_id, "valid_to": end}
    if at <= timezone.now():
        fields |= {"status": Status.SUPERSEDED, "cause": Cause.REPLACED}
    return fields


def successor_fields(replaced: Sequence[Fact], at: datetime, valid_to: datetime | None) -> Fields:
    """The fields of a new fact that takes over at that time. It is as prominent as what it replaces."""
    fields: Fields = {}
    if valid_to is None or at < valid_to:
        fields["valid_from"] = at
    if any(old.pinned for old in replaced):
        fields["pinned"] = True
    return fields


def unreplaced_fields(fact: Fact) -> Fields:
    """The fields that take a replacement back."""
    before = fact.versions.filter(replaced_by="").latest("version")
    fields: Fields = {"replaced_by": "", "valid_to": before.valid_to}
    if fact.cause == Cause.REPLACED:
        fields |= {"status": before.status, "cause": before.cause}
    return fields
