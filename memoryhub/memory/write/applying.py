"""The second half of a write: under the owner's lock, work out the new states and record them."""

from copy import copy
from datetime import datetime
from functools import partial

from django.db import connection, transaction
from django.dispatch import Signal

from memoryhub.core.errors import Conflict, NotFound
from memoryhub.core.sql import select, values
from memoryhub.memory import digests, vectors
from memoryhub.memory.model_loader import ask_for_recheck, ask_for_sweep
from memoryhub.memory.models import LIVE, RECALLED, Cause, ChangeKind, Fact, Status, fact_fields
from memoryhub.memory.write import replacing
from memoryhub.memory.write.change_writer import ChangeWriter
from memoryhub.memory.write.draft import FactEdit, Fields
from memoryhub.memory.write.duplicates import EarlierVersions, LiveFacts, earlier_versions, says_the_same
from memoryhub.memory.write.planning import Addition, Plan, StalePlan
from memoryhub.memory.write.results import Committed, Outcome, Result
from memoryhub.memory.write.topic_resolver import TopicResolver
from memoryhub.owners.models import Owner

# How many of the tombstones that refused a write its event names.
TOMBSTONES_NAMED = 20

# Sent in a forgetting's transaction, with its `scope`.
tombstones_added = Signal()


class Applier:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.draft = plan.draft
        self.scope = plan.scope
        owner = self._lock_owner()
        # Whether others wrote after the new tombstones' copies were looked for.
        self.missed_writes = owner.number != plan.revision.number
        self.secret = owner.secret
        self.writer = ChangeWriter(self.draft, owner)
        self.topics = TopicResolver(plan, self.writer)

    def _lock_owner(self) -> Owner:
        self.scope.lock_owner()
        lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_no_key_update else ""
        found = select(Owner, f"id = %s{lock}", self.scope.owner.id)
        if not found:
            raise NotFound("This owner has been erased.")
        if self._is_plan_stale(found[0]):
            raise StalePlan
        return found[0]

    def _is_plan_stale(self, owner: Owner) -> bool:
        plan = self.plan
        if plan.rests_on_tombstones and owner.tombstones_changed != plan.revision.tombstones_changed:
            return True
        if not plan.lifted or owner.number == plan.revision.number:
            return False
        # A lifted tombstone has to release what it has come to hold meanwhile, too.
        held = Fact.objects.filter(held_by__gt="", held_by__in=plan.lifted)
        return held.filter(number__gt=plan.revision.number).exists()

    def run(self) -> Committed:
        self._check_versions()
        self.topics.apply_edits()
        edited = [(edit, self._edited_fact(edit)) for edit in self.plan.edits.values()]
        added = [(addition, self._added_fact(addition)) for addition in self.plan.additions]
        arriving = [fact for _, fact in (*edited, *added) if fact.status in LIVE]
        self.live = LiveFacts(self.scope, arriving, edited=self.plan.edits, now=self.writer.now)
        results = dict(self.plan.refusals)
        # Facts that merely stay come first, so that an arriving fact is merged into the one that was there.
        for edit, fact in sorted(edited, key=lambda pair: _arrives(*pair)):
            results[fact.id] = self._apply_edit(edit, fact)
        earlier: EarlierVersions = {}
        if self.draft.match_history:
            earlier = earlier_versions(self.scope, (fact for _, fact in added))
        for addition, fact in added:
            results[addition.key] = self._apply_addition(addition, fact, earlier)
        self.topics.add_new_topics()
        self._record_refusals()
        self._queue_recheck()
        self._queue_vectors()
        if self.plan.new_tombstones:
            tombstones_added.send(None, scope=self.scope)
        return Committed(
            change=self.writer.record(),
            added=[results[position] for position in range(len(self.draft.new_facts))],
            # The plan drops the edit of a fact that a held wording would absorb, so that fact is as it was.
            edited={
                fact_id: results.get(fact_id) or Result(Outcome.STORED, edit.fact)
                for fact_id, edit in self.draft.fact_edits.items()
            },
        )

    def _check_versions(self) -> None:
        read = {old.id: old for addition in self.plan.additions for old in addition.replaced}
        read |= {fact.id: fact for fact in self.plan.swept}
        read |= {fact_id: edit.fact for fact_id, edit in self.plan.edits.items()}
        if not read:
            return
        current = self.scope.each(Fact.objects.only("owner", "version"), read)
        for fact_id, fact in read.items():
            if fact_id not in current or current[fact_id].version != fact.version:
                if fact_id not in self.draft.fact_edits:
                    raise StalePlan
                raise Conflict("A fact has changed since it was read. Read it again.")

    def _derive_from_text(self, fact: Fact, vector: bytes | None) -> None:
        fact.digest = digests.digest(self.secret, fact.text)
        fact.section_digest = digests.section_digest(self.secret, fact.section)
        fact.metadata_digest = digests.metadata_digest(self.secret, fact.metadata)
        fact.fingerprint = digests.fingerprint(self.secret, fact.text)
        fact.vector = vector

    def _edited_fact(self, edit: FactEdit) -> Fact:
        fact = copy(edit.fact)
        for name, value in edit.fields.items():
            setattr(fact, name, value)
        vector = self.plan.vectors.get(fact.id)
        if fact.status == Status.ERASED:
            fact.vector = None
        elif edit.changes("text") or vector:
            self._derive_from_text(fact, vector)
        elif edit.changes("section") or edit.changes("metadata"):
            self._derive_from_text(fact, fact.vector)
        return fact

    def _added_fact(self, addition: Addition) -> Fact:
        new, now = addition.new, self.writer.now
        fields = {name: getattr(new, name) for name in fact_fields.GIVEN} | addition.hold
        fact = Fact(
            owner_id=self.scope.owner.id, recorded_at=now, observed_at=new.observed_at or now, **fields
        )
        self._derive_from_text(fact, addition.vector)
        return fact

    def _apply_edit(self, edit: FactEdit, fact: Fact) -> Result:
        if _arrives(edit, fact):
            if edit.move_to:
                fact.topic_id = self.topics.find_or_create(edit.move_to).id
            else:
                fact.topic_id = self.topics.revive(fact.topic_id).id
            if duplicate := self.live.duplicate_of(fact, fact.topic_id):
                if edit.typed:
                    return self._apply_duplicate_edit(edit, duplicate)
                if not fact.verified and duplicate.status != Status.HELD:
                    fact.status = Status.SUPERSEDED
                    fact.cause = Cause.MERGED
                    fact.merged_into = [duplicate.id]
        if fact.status in LIVE:
            self.live.add(fact)
        self.writer.put_fact(edit.fact, fact)
        if (edit.typed and edit.rewords) or self._is_given_anew(edit, fact):
            self.writer.add_sources(fact, [self.draft.source])
        asked_status = self.draft.fact_edits.get(fact.id, edit).fields.get("status")
        if fact.status == Status.HELD and asked_status != Status.HELD:
            return Result(Outcome.HELD, fact)
        return Result(Outcome.STORED, fact)

    def _is_given_anew(self, edit: FactEdit, fact: Fact) -> bool:
        """Whoever brings back a fact whose writers were all undone is its writer from then on."""
        returns = edit.fact.status not in LIVE and fact.status in LIVE
        return (
            returns and self.draft.kind != ChangeKind.UNDO and not fact.sources.filter(undone=False).exists()
        )

    def _apply_duplicate_edit(self, edit: FactEdit, duplicate: Fact) -> Result:
        """The edited fact would repeat another. A person is told so, and chooses what to do."""
        if self.scope.speaks_for_person or not edit.rewords:
            return Result(Outcome.DUPLICATE, duplicate)
        if duplicate.status == Status.HELD:
            return Result(Outcome.HELD, duplicate)
        # An agent's correction must not leave the wrong fact standing.
        wrong = copy(edit.fact)
        wrong.status = Status.SUPERSEDED
        wrong.cause = Cause.RETIRED
        self.writer.put_fact(edit.fact, wrong)
        self.writer.add_sources(duplicate, [self.draft.source])
        return Result(Outcome.DUPLICATE, duplicate)

    def _apply_addition(self, addition: Addition, fact: Fact, earlier: EarlierVersions) -> Result:
        new = addition.new
        topic = self.topics.find(new.topic)
        title = topic.title if topic and not self.draft.exact_sections else ""
        known = self.live.duplicate_of(fact, topic.id if topic else None, title=title)
        if known and known.topic_id in self.draft.unrelated_topics:
            known = None
        if earlier:
            for topic_id in self.topics.ever_titled(new.topic):
                known = known or earlier.get(
                    (topic_id, fact.digest, fact.section_digest, fact.metadata_digest)
                )
        if known and known.status == Status.HELD and new.absorbs:
            raise Conflict("The new wording is already held for review. Decide on that fact first.")
        if known and addition.replaced:
            known = self._known_replacement(addition, fact, known)
        if fact.status != Status.HELD and (known is None or known.status in RECALLED):
            self._replace(addition, fact, known)
        if known and known.status in RECALLED and fact.status != Status.HELD:
            known = self._renew_date(known, fact, new.observed_at)
        if known is None:
            fact.topic_id = (topic or self.topics.find_or_create(new.topic)).id
            self.live.add(fact)
            self.writer.put_fact(None, fact)
        stored = known or fact
        sources = None
        # A fact that absorbs others inherits their sources, and gets none of its own.
        if stored.status != Status.ERASED and not new.absorbs:
            sources = self.writer.add_sources(stored, new.sources or [self.draft.source])
        for fact_id in new.absorbs:
            absorbed = self.writer.facts[fact_id].new
            absorbed.merged_into = sorted({*absorbed.merged_into, stored.id})
        if stored.status == Status.HELD:
            return Result(Outcome.HELD, stored, None if known else sources)
        similar = [each for each in self.plan.similar.get(addition.key, ()) if each.id != stored.id]
        if known:
            return Result(Outcome.DUPLICATE, known, similar=similar)
        return Result(Outcome.STORED, fact, sources, similar)

    def _known_replacement(self, addition: Addition, fact: Fact, known: Fact) -> Fact | None:
        """The stored fact that serves as this replacement, or None if it needs a fact of its own."""
        if known.status == Status.HELD:
            return known
        if [old.id for old in addition.replaced] == [known.id]:
            is_new_period = (fact.valid_from or fact.valid_to) and (
                (fact.valid_from, fact.valid_to) != (known.valid_from, known.valid_to)
            )
            if not is_new_period:
                return known
        elif fact.status != Status.HELD:
            return known
        # The request waits as a held fact, since the one that is known must stay in use.
        return self.live.held_duplicate_of(fact) if fact.status == Status.HELD else None

    def _replace(self, addition: Addition, fact: Fact, known: Fact | None) -> None:
        successor = known or fact
        replaced = [old for old in map(self.writer.latest, addition.replaced) if old.id != successor.id]
        if not replaced:
            return
        at = replacing.turning_point(fact.observed_at, fact.valid_from)
        for old in replaced:
            if old.status in RECALLED:
                self._change(old, replacing.replaced_fields(old, successor.id, at))
        if known is None:
            for name, value in replacing.successor_fields(replaced, at, fact.valid_to).items():
                setattr(fact, name, value)

    def _renew_date(self, known: Fact, repeat: Fact, said_at: datetime | None) -> Fact:
        """A fact that is said again takes the later date. A copy without a date of its own does not count."""
        is_said = self.draft.said_now or (
            said_at and self.draft.kind in (ChangeKind.EXTRACT, ChangeKind.IMPORT)
        )
        if not (is_said and known.digest == repeat.digest and repeat.observed_at > known.observed_at):
            return known
        is_same_day = repeat.observed_at.date() == known.observed_at.date()
        if not said_at and is_same_day and self._is_last_written(known):
            return known
        return self._change(known, {"observed_at": repeat.observed_at})

    def _is_last_written(self, fact: Fact) -> bool:
        """If so, a new date would change no order, and only add to the history."""
        if self.writer.facts or fact.number != self.writer.owner.number:
            return False
        later = "owner_id = %s AND number = %s AND id > %s LIMIT 1"
        return not values(Fact, ("id",), later, fact.owner_id, fact.number, fact.id)

    def _change(self, fact: Fact, fields: Fields) -> Fact:
        """Give new values to a fact that the draft does not edit, and that this change may have touched already."""
        changed = self.writer.change_fact(fact, fields)
        self.live.remove(fact)
        if changed.status in LIVE:
            self.live.add(changed)
        return changed

    def _record_refusals(self) -> None:
        refused_by = self.plan.refused_by
        if refused_by:
            tombstones = sorted(set(refused_by))[:TOMBSTONES_NAMED]
            self.scope.record("write.refused", count=len(refused_by), tombstones=tombstones)

    def _queue_recheck(self) -> None:
        """Queue the rest of a sweep, and whatever has to be done again once the models are loaded."""
        plan = self.plan
        # A sweep comes after its tombstones, so they have checked the writes that it missed.
        is_swept = plan.swept_fully and (bool(plan.swept) or not self.missed_writes)
        for tombstone in plan.new_tombstones:
            if tombstone.id in self.writer.facts:
                self.writer.facts[tombstone.id].new.unswept = not is_swept
            else:
                self.scope.rows(Fact).filter(pk=tombstone.id).update(unswept=not is_swept)
        if plan.lacks_vectors and (plan.new_tombstones or self.writer.facts):
            ask_for_recheck(self.scope)
        elif plan.new_tombstones and not is_swept:
            ask_for_sweep(self.scope)

    def _queue_vectors(self) -> None:
        lacking = {new.id: new.text for old, new in self.writer.facts.values() if not old and not new.vector}
        if lacking and self.plan.models:
            transaction.on_commit(partial(vectors.make_later, lacking))


def _arrives(edit: FactEdit, fact: Fact) -> bool:
    """Whether the edit puts a text into a topic that did not have it from this fact before."""
    old = edit.fact
    differs = old.status not in LIVE or not says_the_same(old, fact) or old.topic_id != fact.topic_id
    return fact.status in LIVE and (differs or bool(edit.move_to))
