"""Taking one file's edits into its note: facts through the write path, rewrites as a proposal, the rest as layout."""

from dataclasses import replace

from django.utils import timezone

from memoryhub.consolidation import checking, proposing
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import topics
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import RECALLED, ChangeKind, Fact, Topic
from memoryhub.memory.write import Committed, Draft, NewFact, NewSource, NewTopic, Result, commit
from memoryhub.memory.write.policy import Policy
from memoryhub.normalize import collapse_spaces
from memoryhub.notes import names
from memoryhub.notes.base import Base, style_of
from memoryhub.notes.document import Document, is_description, summary_in
from memoryhub.notes.layout import PARENTS, Look, Part
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import Block, Kind
from memoryhub.notes.matching import LocalBlock, Match
from memoryhub.notes.models import Note
from memoryhub.notes.rendering import words_in
from memoryhub.notes.sorting import Rewording, sort_edits


class Merge:
    """Making one works out what the file changes, and alters only the document in memory. `save` writes it."""

    def __init__(
        self, document: Document, base: Base | None, blocks: list[Block] | None, sieve: Sieve
    ) -> None:
        """`blocks` is None for a file that the folder does not have."""
        self.document = document
        self.scope = document.scope
        self.base = base
        self.sieve = sieve
        self.has_file = blocks is not None
        self._layout_before = document.layout.dump()
        if base is None and self.has_file and not document.exists:
            self._hide_old_layout()
        self.match = Match(document, base, blocks or [], sieve.tombstones)
        self.edits = sort_edits(self.match, sieve.tombstones, local_models())
        self.local = [each for each in self.match.local if each.part]
        # These looks belong to a rewrite, if there is one, and then wait for its proposal.
        self.looks: dict[str, Look] = {}
        self.new_fields: list[Part] = []
        self.respelled: list[tuple[Fact, str]] = []
        # By block, these are what the write path made of it, and the hunk that proposes it.
        self.results: dict[LocalBlock, Result] = {}
        self.hunks: dict[Rewording, Hunk] = {}
        self.proposal: Proposal | None = None
        if self.has_file:
            self._merge_layout()

    @property
    def is_empty(self) -> bool:
        """Whether the file has nothing that the note lacks, so that nothing need be written."""
        edits = self.edits
        if self.document.topic is None and (self.base or not self.has_file):
            # Only new words bring back a file whose topic is gone.
            return not (edits.additions or self.new_fields)
        if edits.additions or edits.corrections or edits.for_review or self.match.withdrawn or self.respelled:
            return False
        if not self.has_file:
            return not self._deletes_the_file
        is_new = self.base is None and not self.document.exists
        return not (is_new or self.looks) and self.document.layout.dump() == self._layout_before

    @property
    def _deletes_the_file(self) -> bool:
        return (
            not self.has_file and self.base is not None and any(entry.in_file for entry in self.base.entries)
        )

    def _hide_old_layout(self) -> None:
        """A new file that takes the name of a deleted one does not get that one's headings."""
        for part in self.document.layout.parts:
            if part.kind not in (Kind.FACT, Kind.END):
                part.set_look(replace(part.look, present=False))

    def _merge_layout(self) -> None:
        layout = self.document.layout
        is_reordered = self.match.is_reordered
        part_of = {id(each.block): each.part for each in self.local}
        after = ""
        for each in self.match.local:
            if each.part:
                parent = part_of.get(id(each.block.parent)) if each.block.kind != Kind.END else None
                parent_id = parent.id if parent else ""
                is_known = each.part.id in layout.by_id
                is_reordered |= is_known and each.part.parent != parent_id
                each.part.parent = parent_id
                self._take_look(each, each.part, after, is_known=is_known)
            after = each.part.id if each.part else ""
        for part in self.match.removed_layout:
            self.looks[part.id] = replace(part.look, present=False)
        self._replace_fields()
        self._hide_proposed_headings()
        parts = [each.part for each in self.local if each.part]
        if is_reordered:
            layout.weave(parts, layout.parts)
        else:
            layout.weave(layout.parts, parts)

    def _take_look(self, each: LocalBlock, part: Part, after: str, *, is_known: bool) -> None:
        block = each.block
        style = style_of(self.scope.owner.secret, block, after, is_alone=each.is_alone)
        if is_known and each.entry and each.entry.style == style:
            return
        if block.kind in PARENTS:
            part.kind, part.level = block.kind, block.level
        if is_known and each.entry:
            self.looks[part.id] = Look(block.spacing, after, part.look.present, each.is_alone)
        else:
            part.set_look(Look(block.spacing, after, present=each.entry is None))
        if block.kind == Kind.FIELD and each.entry is None:
            self.new_fields.append(part)
            # What a person has forgotten or erased is not stored again.
            verdicts = map(self.sieve.tombstones.by_wording, words_in(part))
            if not is_known and any(verdict and verdict.kind == "refused" for verdict in verdicts):
                part.text = ERASED
        fact = self.document.fact_in(part)
        if fact and collapse_spaces(fact.text) == collapse_spaces(block.text):
            part.text = "" if fact.text == block.text else block.text
            is_only_slot = (
                sum(other.part is not None and other.part.fact == fact.id for other in self.local) == 1
            )
            if part.text and each.entry and is_only_slot and not fact.verified:
                self.respelled.append((fact, block.text))

    def _replace_fields(self) -> None:
        """Front matter cannot have a field twice, so the one that came last stands."""
        new_names = {front_matter.name_of(part.text) for part in self.new_fields} - {""}
        in_file = {each.part.id for each in self.local if each.part}
        for part in self.document.layout.parts:
            if (
                part.kind == Kind.FIELD
                and part.id not in in_file
                and front_matter.name_of(part.text) in new_names
            ):
                part.set_look(replace(part.look, present=False))
                self.looks.pop(part.id, None)

    def _hide_proposed_headings(self) -> None:
        """A new heading above a proposed text shows only while a fact stands below it."""
        is_new = {id(each.block): each.part for each in self.local if each.entry is None}
        for rewording in self.edits.for_review:
            for each in rewording.new:
                above = each.block.parent
                while above is not None:
                    part = is_new.get(id(above))
                    if part and part.id not in self.document.layout.by_id:
                        part.look.present = False
                    above = above.parent

    def save(self, session: str) -> None:
        """Write it all in one transaction."""
        note = self.document.note
        topic = self.document.topic or self._topic_for_new_note()
        snapshot, reused = self._prepare_hunks()
        draft = self._draft(topic, session)
        with one_transaction():
            committed = commit(draft)
            with writing():
                if isinstance(topic, str):
                    topic = topics.titled(self.scope, topic)
                self._fill_slots(committed)
                self._withdraw_hunks(keeping=reused)
                if snapshot:
                    self._store_hunks(snapshot, reused)
                self._settle_looks()
                note.topic = topic
                note.deleted = self._deletes_the_file or (note.deleted and not self.has_file)
                self._save_note(note)

    def _topic_for_new_note(self) -> Topic | str:
        fields = [line for part in self.new_fields for line in part.text.split("\n")]
        name = front_matter.fields(fields).get("name", "")
        return names.topic_for(self.scope, self.document.note, name, self.sieve)

    def _prepare_hunks(self) -> tuple[Snapshot | None, set[str]]:
        """Make and check the hunks. Where the same hunk waits already, that one is used, and its id is returned."""
        topic = self.document.topic
        if topic is None or not (self.edits.for_review or self.edits.conflicts):
            return None, set()
        snapshot = Snapshot.of(self.scope, topic, local_models())
        waiting = {hunk.key: hunk for hunk in proposing.waiting_hunks(self.scope, topic)}
        fresh = []
        for rewording in self.edits.for_review:
            blocks = [each.block for each in rewording.new]
            old = [each.fact for each in rewording.old]
            rewrite = Rewrite(
                old, [block.text for block in blocks], sections=[block.section for block in blocks]
            )
            hunk = proposing.hunk_of(snapshot, rewrite)
            self.hunks[rewording] = waiting.get(hunk.key, hunk)
            if hunk.key not in waiting:
                fresh.append(hunk)
        checking.flag(snapshot, fresh, among=[*fresh, *waiting.values()])
        return snapshot, {hunk.id for hunk in self.hunks.values() if hunk not in fresh}

    def _draft(self, topic: Topic | str, session: str) -> Draft:
        edits = self.edits
        kind = ChangeKind.SUMMARY
        if edits.corrections or self.respelled:
            kind = ChangeKind.EDIT
        elif edits.additions or isinstance(topic, str):
            kind = ChangeKind.ADD
        draft = Draft(self.scope, kind, session=session)
        source = NewSource(session=session, ref=self.document.note.path)
        for each in edits.additions:
            draft.add(
                NewFact(topic=topic, text=each.block.text, section=each.block.section, sources=[source])
            )
        for old, each in edits.corrections:
            draft.edit(old.fact, typed=True, text=each.block.text, section=each.block.section)
        for fact, text in self.respelled:
            draft.edit(fact, typed=True, text=text)
        summary = self._new_summary(draft, topic)
        if isinstance(topic, str):
            draft.new_topics.append(NewTopic(title=topic, summary=summary or ""))
        else:
            draft.topic_versions[topic.id] = topic.version
            if summary is not None:
                draft.edit_topic(topic, lenient=True, summary=summary)
        return draft

    def _new_summary(self, draft: Draft, topic: Topic | str) -> str | None:
        """A new description is the topic's summary. Models see that, so it is left out where a fact would be held."""
        for part in filter(is_description, self.new_fields):
            summary = summary_in(part.text)
            return "" if Policy(draft).on_write(topic, summary).cause_to_hold() else summary
        return None

    def _fill_slots(self, committed: Committed) -> None:
        self.results = dict(zip(self.edits.additions, committed.added, strict=True))
        for old, each in self.edits.corrections:
            result = self.results[each] = committed.edited[old.fact.id]
            if result.fact and result.fact.id == old.fact.id and each.block.section == old.fact.section:
                old.part.set_look(replace(old.part.look, present=False))
        for each, result in self.results.items():
            if each.part and result.fact:
                each.part.fact = result.fact.id
                is_respelled = collapse_spaces(result.fact.text) == collapse_spaces(each.block.text)
                if is_respelled and result.fact.text != each.block.text:
                    each.part.text = each.block.text
        for rewording in self.edits.for_review:
            for each in rewording.new:
                if each.part:
                    each.part.awaits = each.key

    def _withdraw_hunks(self, *, keeping: set[str]) -> None:
        """The file no longer says what these hunks do, so nobody should decide on them."""
        going = self.scope.rows(Hunk).filter(pk__in=self.match.withdrawn - keeping)
        going = going.filter(
            proposal__topic_id=self.document.note.topic_id, proposal__author=Proposal.Author.FOLDER
        )
        if going.exclude(decision=None).exists():
            raise Conflict("A proposal was decided just now.")
        proposal_ids = set(going.values_list("proposal_id", flat=True))
        going.delete()
        for proposal in self.scope.rows(Proposal).filter(pk__in=proposal_ids, status=Proposal.Status.OPEN):
            if not proposal.hunks.filter(decision=None).exists():
                was_applied = proposal.hunks.filter(decision=Hunk.Decision.ACCEPTED).exists()
                proposal.status = Proposal.Status.APPLIED if was_applied else Proposal.Status.REPLACED
                proposal.decided_at = timezone.now()
                proposal.save(update_fields=["status", "decided_at"])

    def _store_hunks(self, snapshot: Snapshot, reused: set[str]) -> None:
        if fresh := [hunk for hunk in self.hunks.values() if hunk.id not in reused]:
            self.proposal = proposing.store(snapshot, fresh, author=Proposal.Author.FOLDER)
            stored = {hunk.key: hunk for hunk in self.proposal.hunks.all()}
            self.hunks = {rewording: stored.get(hunk.key, hunk) for rewording, hunk in self.hunks.items()}
        questions = []
        for old, each in self.edits.conflicts:
            ours = self.results[each].fact
            if ours and ours.status in RECALLED and ours.id != old.fact.id:
                rewrite = Rewrite([old.fact, ours], [ours.text], Hunk.Kind.SUPERSEDE, [ours.section])
                questions.append(proposing.hunk_of(snapshot, rewrite))
        if questions:
            proposing.store(snapshot, questions, author=Proposal.Author.FOLDER)

    def _settle_looks(self) -> None:
        """Layout that changed with a rewrite changes for other folders only when that is accepted."""
        layout = self.document.layout
        proposal_id = next((hunk.proposal_id for hunk in self.hunks.values()), "")
        earlier = set(self.base.proposals if self.base else ())
        closed = earlier - {hunk.proposal_id for hunk in self.match.standing.values()}
        looks = {part.id: part.proposed for part in layout.parts if part.proposed and part.proposal in closed}
        for part_id, look in (looks | self.looks).items():
            part = layout.by_id[part_id]
            if proposal_id:
                part.proposal, part.proposed = proposal_id, look
            else:
                part.set_look(look)

    def preview(self) -> None:
        """For a dry run: make the document read as if it had been saved."""
        for part_id, look in self.looks.items():
            self.document.layout.by_id[part_id].set_look(look)
        self.document.note.deleted = self._deletes_the_file or (
            self.document.note.deleted and not self.has_file
        )

    def _save_note(self, note: Note) -> None:
        note.owner = self.scope.owner
        note.layout = self.document.layout.dump()
        note.revision += 1
        if note._state.adding:
            note.save(force_insert=True)
            return
        fields = {name: getattr(note, name) for name in ("topic_id", "layout", "deleted", "revision")}
        if not Note.objects.filter(pk=note.pk, revision=note.revision - 1).update(**fields):
            raise Conflict("The note changed while this file was merged.")
