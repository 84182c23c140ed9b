"""Finding the stored fact that a new or returning fact would repeat."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from memoryhub.core.sql import select
from memoryhub.memory import sections
from memoryhub.memory.models import LIVE, Cause, Fact, FactVersion, Status
from memoryhub.owners.scope import Scope

FINGERPRINTS_AT_ONCE = 1000
HELD_BY_PEOPLE = (Cause.PERSON, Cause.CORRECTED)

# Facts by the topic id and the digests of text, section and metadata that one of their versions has.
EarlierVersions = dict[tuple[str, str, str, str], Fact]


def says_the_same(one: Fact, other: Fact) -> bool:
    """The same line under two headings, or with other metadata, is two facts."""
    same_place = (one.section_digest, one.metadata_digest) == (other.section_digest, other.metadata_digest)
    return one.digest == other.digest and same_place


class LiveFacts:
    """The live facts that share a fingerprint with those of one change, as they will be after it."""

    def __init__(self, scope: Scope, arriving: Iterable[Fact], *, edited: Collection[str], now: datetime):
        self._now = now
        self._by_fingerprint: defaultdict[str, dict[str, Fact]] = defaultdict(dict)
        fingerprints = list({fact.fingerprint for fact in arriving})
        for start in range(0, len(fingerprints), FINGERPRINTS_AT_ONCE):
            some = fingerprints[start : start + FINGERPRINTS_AT_ONCE]
            for fact in select(Fact, "owner_id = %s AND fingerprint IN (%s)", scope.owner.id, some):
                if fact.status in LIVE and fact.id not in edited:
                    self.add(fact)

    def add(self, fact: Fact) -> None:
        self._by_fingerprint[fact.fingerprint][fact.id] = fact

    def remove(self, fact: Fact) -> None:
        self._by_fingerprint[fact.fingerprint].pop(fact.id, None)

    def held_duplicate_of(self, fact: Fact) -> Fact | None:
        """The held fact that says the same, and waits to replace the same facts."""
        for other in self._by_fingerprint[fact.fingerprint].values():
            if other.status == Status.HELD and says_the_same(other, fact) and other.replaces == fact.replaces:
                return other
        return None

    def duplicate_of(self, fact: Fact, topic_id: str | None, *, title: str = "") -> Fact | None:
        """The live fact that this one would repeat. A recalled one is preferred to a held one.

        With its topic's `title`, a fact that has no section also repeats one whose section is just that title.
        """
        worded_alike = self._by_fingerprint[fact.fingerprint].values()
        alike = [other for other in worded_alike if other.metadata_digest == fact.metadata_digest]
        others = sorted(alike, key=lambda other: other.status == Status.HELD)
        for other in others:
            under_title = not fact.section and sections.is_only(other.section, title)
            is_same = says_the_same(other, fact) or (under_title and other.digest == fact.digest)
            if other.topic_id == topic_id and is_same and self._covers(other, fact):
                return other
        if fact.version:
            return None
        # What a person or a tombstone holds stays held as one item, in any topic and however it is typed.
        for other in others:
            held_for_certain = other.cause in HELD_BY_PEOPLE or (other.held_by and not other.unsure)
            if other.status == Status.HELD and held_for_certain:
                return other
        return None

    def _covers(self, old: Fact, new: Fact) -> bool:
        """Whether the old fact's period includes the new one's. What was true once may become true again."""
        if (old.valid_from, old.valid_to) == (new.valid_from, new.valid_to):
            return True
        start = new.valid_from or min(self._now, new.valid_to or self._now)
        if old.valid_from and old.valid_from > start:
            return False
        if old.valid_to is None:
            return True
        if old.valid_to <= start:
            return False
        if new.valid_to is None:
            return new.valid_from is None
        return new.valid_to <= old.valid_to


def earlier_versions(scope: Scope, facts: Iterable[Fact]) -> EarlierVersions:
    """The facts that once had these texts."""
    versions = scope.rows(FactVersion).filter(digest__in={fact.digest for fact in facts})
    found = {}
    for version in versions.select_related("fact"):
        fact = version.fact
        may_be_learned_again = fact.status == Status.FORGOTTEN and not fact.tombstone
        if fact.cause != Cause.UNDONE and not may_be_learned_again:
            found[version.topic_id, version.digest, version.section_digest, version.metadata_digest] = fact
    return found
