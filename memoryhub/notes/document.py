"""A note as the server has it now: its stored layout, brought up to date with its topic."""

from collections.abc import Iterable

from django.utils import timezone

from memoryhub.consolidation.models import Proposal
from memoryhub.core import limits
from memoryhub.core.digests import keyed
from memoryhub.core.errors import TooLarge
from memoryhub.core.text import shorten
from memoryhub.memory.models import RECALLED, Fact, Status, Topic
from memoryhub.notes.layout import PARENTS, Layout, Look, Part, key_of
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import LABEL_LEVEL, Kind, Spacing, heading_of
from memoryhub.notes.markdown.lines import BULLET
from memoryhub.notes.models import Note
from memoryhub.owners.scope import Scope

DESCRIPTION = "description"
# A part that the server adds has followed no other, so its blank lines are worked out when it is written.
NOWHERE = "-"


def summary_in(field: str) -> str:
    """The summary that a `description` field of the front matter gives."""
    return shorten(front_matter.fields(field.split("\n")).get(DESCRIPTION, ""), limits.SUMMARY)


def is_description(part: Part) -> bool:
    return part.kind == Kind.FIELD and front_matter.name_of(part.text) == DESCRIPTION


def is_withheld(fact: Fact) -> bool:
    """Whether the fact's words must not stand in any file."""
    is_a_restatement = fact.status == Status.HELD and bool(fact.held_by)
    return is_a_restatement or fact.status in (Status.FORGOTTEN, Status.ERASED)


