"""Which part of a note each block of a folder's file is, and which parts the folder has removed."""

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from memoryhub.consolidation import proposing
from memoryhub.consolidation.models import Hunk
from memoryhub.memory import digests
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.models import Fact, FactVersion, Status
from memoryhub.notes.base import Base, Entry
from memoryhub.notes.document import Document, is_withheld
from memoryhub.notes.layout import PARENTS, Part
from memoryhub.notes.markdown.blocks import Block, Kind


@dataclass(eq=False)
class LocalBlock:
    """A block of the folder's file."""

    block: Block
    key: str
    # These are its place in the base, if it was there, and the part that it is.
    entry: Entry | None = None
    part: Part | None = None
    # Whether it is a fact that the note does not have.
    is_new_fact: bool = False
    # Whether it is a lead-in that has lost its list.
    is_alone: bool = False
    # The position in the base of the last block before it that was there. Edits in one spot share this.
    spot: int = -1


@dataclass(eq=False)
class RemovedFact:
    """A fact that the base had, and that the file no longer has as it was."""

    fact: Fact
    part: Part
    spot: int
    # Whether the server's side has changed it too.
    changed_there: bool
    # Whether it was in a hunk that has to be made again. It must not turn into a correction.
    was_proposed: bool


class Match:
    def __init__(
        self, document: Document, base: Base | None, blocks: list[Block], tombstones: Tombstones
    ) -> None:
        self.document = document
        self.local = [
            LocalBlock(block, document.key(block.kind, block.section, block.text)) for block in blocks
        ]
        entries = base.entries if base else []
        self.hunks = document.scope.each(Hunk, {entry.hunk for entry in entries if entry.hunk})
        self.entries = [entry for entry in entries if entry.in_file or not self._is_decided(entry.hunk)]
        self._match_base()
        # These are the folder's hunks that still say what its file does, and the ids of the others that are undecided.
        self.standing: dict[str, Hunk] = {}
        self.withdrawn: set[str] = set()
        self._check_hunks(tombstones)
        self._match_parts(by_history=base is None and document.exists)
        self.removed_facts: list[RemovedFact] = []
        self.removed_layout: list[Part] = []
        self._find_removed()

    @property
    def new_facts(self) -> list[LocalBlock]:
        return [each for each in self.local if each.is_new_fact]

    @property
    def is_reordered(self) -> bool:
        """Whether the file has the parts that the note knows in another order than the base had."""
        position = {id(entry): index for index, entry in enumerate(self.entries)}
        known = [each for each in self.local if each.part and each.part.id in self.document.layout.by_id]
        if any(each.entry is None for each in known):
            return True
        return any(position[id(one.entry)] > position[id(other.entry)] for one, other in pairwise(known))

    def _is_decided(self, hunk_id: str) -> bool:
        return hunk_id in self.hunks and self.hunks[hunk_id].decision is not None

    def _match_base(self) -> None:
        """Blocks are matched in order first, since a rule or a heading can be there several times."""
        matcher = SequenceMatcher(
            None, [entry.key for entry in self.entries], [each.key for each in self.local], False
        )
        for start, local_start, size in matcher.get_matching_blocks():
            for offset in range(size):
                self.local[local_start + offset].entry = self.entries[start + offset]
        taken = {id(each.entry) for each in self.local}
        free: defaultdict[str, deque[Entry]] = defaultdict(deque)
        for entry in self.entries:
            if id(entry) not in taken:
                free[entry.key].append(entry)
        for each in self.local:
            if each.entry is None and each.block.kind == Kind.FACT and not free[each.key]:
                # A lead-in that has lost its list reads as a fact, but it is still the same line.
                as_lead_in = self.document.key(Kind.LEAD_IN, each.block.section, each.block.text)
                if free[as_lead_in]:
                    each.key, each.block.kind, each.is_alone = as_lead_in, Kind.LEAD_IN, True
            if each.entry is None and free[each.key]:
                each.entry = free[each.key].popleft()

    def _check_hunks(self, tombstones: Tombstones) -> None:
        undecided = {entry.hunk for entry in self.entries if entry.hunk and not self._is_decided(entry.hunk)}
        if undecided and self.document.topic:
            waiting = proposing.waiting_hunks(self.document.scope, self.document.topic)
            self.standing = {
                hunk.id: hunk for hunk in waiting if hunk.id in undecided and not _restates(hunk, tombstones)
            }
        matched = {id(each.entry) for each in self.local}
        for entry in self.entries:
            if (id(entry) in matched) != entry.in_file:
                self.standing.pop(entry.hunk, None)
        self.withdrawn = undecided - self.standing.keys()
        for each in self.local:
            if each.entry and each.entry.in_file and each.entry.hunk in self.withdrawn:
                each.entry = None
        self.entries = [
            entry for entry in self.entries if not (entry.in_file and entry.hunk in self.withdrawn)
        ]

    def _match_parts(self, *, by_history: bool) -> None:
        layout = self.document.layout
        for each in self.local:
            if each.entry:
                each.part = layout.by_id.get(each.entry.part)
                if each.part and _group(each.part.kind) != _group(each.block.kind):
                    each.part = None
        taken: set[str] = set()
        for each in self.local:
            if each.part and each.part.id in taken:
                each.part = None
            elif each.part:
                taken.add(each.part.id)
        free = self._parts_by_key(taken, by_history=by_history)
        for each in self.local:
            # The server no longer has a slot for a fact that was in the base, so that line just leaves.
            if each.part or (each.entry and each.block.kind == Kind.FACT):
                continue
            candidates = [part for part in free[each.key] if part.id not in taken]
            each.part = candidates[0] if candidates else Part(each.block.kind, text=each.block.text)
            taken.add(each.part.id)
            if each.block.kind == Kind.FACT and not candidates:
                each.is_new_fact = True
                each.part.text = ""
            elif each.entry and not candidates:
                each.part.look.present = False

    def _parts_by_key(self, taken: Collection[str], *, by_history: bool) -> defaultdict[str, list[Part]]:
        """The parts that a block may be although the base lacks it: both sides added it, or an answer was lost."""
        document = self.document
        found = defaultdict(list)
        earlier_keys = self._earlier_keys() if by_history else {}
        for part in sorted(document.layout.parts, key=lambda part: not part.look.present):
            fact = document.facts.get(part.fact)
            if part.id in taken:
                continue
            if part.kind != Kind.FACT:
                found[document.key(part.kind, document.layout.section_of(part), part.text)].append(part)
            elif fact and (document.fact_in(part) or _waits_in_the_inbox(fact)):
                found[document.key_of_fact(fact)].append(part)
            for key in earlier_keys.get(part.fact, ()):
                if document.layout.section_of(part) == earlier_keys[part.fact][key]:
                    found[key].append(part)
        return found

    def _earlier_keys(self) -> dict[str, dict[str, list[str]]]:
        """By the id of a fact, the keys and sections that it ever had.

        A folder that joins with an old copy of the file must not bring back what has been corrected or removed since.
        """
        document = self.document
        secret = document.scope.owner.secret
        wanted = {
            digests.digest(secret, each.block.text) for each in self.local if each.block.kind == Kind.FACT
        }
        versions = document.scope.rows(FactVersion).filter(
            digest__in=wanted, fact__topic_id=document.note.topic_id
        )
        found: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
        for version in versions:
            fact = document.facts.get(version.fact_id)
            if fact and not is_withheld(fact):
                found[fact.id][document.key(Kind.FACT, version.section, version.text)] = version.section
        return found

    def _find_removed(self) -> None:
        document = self.document
        matched = {id(each.entry) for each in self.local}
        in_file = {each.part.id for each in self.local if each.part}
        facts_in_file = {each.part.fact for each in self.local if each.part}
        spot_after: dict[int, int] = {}
        spot = -1
        for position, entry in enumerate(self.entries):
            part = document.layout.by_id.get(entry.part)
            if id(entry) in matched:
                spot = spot_after[id(entry)] = position
            elif part is None or part.id in in_file or entry.hunk in self.standing:
                continue
            elif part.kind != Kind.FACT or (part.fact and part.fact in facts_in_file):
                self.removed_layout.append(part)
            elif (fact := document.facts.get(part.fact)) and document.is_current(fact):
                facts_in_file.add(fact.id)
                changed_there = document.key_of_fact(fact) != entry.key
                was_proposed = entry.hunk in self.withdrawn
                self.removed_facts.append(RemovedFact(fact, part, spot, changed_there, was_proposed))
        spot = -1
        for each in self.local:
            spot = each.spot = spot_after.get(id(each.entry), spot)


def _group(kind: Kind) -> Kind:
    return Kind.HEADING if kind in PARENTS else kind


def _waits_in_the_inbox(fact: Fact) -> bool:
    return fact.status == Status.HELD and not fact.held_by


def _restates(hunk: Hunk, tombstones: Tombstones) -> bool:
    return any(tombstones.judge(hunk.texts)) or any(tombstones.judge_sections(hunk.sections))
