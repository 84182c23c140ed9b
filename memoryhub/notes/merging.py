"""Taking one file's edits into its note: facts through the write path, rewrites as a proposal, the rest as layout."""

from collections.abc import Iterator
from functools import cached_property

from memoryhub.consolidation.models import Hunk
from memoryhub.consolidation.snapshot import Snapshot
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import topics
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import RECALLED, ChangeKind, Fact, Topic
from memoryhub.memory.write import Committed, Draft, NewFact, NewSource, NewTopic, Result, commit
from memoryhub.memory.write.policy import Policy
from memoryhub.notes import names, screening
from memoryhub.notes.arranging import Arrangement
from memoryhub.notes.asking import Questions
from memoryhub.notes.base import Base
from memoryhub.notes.document import Document, is_description, summary_in
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import Block, Kind
from memoryhub.notes.matching import LocalBlock, Match
from memoryhub.notes.models import Note
from memoryhub.notes.sorting import Rewording, sort_edits


class Merge:
    """Making one works out what the file changes, and alters only the document in memory. `save` writes it."""

    def __init__(
        self, document: Document, base: Base | None, blocks: list[Block] | None, sieve: Sieve, session: str
    ) -> None:
        """`blocks` is None for a file that the folder does not have."""
        self.document = document
        self.scope = document.scope
        self.base = base
        self.sieve = sieve
        self.session = session
        self.policy = Policy(Draft(self.scope, ChangeKind.ADD, session=session))
        self.has_file = blocks is not None
        self.is_new_file = self.has_file and base is None and not document.exists
        was_there = base is not None and any(entry.in_file for entry in base.entries)
        self.deletes_the_file = was_there and not self.has_file
        self._layout_before = document.layout.dump()
        if self.is_new_file:
            self._hide_old_layout()
        self.match = Match(document, base, blocks or [], sieve.tombstones)
        self.edits = sort_edits(self.match, sieve.tombstones, local_models(), self.policy)
        self.arrangement = Arrangement(self.match, sieve.tombstones)
        if self.has_file:
            document.layout.unstored = screening.stopped_parts(self.policy, self.topic, self.match)
            self.arrangement.take_file(self._proposed_blocks())
        # These are filled in by `save`. A result is what the write path made of a block.
        self.results: dict[LocalBlock, Result] = {}
        self.questions: Questions | None = None

    @property
    def hunks(self) -> dict[Rewording, Hunk]:
        return self.questions.hunks if self.questions else {}

    @property
    def is_empty(self) -> bool:
        """Whether the file has nothing that the note lacks, so that nothing need be written."""
        edits, arrangement = self.edits, self.arrangement
        if self.is_new_file:
            return False
        if self.document.topic is None:
            # Only new words bring back a file whose topic is gone.
            return not (edits.additions or arrangement.new_fields)
        if edits.additions or edits.corrections or edits.for_review or self.match.withdrawn:
            return False
        if self.deletes_the_file or arrangement.looks:
            return False
        return self.document.layout.dump() == self._layout_before

    def save(self) -> None:
        """Write it all in one transaction."""
        topic = self.topic
        edits = self.edits
        if self.document.topic and (edits.for_review or edits.conflicts or self.match.withdrawn):
            snapshot = Snapshot.of(self.scope, self.document.topic, local_models())
            self.questions = Questions(snapshot, edits.for_review)
        with one_transaction():
            committed = commit(self._draft(topic))
            with writing():
                self._fill_slots(committed)
                if self.questions:
                    self.questions.withdraw(self.match.withdrawn)
                    self.questions.store()
                    self.questions.store_conflicts(self._conflicting_facts())
                self.settle()
                self._save_note(topics.titled(self.scope, topic) if isinstance(topic, str) else topic)

    def settle(self) -> None:
        """Finish the note in memory. A dry run calls only this, so that the document reads as if it were saved."""
        proposal_id = next((hunk.proposal_id for hunk in self.hunks.values()), "")
        earlier = set(self.base.proposals if self.base else ())
        self.arrangement.settle(
            proposal_id, closed=earlier - {hunk.proposal_id for hunk in self.match.standing.values()}
        )
        if self.has_file or self.deletes_the_file:
            self.document.note.deleted = self.deletes_the_file

    def _hide_old_layout(self) -> None:
        """A new file that takes the name of a deleted one does not get that one's headings."""
        for part in self.document.layout.parts:
            if part.kind not in (Kind.FACT, Kind.END):
                part.hide()

    def _proposed_blocks(self) -> list[LocalBlock]:
        return [each for rewording in self.edits.for_review for each in rewording.new]

    @cached_property
    def topic(self) -> Topic | str:
        """The note's topic, or for a new note the title that its topic is to have."""
        if self.document.topic:
            return self.document.topic
        fields = [each.block for each in self.match.local if each.block.kind == Kind.FIELD and not each.entry]
        lines = [line for block in fields for line in block.text.split("\n")]
        name = front_matter.fields(lines).get("name", "")
        if name and self.policy.on_write(name, name).denied_by:
            name = ""
        return names.topic_for(self.scope, self.document.note, name, self.sieve)

    def _draft(self, topic: Topic | str) -> Draft:
        edits = self.edits
        kind = ChangeKind.SUMMARY
        if edits.corrections or self.arrangement.respelled:
            kind = ChangeKind.EDIT
        elif edits.additions or isinstance(topic, str):
            kind = ChangeKind.ADD
        foreign = names.foreign_topics(self.scope, self.document.note.project)
        draft = Draft(self.scope, kind, session=self.session, exact_sections=True, unrelated_topics=foreign)
        source = NewSource(session=self.session, ref=self.document.note.path)
        for block in (each.block for each in edits.additions):
            draft.add(NewFact(topic=topic, text=block.text, section=block.section, sources=[source]))
        for old, each in edits.corrections:
            draft.edit(old.fact, typed=True, text=each.block.text, section=each.block.section)
        for fact, text in self.arrangement.respelled:
            draft.edit(fact, typed=True, text=text)
        summary = self._new_summary()
        if isinstance(topic, str):
            draft.new_topics.append(NewTopic(title=topic, summary=summary or ""))
        else:
            draft.topic_versions[topic.id] = topic.version
            if summary is not None:
                draft.edit_topic(topic, lenient=True, summary=summary)
        return draft

    def _new_summary(self) -> str | None:
        """A new description is the topic's summary. Models see that, so it is left out where a fact would be held."""
        description = next(filter(is_description, self.arrangement.new_fields), None)
        if description is None:
            return None
        if description.id in self.document.layout.unstored:
            return ""
        return summary_in(description.text)

    def _fill_slots(self, committed: Committed) -> None:
        self.results = dict(zip(self.edits.additions, committed.added, strict=True))
        for old, each in self.edits.corrections:
            result = self.results[each] = committed.edited[old.fact.id]
            # The corrected fact gets the block's slot, and must not show in its old one too.
            if result.fact and result.fact.id == old.fact.id and each.block.section == old.fact.section:
                old.part.hide()
        for each, result in self.results.items():
            if each.part and result.fact:
                each.part.fact = result.fact.id
                each.part.spell(result.fact.text, each.block.text)
        for each in self._proposed_blocks():
            if each.part:
                each.part.awaits = each.key

    def _conflicting_facts(self) -> Iterator[tuple[Fact, Fact]]:
        for old, each in self.edits.conflicts:
            ours = self.results[each].fact
            if ours and ours.status in RECALLED and ours.id != old.fact.id:
                yield old.fact, ours

    def _save_note(self, topic: Topic) -> None:
        note = self.document.note
        note.owner = self.scope.owner
        note.topic = topic
        note.layout = self.document.layout.dump()
        note.revision += 1
        if note._state.adding:
            note.save(force_insert=True)
            return
        fields = {name: getattr(note, name) for name in ("topic_id", "layout", "deleted", "revision")}
        if not Note.objects.filter(pk=note.pk, revision=note.revision - 1).update(**fields):
            raise Conflict("The note changed while this file was merged.")