class Document:
    def __init__(self, scope: Scope, note: Note, layout: Layout | None = None) -> None:
        """Give a `layout` that was just saved, to keep the slots that saving leaves out."""
        self.scope = scope
        self.note = note
        self.layout = layout or Layout.load(note.layout)
        self.now = timezone.now()
        # The topic is read first, so that its facts are no older than its version.
        self.topic = scope.rows(Topic).filter(pk=note.topic_id, gone="").first() if note.topic_id else None
        self.facts: dict[str, Fact] = {}
        if self.topic:
            self._load_facts(self.topic)
        self._settle_proposals()
        self._place_facts()
        self._follow_summary()
        if not any(part.kind == Kind.END for part in self.layout.parts):
            self.layout.insert(Part(Kind.END, id=Kind.END, look=Look(Spacing(ends=[""]))), None)
        self.layout.tidy()

    @property
    def exists(self) -> bool:
        return self.topic is not None and (not self.note.deleted or self.topic.size > 0)

    def key(self, kind: Kind, section: list[str], text: str) -> str:
        return key_of(self.scope.owner.secret, kind, section, text)

    def key_of_fact(self, fact: Fact) -> str:
        return self.key(Kind.FACT, fact.section, fact.text)

    def is_current(self, fact: Fact) -> bool:
        """Whether an agent would get the fact from this topic now."""
        has_begun = fact.valid_from is None or fact.valid_from <= self.now
        has_ended = fact.valid_to is not None and fact.valid_to <= self.now
        return fact.status in RECALLED and fact.topic_id == self.note.topic_id and has_begun and not has_ended

    def fact_in(self, part: Part) -> Fact | None:
        """The slot's fact, if it is current and still stands in the slot's section."""
        fact = self.facts.get(part.fact)
        if fact and self.is_current(fact) and fact.section == self.layout.section_of(part):
            return fact
        return None

    def _load_facts(self, topic: Topic) -> None:
        if topic.size > limits.NOTE_FACTS:
            raise TooLarge(
                f"The topic has {topic.size:,} facts; the limit for a note is {limits.NOTE_FACTS:,}."
            )
        rows = Fact.objects.filter(topic=topic).order_by("id")
        self.facts = {fact.id: fact for fact in self.scope.checked(rows)}
        # A line can repeat a fact that is held in another topic.
        elsewhere = {part.fact for part in self.layout.parts if part.fact} - self.facts.keys()
        self.facts |= self.scope.each(Fact, elsewhere)

    def _settle_proposals(self) -> None:
        waiting = [part for part in self.layout.parts if part.proposed]
        proposals = self.scope.each(Proposal, {part.proposal for part in waiting})
        for part in waiting:
            status = (
                proposals[part.proposal].status if part.proposal in proposals else Proposal.Status.REJECTED
            )
            if part.proposed and status == Proposal.Status.APPLIED:
                part.set_look(part.proposed)
            elif status == Proposal.Status.REJECTED:
                part.set_look(part.look)

    def _place_facts(self) -> None:
        """Give a slot to each fact that came from somewhere else: a reviewer, a proposal or another interface."""
        slots = [part for part in self.layout.parts if part.kind == Kind.FACT]
        placed = {part.fact for part in slots if self.fact_in(part)}
        awaiting = {part.awaits: part for part in slots if part.awaits and not self.fact_in(part)}
        predecessors = self._predecessors(slots)
        last_under = {part.parent: part for part in slots}
        headings: dict[str, str] = {}
        for fact in self.facts.values():
            if fact.id in placed or not self.is_current(fact):
                continue
            if slot := awaiting.get(self.key_of_fact(fact)):
                slot.fact = fact.id
                continue
            if fact.section_digest not in headings:
                headings[fact.section_digest] = self._heading_for(fact.section)
            parent = headings[fact.section_digest]
            slot = Part(Kind.FACT, id=self._derived_id(fact.id, *fact.section), parent=parent, fact=fact.id)
            before = predecessors.get(fact.id)
            if before and before.parent == parent:
                slot.look = Look(before.look.spacing, before.look.after)
            else:
                before = None
                slot.look = Look(self._spacing_like(last_under.get(parent)), after=NOWHERE)
            if slot.id not in self.layout.by_id:
                self.layout.insert(slot, before)
                last_under[parent] = slot

    def _predecessors(self, slots: list[Part]) -> dict[str, Part]:
        """By the id of a fact, the first slot of the facts that it took the place of."""
        slot_of = {part.fact: part for part in reversed(slots)}
        found: dict[str, Part] = {}
        for fact in self.facts.values():
            for old_id in fact.replaces:
                if old_id in slot_of:
                    found.setdefault(fact.id, slot_of[old_id])
            if slot := slot_of.get(fact.id) or found.get(fact.id):
                for heir_id in fact.merged_into:
                    found.setdefault(heir_id, slot)
        return found

    def _spacing_like(self, sibling: Part | None) -> Spacing:
        """A new fact is a paragraph among paragraphs, and otherwise an item of a list."""
        end = [self.line_end]
        if sibling is None:
            return Spacing("", ["- "], end)
        margin = sibling.look.spacing.margins[0]
        if bullet := BULLET.match(margin):
            if bullet["count"]:
                margin = margin.replace(bullet["count"], str(int(bullet["count"]) + 1))
            return Spacing("", [margin.splitlines()[0].rstrip() + " "], end)
        return Spacing(self.line_end, [""], end)

    @property
    def line_end(self) -> str:
        uses_crlf = any(part.look.spacing.ends[0].endswith("\r\n") for part in self.layout.parts[:3])
        return "\r\n" if uses_crlf else "\n"

    def _heading_for(self, section: list[str]) -> str:
        """The id of the part that a fact of this section stands under. Missing headings are added."""
        parent: Part | None = None
        for depth, words in enumerate(section, 1):
            parent_id = parent.id if parent else ""
            siblings = [
                part for part in self.layout.parts if part.kind in PARENTS and part.parent == parent_id
            ]
            alike = [part for part in siblings if heading_of(part.text) == words]
            alike.sort(key=lambda part: not part.look.present)
            if alike:
                parent = alike[0]
            else:
                parent = self._new_heading(self._derived_id(*section[:depth]), words, parent, siblings)
        return parent.id if parent else ""

    def _new_heading(self, part_id: str, words: str, parent: Part | None, siblings: Iterable[Part]) -> Part:
        levels = [part.level for part in siblings if part.kind == Kind.HEADING and part.level < LABEL_LEVEL]
        level = min(levels, default=parent.level + 1 if parent else 2)
        margin = "#" * level + " "
        if level >= LABEL_LEVEL or (parent and parent.kind == Kind.LEAD_IN):
            level, margin, words = LABEL_LEVEL, "", f"**{words}**"
        if part_id in self.layout.by_id:
            part_id = self._derived_id(part_id, str(len(self.layout.parts)))
        look = Look(Spacing(self.line_end, [margin], [self.line_end]), after=NOWHERE, present=False)
        heading = Part(Kind.HEADING, part_id, parent.id if parent else "", words, level, look)
        self.layout.insert(heading, None)
        return heading

    def _follow_summary(self) -> None:
        """A summary that someone has set becomes the `description`, if the file has that field."""
        old = next((part for part in self.layout.parts if is_description(part) and part.look.present), None)
        if old and self.topic and self.topic.summary not in ("", summary_in(old.text)):
            spacing = Spacing(ends=[self.line_end])
            new = Part(Kind.FIELD, self._derived_id(old.id, self.topic.summary), old.parent)
            new.text = front_matter.written(DESCRIPTION, self.topic.summary)
            self.layout.by_id.get(new.id, new).set_look(Look(spacing, old.look.after))
            old.hide()
            if new.id not in self.layout.by_id:
                self.layout.insert(new, old)

    def _derived_id(self, *of: str) -> str:
        """Reading a note saves nothing, so a part that is added then must get the same id each time."""
        return keyed(self.scope.owner.secret, "\n".join(of))[:18]
