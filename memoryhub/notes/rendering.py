"""Writing a note out as Markdown, as one folder is to have it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import compress

from memoryhub import sensitive
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.sections import makes_a_claim
from memoryhub.normalize import collapse_spaces
from memoryhub.notes.base import Base, Entry, style_of
from memoryhub.notes.document import Document, is_description, is_withheld
from memoryhub.notes.layout import PARENTS, Look, Part
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import LABEL_LEVEL, Block, Kind, Spacing, heading_of, parse
from memoryhub.notes.markdown.lines import BULLET, split_lines
from memoryhub.notes.names import has_forgotten_words


@dataclass
class Overlay:
    """Where one folder's file differs from the note: by what waits for review, or could not be stored."""

    # By the id of a slot, the text that the folder keeps there.
    texts: dict[str, str] = field(default_factory=dict)
    # By the id of such a slot, the hunk that proposes its text.
    hunk_of_slot: dict[str, str] = field(default_factory=dict)
    # The ids of facts that the folder does without, each with the hunk that would remove it, if there is one.
    hidden: dict[str, str] = field(default_factory=dict)
    proposals: set[str] = field(default_factory=set)
    # The ids of the parts that the folder's file had.
    in_file: set[str] = field(default_factory=set)


@dataclass
class Rendered:
    # This is None if the folder is not to have the file.
    content: str | None
    base: Base | None
    # The ids of the parts that are in the content, and of those that were left out as forgotten.
    shown: set[str] = field(default_factory=set)
    withheld: set[str] = field(default_factory=set)


def render(document: Document, overlay: Overlay, sieve: Sieve) -> Rendered:
    return _Renderer(document, overlay, sieve).run()


def words_in(part: Part) -> list[str]:
    """What the sieve is asked about a part of the layout. A field's value can be a name with dashes or underscores."""
    if part.kind != Kind.FIELD:
        return [part.text]
    values = front_matter.fields(part.text.split("\n")).values()
    return [
        *values,
        *(value.replace("_", " ").replace("-", " ") for value in values if " " not in value),
    ] or [part.text]


