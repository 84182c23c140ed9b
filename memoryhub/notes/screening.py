"""Putting a file's path, front matter and headings to the rules on memory. They miss the write path."""

from memoryhub.core.errors import Invalid
from memoryhub.memory.models import Topic
from memoryhub.memory.write.policy import Policy
from memoryhub.notes.layout import PARENTS
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import Block, Kind, heading_of
from memoryhub.notes.matching import Match


def check_path(policy: Policy, path: str) -> None:
    """A rule that denies every text is left to the file's lines, which the report then names."""
    ruling = policy.on_write("", path)
    if ruling.secret or (ruling.denied_by and not policy.on_write("", "").denied_by):
        raise Invalid("The path seems to have a secret, or a rule does not allow it. Rename the file.")


def _stops_field(policy: Policy, topic: Topic | str, text: str) -> bool:
    """A field cannot be held for review, so an ask or a secret counts as a deny."""
    values = front_matter.fields(text.split("\n")).values()
    # A rule may be written for a bare value, while a secret may be known only by the name of its field.
    rulings = [policy.on_write(topic, each) for each in (text, *values)]
    return any(ruling.denied_by or ruling.cause_to_hold() for ruling in rulings)


def stopped_parts(policy: Policy, topic: Topic | str, match: Match) -> set[str]:
    """The ids of the file's new parts that must not be stored."""
    new = [(each.block, each.part) for each in match.local if each.part]
    new = [(block, part) for block, part in new if part.id not in match.document.layout.by_id]
    stopped_blocks: set[int] = set()
    for block, _ in new:
        if id(block.parent) in stopped_blocks or _is_stopped(policy, topic, block):
            stopped_blocks.add(id(block))
    blocks = [each.block for each in match.local]
    fields = [at for at, block in enumerate(blocks) if block.kind == Kind.FIELD]
    if fields and all(id(blocks[at]) in stopped_blocks for at in fields):
        # The two rules would be left around nothing.
        stopped_blocks.update(map(id, (blocks[fields[0] - 1], blocks[fields[-1] + 1])))
    return {part.id for block, part in new if id(block) in stopped_blocks}


def _is_stopped(policy: Policy, topic: Topic | str, block: Block) -> bool:
    if block.kind in PARENTS:
        # Short of a deny, the facts below a heading are held with it, and their slots need it.
        return bool(policy.on_write(topic, heading_of(block.text)).denied_by)
    return block.kind == Kind.FIELD and _stops_field(policy, topic, block.text)
