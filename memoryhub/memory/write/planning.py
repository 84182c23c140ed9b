"""The first half of a write: everything that needs the local models, done with no lock held."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from memoryhub.core.errors import Conflict
from memoryhub.memory import similar
from memoryhub.memory.corrections import Corrections, corrections_of
from memoryhub.memory.forgetting import copies
from memoryhub.memory.forgetting.in_force import tombstones_of
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Restatement, Tombstone, Tombstones
from memoryhub.memory.index import Entry
from memoryhub.memory.model_loader import local_models, vectors_of
from memoryhub.memory.models import LIVE, RECALLED, Cause, ChangeKind, Fact, Status
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.write import replacing
from memoryhub.memory.write.draft import Draft, FactEdit, Fields, NewFact, TopicEdit
from memoryhub.memory.write.policy import (
    DENIED_SUMMARY,
    DENIED_TITLE,
    DENIED_WRITE,
    DeniedByRule,
    Policy,
    Ruling,
)
from memoryhub.memory.write.results import Outcome, Result

REFUSAL = "This would bring back a forgotten fact. Restore that fact or lift its tombstone first."

# The changes in which a writer states a text anew. An import only adds its sources to a fact that was corrected.
STATING = (ChangeKind.ADD, ChangeKind.EXTRACT, ChangeKind.EDIT)

# A write of up to this many facts need not wait for their vectors.
EMBEDDED_LATER = 4

# Names one item of a draft: a new fact by its position, or an edit by its fact's id.
ItemKey = int | str


class StalePlan(Exception):
    """Something that the plan rested on changed before the lock was taken."""


@dataclass
class Addition:
    """A fact that will be added, unless it turns out to be a duplicate."""

    key: ItemKey
    new: NewFact
    vector: bytes | None
    # The fields that hold it for review, if any.
    hold: Fields = field(default_factory=dict)
    # The facts that its writer named for it to replace, as they were read.
    replaced: list[Fact] = field(default_factory=list)


class Plan:
    """A draft, with what the tombstones and the rules say of each of its texts."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.scope = draft.scope
        self.models = local_models()
        self.revision = current_revision(self.scope)
        # These are copies, so that another attempt starts from the draft as it was given.
        self.edits = {key: replace(edit, fields=dict(edit.fields)) for key, edit in draft.fact_edits.items()}
        self.topic_edits = {
            key: replace(edit, fields=dict(edit.fields)) for key, edit in draft.topic_edits.items()
        }
        self.new_topics = list(draft.new_topics)
        self.additions: list[Addition] = []
        # The vectors of edited facts, by id.
        self.vectors: dict[str, bytes | None] = {}
        self.refusals: dict[ItemKey, Result] = {}
        self.refused_by: list[str] = []
        # For each new fact, the recalled facts that are most like it.
        self.similar: dict[ItemKey, list[Entry]] = {}
        self.new_tombstones: list[Tombstone] = []
        # For a sweep, the forgotten facts whose copies are still to be looked for.
        self.swept = copies.unswept(self.scope) if draft.kind == ChangeKind.SWEEP else []
        self.swept_fully = True
        self.lacks_vectors = self.models is None
        # The ids of the facts that lose their tombstones.
        self.lifted: list[str] = []
        # Whether the plan has to be made again if the tombstones change. A plain forgetting does not.
        self.rests_on_tombstones = False
        self.policy = Policy(draft)
        # What the rules say of each edit that rewords or moves a fact, by its id.
        self._rulings: dict[str, Ruling] = {}
        self._put_forgettings_to_rules()
        self._put_edits_to_rules()
        self.tombstones = self._tombstones_afterwards()
        self._screen_facts()
        self._screen_summaries()

    def _put_forgettings_to_rules(self) -> None:
        """A deny stops the whole change. An ask holds the fact, and a person then forgets it or lets it in."""
        forgettings = [
            edit for edit in self.edits.values() if edit.after("tombstone") and not edit.fact.tombstone
        ]
        for edit in forgettings:
            ruling = self.policy.on_forgetting(edit.fact)
            if ruling.asks:
                is_recalled = edit.fact.status in RECALLED
                edit.fields = {"status": Status.HELD, "cause": Cause.FORGETTING} if is_recalled else {}
                # A topic cannot be deleted while one of its facts waits.
                self.topic_edits.pop(edit.fact.topic_id, None)

    def _put_edits_to_rules(self) -> None:
        for fact_id, edit in list(self.edits.items()):
            if not (edit.rewords or edit.move_to) or edit.after("status") not in LIVE:
                continue
            ruling = self._rulings[fact_id] = self.policy.on_edit(
                edit.fact, move_to=edit.move_to, text=edit.after("text"), section=edit.after("section")
            )
            if ruling.denied_by:
                self._deny(fact_id, ruling, tolerated=edit.typed)
                del self.edits[fact_id]
            elif ruling.asks and not (edit.typed and edit.rewords) and edit.after("status") in RECALLED:
                edit.fields |= {"status": Status.HELD, "cause": Cause.POLICY}

    def _tombstones_afterwards(self) -> Tombstones:
        """The tombstones as they will be after this change."""
        self.lifted = [
            key for key, edit in self.edits.items() if edit.fact.tombstone and not edit.after("tombstone")
        ]
        releases = {fact.id: FactEdit(fact, fields) for fact, fields in copies.released_by(self.lifted)}
        self._restore_swept_summaries()
        self.edits = releases | self.edits
        changed = {key: edit for key, edit in self.edits.items() if edit.changes("tombstone")}
        added = [
            Tombstone.of(edit.fact, edit.after("tombstone"))
            for edit in changed.values()
            if edit.after("tombstone") and edit.after("cause") != Cause.CONTESTED
        ]
        self.new_tombstones = added + [Tombstone.of(fact) for fact in self.swept]
        if not (self.draft.new_facts or self.new_topics or self.topic_edits or self._edits_to_screen()):
            return Tombstones(self.scope.owner.secret, [], None)
        self.rests_on_tombstones = True
        existing = tombstones_of(self.scope, self.revision, self.models)
        if not changed:
            return existing
        kept = [tombstone for tombstone in existing.items if tombstone.id not in changed]
        return Tombstones(existing.secret, kept + added, self.models, let_in=existing.let_in)

    def _restore_swept_summaries(self) -> None:
        """A sweep is a change of its own, so reversing the forgetting's change does not reach its summaries."""
        returning = [self.edits[key].fact for key in self.lifted if self.edits[key].after("status") in LIVE]
        for before in copies.summaries_swept_for(self.scope, returning):
            if not before.topic.summary:
                restoring = TopicEdit(before.topic, {"summary": before.summary}, lenient=True)
                self.topic_edits.setdefault(before.topic_id, restoring)

    def _edits_to_screen(self) -> list[FactEdit]:
        return [edit for edit in self.edits.values() if _needs_screening(edit)]

    def _screen_facts(self) -> None:
        """Check every new or returning text against the tombstones."""
        edits, new_facts = self._edits_to_screen(), self.draft.new_facts
        texts = [edit.after("text") for edit in edits] + [new.text for new in new_facts]
        if not texts:
            return
        stored = [None if edit.changes("text") else edit.fact.vector for edit in edits]
        vectors = None
        if self._needs_vectors():
            vectors = vectors_of(self.models, texts, stored + [None] * len(new_facts))
        sections = [edit.after("section") for edit in edits] + [new.section for new in new_facts]
        by_text = self.tombstones.judge(texts, vectors)
        by_section = self.tombstones.judge_sections(sections)
        restatements = [own or inherited for own, inherited in zip(by_text, by_section, strict=True)]
        packed = self._packed(vectors, len(texts))
        corrections = self._corrections_undone(texts, sections, vectors)
        for at, edit in enumerate(edits):
            self._screen_edit(edit, restatements[at], packed[at], corrections[at])
        for position, new in enumerate(new_facts):
            at = len(edits) + position
            self._screen_new_fact(position, new, restatements[at], packed[at], corrections[at])
            if self.draft.similar:
                self.similar[position] = self._similar_to(new, None if vectors is None else vectors[at])
        self._keep_what_held_facts_would_absorb()

    def _needs_vectors(self) -> bool:
        """A few new facts with nothing to be compared with get their vectors after the answer."""
        is_small = self.draft.kind == ChangeKind.ADD and len(self.draft.new_facts) <= EMBEDDED_LATER
        if not is_small or self.edits or self.tombstones.items or self.draft.similar:
            return True
        return bool(self._corrections and self._corrections.wordings)

    @cached_property
    def _corrections(self) -> Corrections | None:
        """What people have corrected, if this change could take that back."""
        if self.scope.speaks_for_person or self.draft.kind not in STATING:
            return None
        return corrections_of(self.scope, self.revision, self.models)

    def _similar_to(self, new: NewFact, vector: np.ndarray | None) -> list[Entry]:
        # Some more are asked for, since the fact itself and those that it replaces are left out.
        count = self.draft.similar + len(new.replaces) + 2
        found = similar.facts_like(self.scope, self.models, new.text, vector, count, new.metadata)
        others = [fact for fact in found if fact.id not in new.replaces and fact.text != new.text]
        if self.tombstones.items and (unswept := copies.unswept_tombstones(self.scope, self.models)):
            found_copies = copies.find_among(self.scope, unswept, [fact.id for fact in others])
            copy_ids = {fact.id for fact, _ in found_copies.facts}
            others = [fact for fact in others if fact.id not in copy_ids]
        return others[: self.draft.similar]

    def _corrections_undone(
        self, texts: list[str], sections: list[list[str]], vectors: np.ndarray | None
    ) -> list[Fact | None]:
        """For each text, the fact in which a person has corrected it."""
        corrections = self._corrections
        if corrections is None:
            return [None] * len(texts)
        found = [
            corrections.undone_by(self.scope, text, sections[at], None if vectors is None else vectors[at])
            for at, text in enumerate(texts)
        ]
        return [fact if fact and fact.topic_id not in self.draft.unrelated_topics else None for fact in found]

    def _screen_new_fact(
        self,
        position: int,
        new: NewFact,
        restatement: Restatement | None,
        vector: bytes | None,
        correction: Fact | None,
    ) -> None:
        replaced = replacing.named_by(self.scope, new)
        if restatement and restatement.kind == "refused":
            self._refuse(position, restatement, tolerated=not new.required)
            return
        ruling = self.policy.on_write(new.topic, new.text, new.section)
        if ruling.denied_by:
            self._deny(position, ruling, tolerated=not new.required)
            return
        cause = new.hold
        if correction and correction.metadata == new.metadata:
            cause = Cause.CORRECTED
            new = replace(new, replaces=[correction.id, *(old.id for old in replaced)])
        elif not cause and replacing.needs_person(self.scope, replaced):
            cause = Cause.REPLACEMENT
        hold = _hold(restatement, ruling.cause_to_hold(cause))
        self.additions.append(Addition(position, new, vector, hold, replaced))

    def _screen_edit(
        self, edit: FactEdit, restatement: Restatement | None, vector: bytes | None, correction: Fact | None
    ) -> None:
        fact, same_text = edit.fact, not edit.rewords
        if restatement and fact.verified and same_text and self.tombstones.is_pending(restatement.by):
            # An agent's tombstone does not hide what a person verified.
            restatement = None
        if restatement and restatement.kind == "refused":
            if fact.status != Status.HELD or edit.let_in or edit.typed:
                self._refuse(fact.id, restatement, tolerated=edit.typed)
                del self.edits[fact.id]
                return
            restatement = replace(restatement, kind="held")
        elif edit.let_in and fact.held_by and same_text:
            restatement = None
        reworded = edit.typed and not same_text
        cause = ""
        if reworded:
            was_corrected = correction is not None and correction.metadata == edit.after("metadata")
            cause = self._rulings[fact.id].cause_to_hold(Cause.CORRECTED if was_corrected else "")
        hold = _hold(restatement, cause)
        if hold and reworded and fact.status in RECALLED:
            self._hold_new_wording(edit, vector, hold)
            return
        if reworded:
            edit.fields |= {"held_by": "", "unsure": False}
            if self.scope.speaks_for_person:
                edit.fields["corrected_in"] = fact.version + 1
        edit.fields |= hold
        self.vectors[fact.id] = vector

    def _hold_new_wording(self, edit: FactEdit, vector: bytes | None, hold: Fields) -> None:
        """The fact stays as it is, and its new wording waits beside it as a held fact."""
        fact = edit.fact
        waiting = NewFact(
            topic=edit.move_to or fact.topic,
            text=edit.after("text"),
            section=edit.after("section"),
            metadata=edit.after("metadata"),
            sources=[self.draft.source],
            replaces=[fact.id],
            valid_from=edit.after("valid_from"),
            valid_to=edit.after("valid_to"),
            confidence=edit.after("confidence"),
            pinned=edit.after("pinned"),
        )
        self.additions.append(Addition(fact.id, waiting, vector, hold))
        del self.edits[fact.id]

    def _keep_what_held_facts_would_absorb(self) -> None:
        """Facts that a held fact would absorb stay recalled until it is let in."""
        kept = {fact_id for addition in self.additions if addition.hold for fact_id in addition.new.absorbs}
        for addition in self.additions:
            if kept.intersection(addition.new.absorbs):
                absorbed = addition.new.absorbs
                addition.new = replace(addition.new, absorbs=[])
                # This is set afterwards, since a merge is not bound by the limit on what a writer names.
                addition.new.replaces = absorbed
        for fact_id in kept:
            del self.edits[fact_id]

    def _packed(self, vectors: np.ndarray | None, count: int) -> list[bytes | None]:
        if vectors is None or self.models is None:
            return [None] * count
        return [self.models.pack(vector) for vector in vectors]

    def _deny(self, key: ItemKey, ruling: Ruling, *, tolerated: bool) -> None:
        if not tolerated:
            raise DeniedByRule(DENIED_WRITE)
        self.refusals[key] = Result(Outcome.REFUSED, rule_id=ruling.denied_by)

    def _refuse(self, key: ItemKey, restatement: Restatement, *, tolerated: bool) -> None:
        if not tolerated:
            raise Conflict(REFUSAL)
        self.refusals[key] = Result(Outcome.REFUSED)
        self.refused_by.append(restatement.by)

    def _screen_summaries(self) -> None:
        for edit in self.topic_edits.values():
            title = edit.fields.get("title", edit.topic.title)
            if title != edit.topic.title and self.policy.denies_title(title):
                raise DeniedByRule(DENIED_TITLE)
            summary = edit.fields.get("summary", "")
            if self.policy.denies_summary(edit.topic.title, summary):
                if not edit.lenient:
                    raise DeniedByRule(DENIED_SUMMARY)
                edit.fields["summary"] = ""
            elif self._states_forgotten(summary):
                if not edit.lenient:
                    raise Conflict(REFUSAL)
                edit.fields["summary"] = ""
        for at, topic in enumerate(self.new_topics):
            if self.policy.denies_summary(topic.title, topic.summary) or self._states_forgotten(
                topic.summary
            ):
                self.new_topics[at] = replace(topic, summary="")

    def _states_forgotten(self, summary: str) -> bool:
        return bool(summary) and Sieve(self.tombstones).catches([summary])[0]


def _needs_screening(edit: FactEdit) -> bool:
    """Whether the edit gives a fact new words, or puts it before a model again."""
    fact = edit.fact
    if edit.after("status") not in LIVE:
        return False
    returns = edit.after("status") in RECALLED and fact.status not in RECALLED
    loses_its_tombstone = fact.status == Status.HELD and bool(fact.held_by) and not edit.after("held_by")
    return edit.rewords or returns or loses_its_tombstone


def _hold(restatement: Restatement | None, cause: str) -> Fields:
    """The fields that hold a fact, for a tombstone, for a cause or for both. Empty if there is neither."""
    fields: Fields = {}
    if restatement:
        fields |= copies.held_fields(restatement)
    if cause:
        fields |= {"status": Status.HELD, "cause": cause}
    return fields
