"""The second half of a write: under the owner's lock, work out the new states and record them."""

from collections import defaultdict
from copy import copy
from typing import Any

from django.db import connection

from memoryhub.core.errors import Conflict, NotFound
from memoryhub.core.sql import select
from memoryhub.memory import wording
from memoryhub.memory.local import ask_for_recheck
from memoryhub.memory.models import LIVE, Cause, Change, Fact, FactVersion, Status
from memoryhub.memory.write.draft import FactEdit, Origin, Outcome
from memoryhub.memory.write.ledger import Ledger
from memoryhub.memory.write.placing import Placing
from memoryhub.memory.write.planning import Addition, Outrun, Plan
from memoryhub.owners.models import Owner


class Applying:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.draft, self.scope = plan, plan.draft, plan.scope
        owner = self._lock()
        self.missed_writes = bool(plan.laid) and owner.number != plan.marks.number
        self.secret = owner.secret
        self.ledger = Ledger(self.draft, owner)
        self.topics = Placing(plan, self.ledger)
        # Live facts by fingerprint, as they will be after this change.
        self.live: defaultdict[str, dict[str, Fact]] = defaultdict(dict)

    def _lock(self) -> Owner:
        self.scope.create_owner()
        lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_no_key_update else ""
        for owner in select(Owner, f"id = %s{lock}", self.scope.owner.id):
            if owner.tombstones_changed != self.plan.marks.tombstones_changed:
                raise Outrun
            return owner
        raise NotFound("This owner has been erased.")

    def run(self) -> Change | None:
        self._check_versions()
        self.topics.apply_edits()
        edited = [(edit, self._edited(edit)) for edit in self.plan.edits.values()]
        added = [(addition, self._added(addition)) for addition in self.plan.additions]
        self._load_twins([fact for _, fact in (*edited, *added) if fact.status in LIVE])
        # Those that merely stay come first, so that a fact is merged into the one that was there before.
        for edit, fact in sorted(edited, key=lambda pair: self._arrives(*pair)):
            self._edit(edit, fact)
        earlier = self._earlier_versions([fact for _, fact in added]) if self.draft.match_history else {}
        for addition, fact in added:
            self._add(addition, fact, earlier)
        self.topics.add_wanted()
        if self.plan.refused_by:
            tombstones = sorted(set(self.plan.refused_by))[:20]
            self.scope.record("write.refused", count=len(self.plan.refused_by), tombstones=tombstones)
        self._note_loose_ends()
        return self.ledger.record()

    def _check_versions(self) -> None:
        if not self.plan.edits:
            return
        versions = self.scope.each(Fact.objects.only("owner", "version"), self.plan.edits)
        for fact_id, edit in self.plan.edits.items():
            if fact_id not in versions or versions[fact_id].version != edit.fact.version:
                if fact_id not in self.draft.fact_edits:
                    raise Outrun
                raise Conflict("A fact has changed since it was read. Read it again.")

    def _worded(self, fact: Fact, vector: bytes | None) -> Fact:
        fact.digest = wording.digest(self.secret, fact.text)
        fact.fingerprint = wording.fingerprint(self.secret, fact.text)
        fact.vector = vector
        return fact

    def _edited(self, edit: FactEdit) -> Fact:
        fact = copy(edit.fact)
        for name, value in edit.fields.items():
            setattr(fact, name, value)
        if fact.status == Status.ERASED:
            fact.vector = None
        elif fact.text != edit.fact.text or self.plan.vectors.get(fact.id):
            self._worded(fact, self.plan.vectors.get(fact.id))
        return fact

    def _added(self, addition: Addition) -> Fact:
        new = addition.new
        given = ("text", "status", "valid_from", "valid_to", "confidence", "pinned", "replaces")
        fields: dict[str, Any] = {name: getattr(new, name) for name in given} | addition.hold
        now = self.ledger.now
        fact = Fact(
            owner_id=self.scope.owner.id, recorded_at=now, observed_at=new.observed_at or now, **fields
        )
        return self._worded(fact, addition.vector)

    def _load_twins(self, facts: list[Fact]) -> None:
        fingerprints = list({fact.fingerprint for fact in facts})
        for start in range(0, len(fingerprints), 1000):
            for twin in select(
                Fact,
                "owner_id = %s AND fingerprint IN (%s)",
                self.scope.owner.id,
                fingerprints[start : start + 1000],
            ):
                if twin.status in LIVE and twin.id not in self.plan.edits:
                    self.live[twin.fingerprint][twin.id] = twin

    def _twin(self, fact: Fact, topic_id: str | None) -> Fact | None:
        """The live fact that this one would repeat, a recalled one before a held one."""
        others = sorted(self.live[fact.fingerprint].values(), key=lambda other: other.status == Status.HELD)
        for other in others:
            if other.topic_id == topic_id and other.digest == fact.digest and self._covers(other, fact):
                return other
        # What a person or a tombstone holds stays held in any topic and any typing, as one item.
        waiting = (other for other in others if other.status == Status.HELD and not fact.version)
        return next((o for o in waiting if o.cause == Cause.PERSON or (o.held_by and not o.unsure)), None)

    def _covers(self, old: Fact, new: Fact) -> bool:
        """A fact that was true once does not stand for the same one being true again."""
        if (old.valid_from, old.valid_to) == (new.valid_from, new.valid_to):
            return True
        start = new.valid_from or min(self.ledger.now, new.valid_to or self.ledger.now)
        if (old.valid_from and old.valid_from > start) or (old.valid_to and old.valid_to <= start):
            return False
        undated = not (new.valid_from or new.valid_to)
        return undated or not old.valid_to or bool(new.valid_to and new.valid_to <= old.valid_to)

    @staticmethod
    def _arrives(edit: FactEdit, fact: Fact) -> bool:
        old = edit.fact
        differs = old.status not in LIVE or old.digest != fact.digest or old.topic_id != fact.topic_id
        return fact.status in LIVE and (differs or bool(edit.move_to))

    def _edit(self, edit: FactEdit, fact: Fact) -> None:
        if self._arrives(edit, fact):
            fact.topic_id = (
                self.topics.titled(edit.move_to) if edit.move_to else self.topics.revived(fact.topic_id)
            ).id
            if twin := self._twin(fact, fact.topic_id):
                if edit.typed:
                    self._repeats(edit, fact, twin)
                    return
                if not fact.verified and twin.status != Status.HELD:
                    fact.status, fact.cause, fact.merged_into = Status.SUPERSEDED, Cause.MERGED, [twin.id]
        if fact.status in LIVE:
            self.live[fact.fingerprint][fact.id] = fact
        self.ledger.put_fact(edit.fact, fact)
        if edit.typed and fact.text != edit.fact.text:
            self.ledger.add_sources(fact, [Origin(session=self.draft.session)])
        withheld = (
            fact.status == Status.HELD
            and self.draft.fact_edits.get(fact.id, edit).fields.get("status") != Status.HELD
        )
        edit.result.outcome, edit.result.fact = Outcome.HELD if withheld else Outcome.STORED, fact

    def _repeats(self, edit: FactEdit, typed: Fact, twin: Fact) -> None:
        """A person is told, and chooses. An agent's correction must not leave the wrong fact standing."""
        edit.result.outcome, edit.result.fact = Outcome.DUPLICATE, twin
        if self.scope.speaks_for_person or typed.text == edit.fact.text:
            return
        if twin.status == Status.HELD:
            edit.result.outcome = Outcome.HELD
            return
        wrong = copy(edit.fact)
        wrong.status, wrong.cause = Status.SUPERSEDED, Cause.RETIRED
        self.ledger.put_fact(edit.fact, wrong)
        self.ledger.add_sources(twin, [Origin(session=self.draft.session)])

    def _earlier_versions(self, facts: list[Fact]) -> dict[tuple[str, str], Fact]:
        """By topic and digest, the facts that once had these texts. One whose adding was undone does not count."""
        versions = self.scope.rows(FactVersion).filter(digest__in={fact.digest for fact in facts})
        return {
            (version.topic_id, version.digest): version.fact
            for version in versions.select_related("fact")
            if version.fact.cause != Cause.UNDONE
            and (version.fact.status != Status.FORGOTTEN or version.fact.tombstone)
        }

    def _add(self, addition: Addition, fact: Fact, earlier: dict[tuple[str, str], Fact]) -> None:
        new = addition.new
        topic = self.topics.find(new.topic)
        known = self._twin(fact, topic.id if topic else None)
        for topic_id in self.topics.ever_titled(new.topic) if earlier else ():
            known = known or earlier.get((topic_id, fact.digest))
        if known and known.status == Status.HELD and new.absorbs:
            raise Conflict("The new wording is already held for review. Decide on that fact first.")
        if known is None:
            fact.topic_id = (topic or self.topics.titled(new.topic)).id
            self.live[fact.fingerprint][fact.id] = fact
            self.ledger.put_fact(None, fact)
        stored = known or fact
        if stored.status != Status.ERASED and not new.absorbs:  # A merged fact's sources are inherited.
            sources = self.ledger.add_sources(stored, new.origins or [Origin(session=self.draft.session)])
            new.result.sources = None if known else sources
        for fact_id in new.absorbs:
            absorbed = self.ledger.facts[fact_id][1]
            absorbed.merged_into = sorted({*absorbed.merged_into, stored.id})
        outcome = (
            Outcome.HELD if stored.status == Status.HELD else Outcome.DUPLICATE if known else Outcome.STORED
        )
        new.result.outcome, new.result.fact = outcome, stored

    def _note_loose_ends(self) -> None:
        """Queue what has to be done again once the models are there."""
        unswept = bool(self.plan.laid) and (
            not self.plan.swept_fully or (self.missed_writes and not self.draft.sweep)
        )
        for stone in self.plan.laid:
            if stone.id in self.ledger.facts:
                self.ledger.facts[stone.id][1].unswept = unswept
            else:
                self.scope.rows(Fact).filter(pk=stone.id).update(unswept=unswept)
        if unswept or (self.plan.models is None and self.ledger.facts):
            ask_for_recheck(self.scope, embed=self.plan.models is None or not self.plan.swept_fully)
