"""The rows of one change, gathered and then written together."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.digests import keyed
from memoryhub.core.errors import TooLarge
from memoryhub.core.sql import insert, update
from memoryhub.memory import chain, digests
from memoryhub.memory.citations.linking import FirstLinker
from memoryhub.memory.models import (
    RECALLED,
    TOPIC_STATE,
    Change,
    ChangeKind,
    Fact,
    FactVersion,
    Session,
    Source,
    Status,
    TombstoneState,
    Topic,
    TopicSession,
    TopicVersion,
    fact_fields,
)
from memoryhub.memory.write.draft import Draft, Fields, NewSource
from memoryhub.owners.models import Owner
from memoryhub.webhook.announcing import announce

# How many of its facts a change names, for lists to show.
FACTS_NAMED = 3
# A fact is compared with its neighbours again when one of these changes.
COMPARED = ("digest", "status", "observed_at")

_MARK_UNCONSOLIDATED = (
    "UPDATE memory_session SET unconsolidated = TRUE WHERE owner_id = %s AND key = %s AND NOT unconsolidated"
)
_RENEW_SOURCE = (
    "UPDATE memory_source SET undone = FALSE, undone_in = NULL"
    " WHERE fact_id = %s AND key = %s AND via = '' AND batch = '' AND digest = %s AND undone"
)
_ADD_TO_CENSUS = (
    "INSERT INTO memory_census (owner_id, day, status, facts) VALUES (%s, %s, %s, %s)"
    " ON CONFLICT (owner_id, day, status) DO UPDATE SET facts = memory_census.facts + excluded.facts"
)


class FactStep(NamedTuple):
    # None for a fact that this change adds.
    old: Fact | None
    new: Fact


class ChangeWriter:
    def __init__(self, draft: Draft, owner: Owner) -> None:
        self.draft = draft
        self.owner = owner
        self.now = timezone.now()
        self.facts: dict[str, FactStep] = {}
        self.topics: dict[str, Topic] = {}
        # The ids of the topics that get a new version, each with whether it has a new title.
        self.touched: dict[str, bool] = {}
        self.sources: list[Source] = []
        self.linker = FirstLinker(owner.id)
        # An ordered set of (topic id, session key).
        self.topic_sessions: dict[tuple[str, str], None] = {}

    def topic(self, topic_id: str) -> Topic:
        if topic_id not in self.topics:
            self.topics[topic_id] = self.draft.scope.get(Topic, topic_id)
        return self.topics[topic_id]

    def touch(self, topic: Topic, *, retitled: bool = False) -> None:
        self.topics[topic.id] = topic
        self.touched[topic.id] = retitled or self.touched.get(topic.id, False)

    def put_fact(self, old: Fact | None, new: Fact) -> None:
        if old is None or any(getattr(old, name) != getattr(new, name) for name in fact_fields.STATE):
            self.facts[new.id] = FactStep(old, new)

    def latest(self, fact: Fact) -> Fact:
        """The fact as this change has left it so far."""
        return self.facts[fact.id].new if fact.id in self.facts else fact

    def change_fact(self, fact: Fact, fields: Fields) -> Fact:
        step = self.facts.setdefault(fact.id, FactStep(fact, copy(fact)))
        for name, value in fields.items():
            setattr(step.new, name, value)
        return step.new

    def add_sources(self, fact: Fact, new_sources: Iterable[NewSource]) -> list[Source]:
        """Record that this change's writer gives the fact, in its present wording."""
        actor = str(self.draft.scope.actor)
        added = []
        for new in new_sources:
            # Where no file is named, only the writer tells two sources apart.
            place = repr((new.session, new.message_id, new.ref or actor))
            source = Source(
                owner_id=self.owner.id,
                fact_id=fact.id,
                key=keyed(self.owner.secret, place),
                kind=self.draft.kind.value,
                actor=actor,
                at=self.now,
                batch=self.draft.batch if self.draft.kind == ChangeKind.IMPORT else "",
                digest=fact.digest,
                **vars(new),
            )
            self.linker.link(source, fact.text)
            added.append(source)
            self.add_sessions(fact.topic_id, [new.session])
        self.sources += added
        return added

    def add_sessions(self, topic_id: str, sessions: Iterable[str]) -> None:
        self.topic_sessions |= {(topic_id, session): None for session in sessions if session}

    def record(self) -> Change | None:
        """Write all that was gathered. Sources and sessions are written even if there is no change."""
        change = None
        if self.facts or self.touched or self.draft.always:
            change = self._record_change()
        insert(self.sources, skip_existing=True)
        self._renew_sources()
        self._inherit_sources()
        self._record_sessions()
        return change

    def _record_change(self) -> Change:
        owner, draft = self.owner, self.draft
        owner.number += 1
        self._update_counts()
        self._note_changed_tombstones()
        topics = [self.topics[topic_id] for topic_id in self.touched]
        facts = [step.new for step in self.facts.values()]
        rows: list[Topic | Fact] = [*topics, *facts]
        for row in rows:
            row.version += 1
            row.number = owner.number
        fact_versions = [self._fact_version(fact) for fact in facts]
        topic_versions = self._topic_versions(topics, fact_versions)
        reason = draft.reason.strip()
        change = Change(
            owner_id=owner.id,
            number=owner.number,
            at=self.now,
            actor=str(draft.scope.actor),
            kind=self._kind().value,
            reason=reason,
            reason_digest=digests.digest(owner.secret, reason),
            session=draft.session,
            batch=draft.batch,
            detail=draft.detail | _overview(fact_versions),
            format=chain.FORMAT,
        )
        change.hash = chain.link(owner.secret, owner.head, change, fact_versions, topic_versions)
        owner.head = change.hash
        self._save_topics(topics)
        self._save_facts(facts)
        insert(fact_versions)
        insert(topic_versions)
        insert([change])
        update([owner], ("number", "head", "totals", "tombstones_changed", "new_facts"))
        announce(draft.scope, "held", self._facts_that_become("status", Status.HELD))
        announce(draft.scope, "tombstone", self._facts_that_become("tombstone", TombstoneState.PENDING))
        return change

    def _kind(self) -> ChangeKind:
        """A write of facts that were all known adds nothing, and is named for what it does."""
        steps = self.facts.values()
        if self.draft.kind != ChangeKind.ADD or not steps or any(old is None for old, _ in steps):
            return self.draft.kind
        if any(old and old.replaced_by != new.replaced_by for old, new in steps):
            return ChangeKind.REPLACE
        return ChangeKind.REPEAT

    def _fact_version(self, fact: Fact) -> FactVersion:
        fields = {name: getattr(fact, name) for name in fact_fields.VERSIONED}
        return FactVersion(owner_id=fact.owner_id, fact_id=fact.id, **fields)

    def _topic_versions(self, topics: list[Topic], fact_versions: list[FactVersion]) -> list[TopicVersion]:
        by_topic = defaultdict(list)
        for (old, new), version in zip(self.facts.values(), fact_versions, strict=True):
            # A fact that moves counts for both of its topics.
            for topic_id in {(old or new).topic_id, new.topic_id}:
                by_topic[topic_id].append(version)
        return [
            TopicVersion(
                topic_id=topic.id,
                digest=chain.topic_digest(self.owner.secret, topic),
                retitled=self.touched[topic.id],
                detail=_overview(by_topic[topic.id]),
                **{
                    name: getattr(topic, name)
                    for name in (*TOPIC_STATE, "key", "owner_id", "version", "number")
                },
            )
            for topic in topics
        ]

    def _save_topics(self, topics: list[Topic]) -> None:
        for topic in topics:
            topic.updated_at = self.now
        # Topics that go are saved first, since another may take their title.
        existing = sorted((topic for topic in topics if topic.version > 1), key=lambda topic: not topic.gone)
        update(existing, (*TOPIC_STATE, "key", "size", "updated_at", "version", "number"))
        insert([topic for topic in topics if topic.version == 1])

    def _save_facts(self, facts: list[Fact]) -> None:
        for old, new in self.facts.values():
            if (
                old
                and new.status in RECALLED
                and any(getattr(old, name) != getattr(new, name) for name in COMPARED)
            ):
                new.uncompared = True
        existing = [fact for fact in facts if fact.version > 1]
        update(
            existing,
            (*fact_fields.VERSIONED, "fingerprint", "vector", "unswept", "corrected_in", "uncompared"),
        )
        insert([fact for fact in facts if fact.version == 1])

    def _facts_that_become(self, field: str, value: str) -> list[str]:
        return [
            new.id
            for old, new in self.facts.values()
            if getattr(new, field) == value and getattr(old, field, None) != value
        ]

    def _update_counts(self) -> None:
        """Keep the owner's totals, the census and the topics' sizes in step with the facts."""
        owner = self.owner
        totals = Counter(owner.totals)
        census: Counter[tuple[str, str]] = Counter()
        topic_ids = {fact.topic_id for step in self.facts.values() for fact in step if fact}
        if missing := topic_ids - self.topics.keys():
            self.topics |= self.draft.scope.each(Topic, missing)

        def count(fact: Fact, difference: int) -> None:
            totals[str(fact.status)] += difference
            census[fact.observed_at.date().isoformat(), str(fact.status)] += difference
            topic = self.topics[fact.topic_id]
            if fact.status in RECALLED:
                topic.size += difference
            self.touch(topic)

        for old, new in self.facts.values():
            if old:
                count(old, -1)
            # A held fact counts towards the next consolidation only once it is let in.
            enters_memory = new.status in RECALLED and (old is None or old.status == Status.HELD)
            if enters_memory and self.draft.kind != ChangeKind.CONSOLIDATE:
                owner.new_facts += 1
            count(new, 1)
            if self.topics[new.topic_id].size > limits.TOPIC_FACTS:
                raise TooLarge(f"The topic is at its limit of {limits.TOPIC_FACTS:,} facts.")
        owner.totals = {status: total for status, total in totals.items() if total > 0}
        differences = [(owner.id, day, status, facts) for (day, status), facts in census.items() if facts]
        with connection.cursor() as cursor:
            cursor.executemany(_ADD_TO_CENSUS, differences)

    def _note_changed_tombstones(self) -> None:
        """Letting a held part in settles it, which also changes what its tombstone covers."""
        settled = set()
        for old, new in self.facts.values():
            if new.tombstone or (old and old.tombstone):
                self.owner.tombstones_changed = self.owner.number
            settled |= {tombstone_id for tombstone_id, _ in _settled_by(old) ^ _settled_by(new)}
        if settled:
            self.owner.tombstones_changed = self.owner.number
            Fact.objects.filter(pk__in=settled).update(settled_in=self.owner.number)

    def _renew_sources(self) -> None:
        """A session that was undone gives a fact again by writing it again. An import never writes after its undo."""
        for source in self.sources:
            step = self.facts.get(source.fact_id)
            is_new_fact = step is not None and step.old is None
            if not is_new_fact and not source.batch:
                with connection.cursor() as cursor:
                    cursor.execute(_RENEW_SOURCE, [source.fact_id, source.key, source.digest])

    def _inherit_sources(self) -> None:
        """A fact has the sources of those that are merged into it, for as long as they are."""
        inherited = []
        for old, new in self.facts.values():
            heirs_before = set(old.merged_into) if old else set()
            heirs_now = set(new.merged_into)
            if former_heirs := heirs_before - heirs_now:
                Source.objects.filter(fact_id__in=former_heirs, via=new.id).delete()
            if new_heirs := heirs_now - heirs_before:
                for source in Source.objects.filter(fact_id=new.id):
                    inherited += [source.inherited_by(heir) for heir in new_heirs]
            if old and old.topic_id != new.topic_id:
                sessions = Source.objects.filter(fact_id=new.id).values_list("session", flat=True)
                self.add_sessions(new.topic_id, sessions)
        insert(inherited, skip_existing=True)

    def _record_sessions(self) -> None:
        owner_id = self.owner.id
        links = [
            TopicSession(owner_id=owner_id, topic_id=topic_id, session=key)
            for topic_id, key in self.topic_sessions
        ]
        insert(links, skip_existing=True)
        # An imported session is no new conversation, so it brings no consolidation nearer.
        is_new_talk = not self.draft.match_history
        sessions = [
            Session(owner_id=owner_id, key=key, unconsolidated=is_new_talk, updated_at=self.now)
            for key in dict.fromkeys(link.session for link in links)
        ]
        insert(sessions, skip_existing=True)
        if is_new_talk and self.draft.session:
            with connection.cursor() as cursor:
                cursor.execute(_MARK_UNCONSOLIDATED, [owner_id, self.draft.session])


def _overview(versions: list[FactVersion]) -> dict[str, object]:
    return {"facts": len(versions), "shown": [version.id for version in versions[:FACTS_NAMED]]}


def _settled_by(fact: Fact | None) -> set[tuple[str, str]]:
    """For a fact that a person has let in: the id of the tombstone that held it, with the fact's digest."""
    if fact and fact.held_by and fact.status in RECALLED:
        return {(fact.held_by, fact.digest)}
    return set()
