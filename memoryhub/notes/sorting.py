"""Sorting a file's edits into what an agent may do alone, and what waits for a person."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from memoryhub.core import limits
from memoryhub.meaning.alignment import align
from memoryhub.meaning.models import Models
from memoryhub.memory.forgetting.tombstones import Restatement, Tombstones
from memoryhub.memory.write.policy import Policy
from memoryhub.normalize import collapse_spaces
from memoryhub.notes.document import Document
from memoryhub.notes.likeness import is_alike, likeness, words_of
from memoryhub.notes.matching import LocalBlock, Match, RemovedFact


@dataclass(eq=False)
class Rewording:
    """Facts that left a file, and the blocks that took their place. Either list can be empty."""

    old: list[RemovedFact]
    new: list[LocalBlock]
    # Whether other facts left the same spot, which makes it part of a larger rewrite.
    has_company: bool = False


@dataclass
class Edits:
    additions: list[LocalBlock] = field(default_factory=list)
    corrections: list[tuple[RemovedFact, LocalBlock]] = field(default_factory=list)
    for_review: list[Rewording] = field(default_factory=list)
    # Both sides changed these. Each block is among the additions too.
    conflicts: list[tuple[RemovedFact, LocalBlock]] = field(default_factory=list)
    # The folder removed these, but the server's side has changed them, so they stay.
    kept: list[RemovedFact] = field(default_factory=list)
    too_long: list[LocalBlock] = field(default_factory=list)
    # What the tombstones say of each new block that they stop.
    stopped: dict[LocalBlock, Restatement] = field(default_factory=dict)


def sort_edits(match: Match, tombstones: Tombstones, models: Models | None, policy: Policy) -> Edits:
    edits = Edits()
    edits.too_long = [each for each in match.new_facts if len(each.block.text) > limits.FACT]
    new = [each for each in match.new_facts if each not in edits.too_long]
    by_text = tombstones.judge([each.block.text for each in new])
    by_section = tombstones.judge_sections([each.block.section for each in new])
    for each, own, inherited in zip(new, by_text, by_section, strict=True):
        if verdict := own or inherited:
            edits.stopped[each] = verdict

    changed = []
    for rewording in _rewordings(match.removed_facts, new, models):
        if not rewording.old:
            edits.additions += rewording.new
        elif any(old.changed_there for old in rewording.old):
            _sort_conflict(edits, rewording)
        elif _is_agents_own(rewording) and _only_adds_lines(rewording):
            edits.corrections.append((rewording.old[0], rewording.new[0]))
        else:
            changed.append(rewording)
    fresh = [each for each in changed if each.new and not any(old.was_proposed for old in each.old)]
    if len(fresh) == 1 and _is_a_correction(fresh[0]):
        changed.remove(fresh[0])
        edits.corrections.append((fresh[0].old[0], fresh[0].new[0]))
    for rewording in changed:
        # A proposal must not carry text past the checks that hold or refuse a new fact.
        suspects = [
            each
            for each in rewording.new
            if each in edits.stopped or _is_stopped_by_policy(policy, match.document, each)
        ]
        edits.additions += suspects
        edits.for_review.append(
            Rewording(rewording.old, [each for each in rewording.new if each not in suspects])
        )
    edits.additions.sort(key=lambda each: each.block.line)
    return edits


def _rewordings(
    removed: list[RemovedFact], new: list[LocalBlock], models: Models | None
) -> Iterator[Rewording]:
    """A text that moved to another section is paired first. The others are paired only within one spot."""
    by_text = {collapse_spaces(old.fact.text): old for old in removed}
    spots: defaultdict[int, Rewording] = defaultdict(lambda: Rewording([], []))
    moved = set()
    for each in new:
        if old := by_text.pop(collapse_spaces(each.block.text), None):
            moved.add(old)
            yield Rewording([old], [each])
        else:
            spots[each.spot].new.append(each)
    for old in removed:
        if old not in moved:
            spots[old.spot].old.append(old)
    for spot in spots.values():
        yield from _split(spot, models)


def _split(spot: Rewording, models: Models | None) -> Iterator[Rewording]:
    if len(spot.old) == 1 and spot.new:
        (old,) = spot.old
        closest = max(spot.new, key=lambda each: likeness(old.fact.text, each.block.text))
        if old.changed_there or is_alike(old.fact.text, closest.block.text) or _extends(old, closest):
            yield Rewording([old], [closest])
            yield Rewording([], [each for each in spot.new if each is not closest])
            return
    groups = align(models, [old.fact.text for old in spot.old], [each.block.text for each in spot.new])
    paired = {position for _, news in groups for position in news}
    for olds, news in groups:
        yield Rewording([spot.old[at] for at in olds], [spot.new[at] for at in news], len(spot.old) > 1)
    # `align` leaves out a text that both lists have, which can happen when a file has it in two sections.
    yield Rewording([], [each for at, each in enumerate(spot.new) if at not in paired])
    paired = {position for olds, _ in groups for position in olds}
    yield from (Rewording([old], []) for at, old in enumerate(spot.old) if at not in paired)


def _sort_conflict(edits: Edits, rewording: Rewording) -> None:
    edits.additions += rewording.new
    for old in rewording.old:
        if not old.changed_there:
            edits.for_review.append(Rewording([old], []))
        elif rewording.new:
            closest = max(rewording.new, key=lambda each: likeness(old.fact.text, each.block.text))
            edits.conflicts.append((old, closest))
        else:
            edits.kept.append(old)


def _is_agents_own(rewording: Rewording) -> bool:
    """Whether it turns one fact, which no person has verified, into one other."""
    if len(rewording.old) != 1 or len(rewording.new) != 1:
        return False
    return not rewording.old[0].fact.verified and not rewording.old[0].was_proposed


def _only_adds_lines(rewording: Rewording) -> bool:
    (old,), (new,) = rewording.old, rewording.new
    return old.fact.section == new.block.section and _extends(old, new)


def _extends(old: RemovedFact, new: LocalBlock) -> bool:
    """Whether the block has every line of the fact, in order. A row in a table or a "Why" is added like this."""
    remaining = iter(new.block.text.split("\n"))
    return all(line in remaining for line in old.fact.text.split("\n"))


def _is_a_correction(rewording: Rewording) -> bool:
    """An edit that takes whole lines or most of the words out of a fact is a removal, and no correction."""
    if rewording.has_company or not _is_agents_own(rewording):
        return False
    old_text, new_text = rewording.old[0].fact.text, rewording.new[0].block.text
    old_words, new_words = words_of(old_text), words_of(new_text)
    only_loses_lines = new_text.count("\n") < old_text.count("\n") and set(new_words) <= set(old_words)
    is_gutted = len(old_words) > 20 and 2 * len(new_words) < len(old_words)
    return not only_loses_lines and not is_gutted


def _is_stopped_by_policy(policy: Policy, document: Document, each: LocalBlock) -> bool:
    ruling = policy.on_write(document.topic or "", each.block.text, each.block.section)
    return bool(ruling.denied_by or ruling.secret)