class _Renderer:
    def __init__(self, document: Document, overlay: Overlay, sieve: Sieve) -> None:
        self.document = document
        self.layout = document.layout
        self.overlay = overlay
        self.sieve = sieve
        self.withheld: set[str] = set()
        # By the id of each part that is shown, its text.
        self.texts = self._fact_texts()

    def run(self) -> Rendered:
        document = self.document
        has_lines_of_its_own = bool(self.overlay.texts)
        is_gone = document.topic is None or (document.note.deleted and not self.texts)
        if is_gone and not has_lines_of_its_own:
            base = self._base([], {})
            return Rendered(None, base if base.entries else None)
        self._add_layout()
        content, starts = self._written(as_items=set())
        blocks = parse(content)
        # Someone may have typed a fact that reads as something else here. A list item can hold any text.
        if misread := self._misread(blocks, starts):
            content, starts = self._written(as_items=misread)
            blocks = parse(content)
        return Rendered(content, self._base(blocks, starts), set(self.texts), self.withheld)

    def _look(self, part: Part) -> Look:
        if part.proposed and part.proposal in self.overlay.proposals:
            return part.proposed
        return part.look

    def _fact_texts(self) -> dict[str, str]:
        """A fact is shown in its slots that are present, or else in its last one."""
        texts = dict(self.overlay.texts)
        slots = [part for part in reversed(self.layout.parts) if part.kind == Kind.FACT]
        seen = {part.fact for part in slots if part.id in texts}
        for part in sorted(slots, key=lambda part: not self._look(part).present):
            fact = self.document.fact_in(part)
            if fact is None or fact.id in self.overlay.hidden or part.id in texts:
                continue
            if self._look(part).present or fact.id not in seen:
                seen.add(fact.id)
                is_respelled = collapse_spaces(part.text) == collapse_spaces(fact.text)
                texts[part.id] = part.text if is_respelled else "\n".join(_plain_lines(fact.text))
        return texts

    def _add_layout(self) -> None:
        slots = [self.layout.by_id[part_id] for part_id in self.texts]
        needed = {parent.id for slot in slots for parent in self.layout.above(slot)}
        optional = [part for part in self.layout.parts if part.id not in needed and self._may_show(part)]
        self.withheld = self._stating_something_forgotten(optional) if self.sieve else set()
        if not slots and any(map(is_withheld, self.document.facts.values())):
            # With no fact left, the description can only be about what was forgotten.
            self.withheld |= {part.id for part in optional if is_description(part)}
        shown = needed | ({part.id for part in optional} - self.withheld)
        # A lead-in or a label with nothing below it would read as a fact.
        has_content = set(needed)
        for part in reversed(self.layout.parts):
            needs_content = part.kind == Kind.LEAD_IN or part.level == LABEL_LEVEL
            if needs_content and part.id not in has_content and not self._look(part).alone:
                shown.discard(part.id)
            if part.id in shown:
                has_content.add(part.parent)
        for part in self.layout.parts:
            if part.id in shown and (not part.parent or part.parent in self.texts):
                self.texts[part.id] = part.text

    def _stating_something_forgotten(self, parts: list[Part]) -> set[str]:
        """The ids of those of the parts. A mere label is withheld only if it has the very words."""
        found = set()
        claims = {}
        headings = {}
        # Without the models every line is in doubt. A folder then keeps those that it has already.
        kept_in_doubt = self.overlay.in_file if self.sieve.tombstones.models is None else set()
        for part in parts:
            if any(has_forgotten_words(words, self.sieve) for words in words_in(part)):
                found.add(part.id)
            elif part.id in kept_in_doubt:
                continue
            elif part.kind in PARENTS:
                headings[part.id] = [heading_of(part.text)]
            else:
                claims[part.id] = list(filter(makes_a_claim, words_in(part)))
        found.update(compress(claims, self.sieve.catches(list(claims.values()))))
        found.update(compress(headings, self.sieve.tombstones.judge_sections(list(headings.values()))))
        return found

    def _may_show(self, part: Part) -> bool:
        """Whether a part of the layout is shown although no fact needs it."""
        if part.kind == Kind.FACT or not self._look(part).present or part.text == ERASED:
            return False
        return part.id in self.overlay.in_file or not sensitive.has_secret(part.text)

    def _written(self, *, as_items: Collection[str]) -> tuple[str, dict[int, Part]]:
        """The content, and its parts by the number of the line where each starts."""
        line_end = self.document.line_end
        pieces: list[str] = []
        starts: dict[int, Part] = {}
        line = 1
        previous: Part | None = None
        skipped: list[Part] = []
        for part in self.layout.parts:
            if part.id not in self.texts:
                skipped.append(part)
                continue
            text = self.texts[part.id]
            spacing = self._fitted(self._look(part).spacing, text, as_item=part.id in as_items)
            gap = self._gap(part, spacing, previous, skipped)
            lacks_a_line_end = (
                previous and previous.kind != Kind.START and not pieces[-1].endswith(("\n", "\r"))
            )
            if lacks_a_line_end and (part.kind != Kind.END or gap):
                pieces[-1] += line_end
            body = replace(spacing, gap="").around(text)
            if part.kind == Kind.START:
                starts[0] = part
            else:
                starts[line + len(split_lines(gap))] = part
                line += len(split_lines(gap + body))
            pieces.append(gap + body)
            previous, skipped = part, []
        return "".join(pieces), starts

    def _fitted(self, spacing: Spacing, text: str, *, as_item: bool) -> Spacing:
        """The spacing, or one like it if the text has been edited since and has other lines."""
        lines = text.split("\n")
        if len(lines) == len(spacing.margins) and not as_item:
            return spacing
        first = spacing.margins[0]
        if as_item and not BULLET.match(first):
            first = "- "
        later = " " * len(split_lines(first)[-1]) if first else ""
        margins = [first, *(later if line else "" for line in lines[1:])]
        return Spacing(spacing.gap, margins, [self.document.line_end] * len(lines))

    def _gap(self, part: Part, spacing: Spacing, previous: Part | None, skipped: list[Part]) -> str:
        """The blank lines above a part. They are as they were typed if it still follows the same part."""
        blank = self.document.line_end
        look = self._look(part)
        if look.after == (previous.id if previous else ""):
            return spacing.gap
        if previous and previous.id in self.layout.unstored:
            return spacing.gap
        if part.kind == Kind.END:
            return spacing.gap
        if previous is None or previous.kind == Kind.START:
            return ""
        if any(each.kind == Kind.FIELD for each in (previous, *skipped, part)):
            return spacing.gap
        is_item = part.kind == Kind.FACT and bool(BULLET.match(spacing.margins[0]))
        above = self.layout.by_id.get(previous.parent)
        if is_item and above and above.kind == Kind.LEAD_IN and above.id != part.parent:
            # An empty comment ends a list, so that this item does not fall under the other's lead-in.
            return f"{blank}<!-- -->{blank}{blank}"
        if is_item and previous.kind in PARENTS:
            first_below = next((each for each in skipped if self._look(each).after == previous.id), part)
            return self._look(first_below).spacing.gap
        follows_an_item = previous.kind == Kind.FACT and BULLET.match(self._look(previous).spacing.margins[0])
        if is_item and follows_an_item:
            return self._look(previous).spacing.gap and spacing.gap
        return spacing.gap or blank

    def _misread(self, blocks: list[Block], starts: dict[int, Part]) -> set[str]:
        read_back = {part.id for block in blocks if (part := self._part_of(block, starts))}
        return {part.id for part in starts.values() if part.kind == Kind.FACT and part.id not in read_back}

    def _part_of(self, block: Block, starts: dict[int, Part]) -> Part | None:
        part = starts.get(block.line)
        if block.kind == Kind.END:
            return self.layout.parts[-1]
        if part is None:
            return None
        if (part.kind == Kind.FACT) != (block.kind == Kind.FACT) and not self._look(part).alone:
            return None
        return part if collapse_spaces(self.texts[part.id]) == collapse_spaces(block.text) else None

    def _base(self, blocks: list[Block], starts: dict[int, Part]) -> Base:
        """The base is made from the content as it parses, so that an untouched file always matches it."""
        document, overlay = self.document, self.overlay
        position = {part.id: index for index, part in enumerate(self.layout.parts)}
        placed: list[tuple[int, Entry]] = []
        index, after = -1, ""
        for block in blocks:
            part = self._part_of(block, starts)
            part_id = part.id if part else ""
            if part_id in self.layout.unstored:
                continue  # Each sync is to offer it again.
            index = position.get(part_id, index)
            is_alone = part is not None and part.kind in PARENTS and block.kind == Kind.FACT
            key = document.key(Kind.LEAD_IN if is_alone else block.kind, block.section, block.text)
            entry = Entry(
                part_id, key, style_of(document.scope.owner.secret, block, after, is_alone=is_alone)
            )
            entry.hunk = overlay.hunk_of_slot.get(part_id, "")
            # A line that the server has not got stays out of the base, so that each sync offers it again.
            is_only_on_disk = part is not None and part.kind == Kind.FACT and not (part.fact or entry.hunk)
            if not is_only_on_disk and not (part is None and self._overlaps_own_lines(block, starts)):
                placed.append((index, entry))
            after = part_id
        seen = set()
        for part in self.layout.parts:
            fact = document.fact_in(part)
            if fact and overlay.hidden.get(fact.id) and fact.id not in seen:
                seen.add(fact.id)
                entry = Entry(
                    part.id, document.key_of_fact(fact), hunk=overlay.hidden[fact.id], in_file=False
                )
                placed.append((position[part.id], entry))
        placed.sort(key=lambda pair: pair[0])
        return Base(document.note.id, [entry for _, entry in placed], sorted(overlay.proposals))

    def _overlaps_own_lines(self, block: Block, starts: dict[int, Part]) -> bool:
        lines = range(block.line, block.line + len(block.spacing.margins))
        return any(starts[line].id in self.overlay.texts for line in lines if line in starts)


def _plain_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]
