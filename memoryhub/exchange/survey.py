"""Reading a source through once, before anything is written: whose it is, what it holds, what is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from memoryhub.core.errors import Invalid
from memoryhub.core.text import shorten
from memoryhub.exchange.formats import Input
from memoryhub.exchange.items import Item, Said, Skipped
from memoryhub.memory.write import NewFact, NewTopic
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import valid_key

SHOWN_TOPICS, SHOWN_FACTS = 30, 3


class NoOwner(Invalid):
    def __init__(self, message: str = "It names no owner. Say whose memory it is, with --owner KEY.") -> None:
        super().__init__(message)


@dataclass
class TopicPreview:
    title: str
    facts: int = 0
    first: list[str] = field(default_factory=list)


@dataclass
class OwnerPreview:
    key: str
    topics: int
    facts: int
    messages: int
    shown: list[TopicPreview] = field(default_factory=list)


@dataclass
class Preview:
    formats: list[str]
    owners: list[OwnerPreview]
    skipped: list[Skipped] = field(default_factory=list)
    # Of a restore: rows such as rules that hold for the whole installation.
    shared: int = 0


@dataclass
class Holdings:
    """What a source has for one owner."""

    facts: int = 0
    messages: int = 0
    titles: set[int] = field(default_factory=set)
    shown: dict[int, TopicPreview] = field(default_factory=dict)

    def count(self, item: Item) -> None:
        self.messages += isinstance(item, Said)
        if not isinstance(item, NewFact | NewTopic):
            return
        title = item.title if isinstance(item, NewTopic) else str(item.topic)
        self.titles.add(key := hash(fold_case(title)))
        if len(self.shown) < SHOWN_TOPICS:
            self.shown.setdefault(key, TopicPreview(title))
        if isinstance(item, NewFact):
            self.facts += 1
            if topic := self.shown.get(key):
                topic.facts += 1
                topic.first += [shorten(item.text, 200)] * (topic.facts <= SHOWN_FACTS)


class Survey:
    def __init__(self, inputs: list[Input], *, name: str, owner: str | None = None) -> None:
        self.inputs = inputs
        self.formats = list(dict.fromkeys(each.format for each in inputs if each.format))
        self.skipped: list[tuple[str | None, Skipped]] = []
        found: dict[str | None, Holdings] = {}
        for each in inputs:
            for named, item in each.read():
                if isinstance(item, Skipped):
                    self.skipped.append((named, item))
                else:
                    found.setdefault(named, Holdings()).count(item)
        if not found:
            causes = [f"{item.place}: {item.cause}" for _, item in self.skipped[:20]]
            raise Invalid("\n".join([f"{name} holds nothing that can be imported.", *causes]))
        # From the owner that the source names to the one that is written.
        self.targets = self._targets(found, name, None if owner is None else valid_key(owner))
        self.owners = self._holdings(found)
        if not self.owners:
            raise Invalid(f"{name} names no owner that can be used. {self.skipped[-1][1].cause}")
        self.skipped = [(self.targets.get(named), item) for named, item in self.skipped]

    def _targets(
        self, found: dict[str | None, Holdings], name: str, asked: str | None
    ) -> dict[str | None, str]:
        if asked and len(found) == 1:
            return dict.fromkeys(found, asked)
        if asked in found and asked:
            others = len(found.keys() - {asked, None})
            cause = (
                f"What it holds for other owners ({others:,}) was left out, since one owner was asked for."
            )
            self.skipped += [(None, Skipped(name, cause))] * bool(others)
            return {asked: asked, None: asked}
        if asked and None not in found:
            raise Invalid(
                f"{name} holds the memory of {len(found):,} owners, and {asked!r} is not one of them. "
                "Name one of them, or none to import them all."
            )
        targets: dict[str | None, str] = {}
        for named, holdings in found.items():
            try:
                if not (named or asked):
                    raise NoOwner
                targets[named] = valid_key(named or asked)
            except Invalid as error:
                if len(found) == 1:
                    raise type(error)(f"{name}: {error}") from None
                self.skipped.append((None, Skipped(f"{name} ({holdings.facts:,} of its facts)", str(error))))
        return targets

    def _holdings(self, found: dict[str | None, Holdings]) -> dict[str, Holdings]:
        owners: dict[str, Holdings] = {}
        for named, each in found.items():
            if named in self.targets and (held := owners.setdefault(self.targets[named], each)) is not each:
                held.facts, held.messages = held.facts + each.facts, held.messages + each.messages
                held.titles |= each.titles
                held.shown = each.shown | held.shown
        return dict(sorted(owners.items()))

    def preview(self) -> Preview:
        owners = [
            OwnerPreview(key, len(each.titles), each.facts, each.messages, list(each.shown.values()))
            for key, each in self.owners.items()
        ]
        return Preview(self.formats, owners, [item for _, item in self.skipped])

    def items(self) -> Iterator[tuple[str, Item]]:
        """Read it again, for the owners that it goes to."""
        for each in self.inputs:
            for named, item in each.read():
                if named in self.targets and not isinstance(item, Skipped):
                    yield self.targets[named], item
