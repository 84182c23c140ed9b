"""Taking a file's order, spacing, headings and front matter into its note's layout, in memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.models import Fact
from memoryhub.normalize import collapse_spaces
from memoryhub.notes.base import style_of
from memoryhub.notes.layout import PARENTS, Look, Part
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import Kind
from memoryhub.notes.matching import LocalBlock, Match
from memoryhub.notes.rendering import words_in


class Arrangement:
    def __init__(self, match: Match, tombstones: Tombstones) -> None:
        self.match = match
        self.document = match.document
        self.layout = match.document.layout
        self.tombstones = tombstones
        self.parts = [each.part for each in match.local if each.part]
        # By the id of a known part, its new look. These belong to a rewrite, if there is one, and wait with it.
        self.looks: dict[str, Look] = {}
        self.new_fields: list[Part] = []
        # These facts have the same words as before with other spaces, as when a paragraph is wrapped anew.
        self.respelled: list[tuple[Fact, str]] = []
        self._times_in_file = Counter(part.fact for part in self.parts)

    def take_file(self, proposed: Iterable[LocalBlock]) -> None:
        """`proposed` are the blocks that will wait in a proposal."""
        is_reordered = self.match.is_reordered
        part_of = {id(each.block): each.part for each in self.match.local}
        after = ""
        for each in self.match.local:
            if each.part is None:
                after = ""
                continue
            parent = part_of.get(id(each.block.parent))
            parent_id = parent.id if parent else ""
            if each.part.id in self.layout.by_id and each.part.parent != parent_id:
                is_reordered = True
            each.part.parent = parent_id
            self._take_look(each, each.part, after)
            # An unstored part has a new id in each sync, which must not change the look of the next part.
            if each.part.id not in self.layout.unstored:
                after = each.part.id
        for part in self.match.removed_layout:
            self.looks[part.id] = replace(part.look, present=False)
        self._replace_fields()
        self._hide_headings_above(proposed)
        # A folder that has not reordered anything must not undo another's reordering.
        if is_reordered:
            self.layout.weave(self.parts, self.layout.parts)
        else:
            self.layout.weave(self.layout.parts, self.parts)

    def settle(self, proposal_id: str, *, closed: set[str]) -> None:
        """Give the parts their new looks, now or with this proposal. So too those that waited for a `closed` one."""
        looks = {
            part.id: part.proposed for part in self.layout.parts if part.proposed and part.proposal in closed
        }
        for part_id, look in (looks | self.looks).items():
            part = self.layout.by_id[part_id]
            if proposal_id:
                part.proposal = proposal_id
                part.proposed = look
            else:
                part.set_look(look)

    def _take_look(self, each: LocalBlock, part: Part, after: str) -> None:
        block = each.block
        is_known = part.id in self.layout.by_id
        if is_known and each.entry:
            if each.entry.style == style_of(
                self.document.scope.owner.secret, block, after, is_alone=each.is_alone
            ):
                return
            self.looks[part.id] = Look(block.spacing, after, part.look.present, each.is_alone)
        else:
            part.set_look(Look(block.spacing, after, present=each.entry is None))
        if block.kind in PARENTS:
            part.kind = block.kind
            part.level = block.level
        if block.kind == Kind.FIELD and each.entry is None:
            self.new_fields.append(part)
            if not is_known and self._is_refused(part):
                part.text = ERASED
        fact = self.document.fact_in(part)
        if fact and collapse_spaces(fact.text) == collapse_spaces(block.text):
            part.spell(fact.text, block.text)
            if part.text and each.entry and not fact.verified and self._times_in_file[fact.id] == 1:
                self.respelled.append((fact, block.text))

    def _is_refused(self, field: Part) -> bool:
        """What a person has forgotten or erased is not stored again."""
        verdicts = map(self.tombstones.by_wording, words_in(field))
        return any(verdict and verdict.kind == "refused" for verdict in verdicts)

    def _replace_fields(self) -> None:
        """Front matter cannot have a field twice, so the one that came last stands."""
        new_names = {front_matter.name_of(part.text) for part in self.new_fields} - {""}
        in_file = {part.id for part in self.parts}
        for part in self.layout.parts:
            is_replaced = part.kind == Kind.FIELD and front_matter.name_of(part.text) in new_names
            if is_replaced and part.id not in in_file:
                part.hide()
                self.looks.pop(part.id, None)

    def _hide_headings_above(self, proposed: Iterable[LocalBlock]) -> None:
        """A new heading above a proposed text shows only while a fact stands below it."""
        new_parts = {part.id: part for part in self.parts if part.id not in self.layout.by_id}
        for each in proposed:
            above = new_parts.get(each.part.parent) if each.part else None
            while above is not None:
                above.hide()
                above = new_parts.get(above.parent)
