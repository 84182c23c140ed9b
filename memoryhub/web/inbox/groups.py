"""Items of the inbox that are alike, and so can be decided together."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from memoryhub.memory.models import Cause, Fact, Status, TombstoneState

# A group's page lists, and decides, at most this many.
MAX_DECIDED = 100


@dataclass(frozen=True)
class Group:
    name: str
    # What its facts have in common, to follow "These facts".
    description: str
    condition: Q
    # The labels of the two decisions: to have the facts in memory, and to have them forgotten.
    keep: str = "Let in"
    forget: str = "Keep out"

    def facts(self) -> QuerySet[Fact]:
        return Fact.objects.filter(self.condition)


def _held_for(cause: Cause, description: str) -> Group:
    return Group(cause.value, description, Q(status=Status.HELD, cause=cause, held_by="", replaces=[]))


# A fact that restates a tombstone or replaces another must be read beside that one, so it is in no group.
GROUPS = (
    _held_for(Cause.CREDENTIAL, "look like credentials"),
    _held_for(Cause.CARD_NUMBER, "seem to have card numbers"),
    _held_for(Cause.NATIONAL_ID, "seem to have national ids"),
    _held_for(Cause.POLICY, "are held by a rule"),
    _held_for(Cause.UNSUPPORTED, "lack support in the user's words"),
    _held_for(Cause.FORGETTING, "are to be forgotten if you agree"),
    Group(
        "tombstones",
        "were forgotten by agents",
        Q(tombstone=TombstoneState.PENDING, cause=""),
        keep="Restore",
        forget="Confirm",
    ),
)
BY_NAME = {group.name: group for group in GROUPS}


def group_of(fact: Fact) -> Group | None:
    if fact.tombstone == TombstoneState.PENDING:
        return None if fact.cause else BY_NAME["tombstones"]
    return None if fact.held_by or fact.replaces else BY_NAME.get(fact.cause)


def repeated_among(facts: list[Fact]) -> list[Group]:
    """The groups that have more than one of these facts."""
    found = list(map(group_of, facts))
    return [group for group in GROUPS if found.count(group) > 1]
