"""Reading a source through once, before anything is written: whose it is, what it holds, what is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from memoryhub.core.errors import Invalid
from memoryhub.exchange.formats import Input
from memoryhub.exchange.items import Item, Skipped, TranscriptMessage
from memoryhub.memory.write import NewFact, NewTopic
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import valid_key

SHOWN_CAUSES = 20


class NoOwner(Invalid):
    def __init__(self, message: str = "It names no owner. Say whose memory it is, with --owner KEY.") -> None:
        super().__init__(message)


@dataclass
class OwnerContents:
    """What a source has for one owner. Titles are kept as hashes, so that a large source takes little memory."""

    facts: int = 0
    messages: int = 0
    titles: set[int] = field(default_factory=set)

    def count(self, item: Item) -> None:
        match item:
            case TranscriptMessage():
                self.messages += 1
            case NewTopic():
                self.titles.add(hash(fold_case(item.title)))
            case NewFact():
                self.facts += 1
                self.titles.add(hash(fold_case(str(item.topic))))

    def add(self, other: "OwnerContents") -> None:
        self.facts += other.facts
        self.messages += other.messages
        self.titles |= other.titles


class Scan:
    """The result of that first reading. Making one raises whatever makes the whole source unusable."""

    def __init__(self, inputs: list[Input], *, name: str, owner: str | None = None) -> None:
        self.inputs = inputs
        self.name = name
        self.formats = list(dict.fromkeys(each.format for each in inputs if each.format))
        self.skipped: list[tuple[str | None, Skipped]] = []
        found = self._count()
        asked = None if owner is None else valid_key(owner)
        # This maps each owner that the source names to the one that is written.
        self.targets = self._targets(found, asked)
        self.owners = self._by_target(found)
        if not self.owners:
            _, last = self.skipped[-1]
            raise Invalid(f"{name} names no owner that can be used. {last.cause}")
        self.skipped = [(self.targets.get(named), item) for named, item in self.skipped]

    def _count(self) -> dict[str | None, OwnerContents]:
        found: dict[str | None, OwnerContents] = {}
        for each in self.inputs:
            for named, item in each.items():
                if isinstance(item, Skipped):
                    self.skipped.append((named, item))
                else:
                    found.setdefault(named, OwnerContents()).count(item)
        if not found:
            causes = [f"{item.place}: {item.cause}" for _, item in self.skipped[:SHOWN_CAUSES]]
            raise Invalid("\n".join([f"{self.name} holds nothing that can be imported.", *causes]))
        return found

    def _targets(self, found: dict[str | None, OwnerContents], asked: str | None) -> dict[str | None, str]:
        if asked and len(found) == 1:
            return dict.fromkeys(found, asked)
        if asked and asked in found:
            if others := len(found.keys() - {asked, None}):
                cause = f"What it holds for other owners ({others:,}) was left out, since one owner was asked for."
                self.skipped.append((None, Skipped(self.name, cause)))
            return {asked: asked, None: asked}
        if asked and None not in found:
            raise Invalid(
                f"{self.name} holds the memory of {len(found):,} owners, and {asked!r} is not one of them. "
                "Name one of them, or none to import them all."
            )
        targets: dict[str | None, str] = {}
        for named, contents in found.items():
            try:
                if not (named or asked):
                    raise NoOwner
                targets[named] = valid_key(named or asked)
            except Invalid as error:
                if len(found) == 1:
                    raise type(error)(f"{self.name}: {error}") from None
                place = f"{self.name} ({contents.facts:,} of its facts)"
                self.skipped.append((None, Skipped(place, str(error))))
        return targets

    def _by_target(self, found: dict[str | None, OwnerContents]) -> dict[str, OwnerContents]:
        owners: dict[str, OwnerContents] = {}
        for named, contents in found.items():
            if named in self.targets:
                owners.setdefault(self.targets[named], OwnerContents()).add(contents)
        return dict(sorted(owners.items()))

    def items(self) -> Iterator[tuple[str, Item]]:
        """Read the source again, and give each item with the key of the owner that it goes to."""
        for each in self.inputs:
            for named, item in each.items():
                if named in self.targets and not isinstance(item, Skipped):
                    yield self.targets[named], item
