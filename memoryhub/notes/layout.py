"""A note's layout: a tree of parts, in which a fact's part is only a slot that points to the fact.

A part is never deleted. It is shown or not, so that an undo, a restore or a rejection puts each line back in its place.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from memoryhub.core import ids
from memoryhub.core.digests import keyed
from memoryhub.normalize import collapse_spaces
from memoryhub.notes.markdown.blocks import Kind, Spacing, heading_of

PARENTS = (Kind.HEADING, Kind.LEAD_IN)


@dataclass
class Look:
    """How a part stands in the file."""

    spacing: Spacing = field(default_factory=Spacing)
    # The id of the part that stood before it. Its blank lines are exact only after that one.
    after: str = ""
    # A heading that is not present is still shown while a fact below it is.
    present: bool = True
    # A lead-in or a label is shown only with something below it, unless a folder left it standing alone.
    alone: bool = False


@dataclass
class Part:
    kind: Kind
    id: str = field(default_factory=ids.new_id)
    # The id of the heading or lead-in that it stands under.
    parent: str = ""
    # A slot has text only where the file spells its fact with other spaces than the fact has.
    text: str = ""
    level: int = 0
    look: Look = field(default_factory=Look)
    # The id of a slot's fact.
    fact: str = ""
    # The key of the text that a proposal would put in this slot.
    awaits: str = ""
    # The look that it takes once this proposal is applied.
    proposal: str = ""
    proposed: Look | None = None

    def set_look(self, look: Look) -> None:
        self.look = look
        self.proposal = ""
        self.proposed = None

    def hide(self) -> None:
        self.set_look(replace(self.look, present=False))

    def spell(self, stored: str, typed: str) -> None:
        """Keep a slot's own spelling of its fact, if the file has the same words with other spaces."""
        is_respelled = typed != stored and collapse_spaces(typed) == collapse_spaces(stored)
        self.text = typed if is_respelled else ""


_PARTS = TypeAdapter(list[Part])


def key_of(secret: str, kind: Kind, section: Sequence[str], text: str) -> str:
    """A digest that is equal for the same words in the same section."""
    if kind in (Kind.START, Kind.END):
        return kind.value
    if kind == Kind.FACT:
        text = collapse_spaces(text)
    group = Kind.HEADING if kind in PARENTS else kind
    return keyed(secret, "\n".join([group, str(len(section)), *section, text]))[:20]


class Layout:
    """The parts in the order of the file, each after its parent."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.by_id = {part.id: part for part in parts}
        # The ids of the parts that the rules on memory keep out. They stay in the one folder that has them.
        self.unstored: set[str] = set()

    @classmethod
    def load(cls, stored: object) -> "Layout":
        return cls(_PARTS.validate_python(stored))

    def dump(self) -> object:
        """A slot for a line that could not be stored is of no use later, and is left out."""
        kept = [part for part in self.parts if part.kind != Kind.FACT or part.fact or part.awaits]
        return _PARTS.dump_python([part for part in kept if part.id not in self.unstored], mode="json")

    def above(self, part: Part) -> list[Part]:
        """The headings and lead-ins that the part stands under, outermost first."""
        found = []
        while part.parent:
            part = self.by_id[part.parent]
            found.append(part)
        return found[::-1]

    def section_of(self, part: Part) -> list[str]:
        return [heading_of(parent.text) for parent in self.above(part)]

    def weave(self, first: Sequence[Part], second: Sequence[Part]) -> None:
        """Take the parts of both lists, in the order of the first.

        A part that only the second has goes after the sibling that stands before it there.
        """
        self.by_id = {part.id: part for part in (*second, *first)}
        in_first = {part.id for part in first}
        # By the id of a parent and of a sibling, these are the parts to put after that sibling.
        extras: defaultdict[tuple[str, str], list[Part]] = defaultdict(list)
        last_shared: dict[str, str] = {}
        for part in second:
            if part.id in in_first:
                last_shared[part.parent] = part.id
            else:
                extras[part.parent, last_shared.get(part.parent, "")].append(part)
        children = defaultdict(
            list, {parent: list(parts) for (parent, after), parts in extras.items() if not after}
        )
        for part in first:
            children[part.parent] += [part, *extras.get((part.parent, part.id), ())]
        self.parts = list(_flattened(children, ""))

    def insert(self, part: Part, after: Part | None) -> None:
        """Put a part after a sibling, or with None last under its parent. Call `tidy` when all are in."""
        position = len(self.parts)
        if after is not None:
            position = next(index for index in range(position, 0, -1) if self.parts[index - 1] is after)
        self.parts.insert(position, part)
        self.by_id[part.id] = part

    def tidy(self) -> None:
        self.weave(self.parts, [])


def _flattened(children: dict[str, list[Part]], parent: str) -> Iterator[Part]:
    for part in sorted(children.get(parent, ()), key=_rank):
        yield part
        yield from _flattened(children, part.id)


def _rank(part: Part) -> tuple[int, int]:
    """A heading takes in all that follows it, so among siblings it comes after facts and after lesser headings."""
    if part.kind == Kind.START:
        return 0, 0
    if part.kind == Kind.HEADING:
        return 2, -part.level
    if part.kind == Kind.END:
        return 3, 0
    return 1, 0
