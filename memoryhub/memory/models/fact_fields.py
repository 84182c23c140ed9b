"""Every field of a fact, with what history, the change chain, exports, erasure and the API need to know of it.

To add a field, add it to the model and to `FIELDS`, and make a migration. tests/memory/test_fact_fields.py then
names any other place that must follow.
"""

from dataclasses import dataclass
from enum import Enum, auto

from memoryhub.owners.scope import Can


class Storage(Enum):
    # Each version has it, a new value makes a new version, and undo puts the old value back.
    STATE = auto()
    # Each version has it, and the write path works it out.
    DERIVED = auto()
    # Only the fact's current row has it.
    CURRENT = auto()


class Content(Enum):
    # A number, a time, a flag, a choice or a digest.
    PLAIN = auto()
    # A list of ids or digests, which erasure leaves.
    IDS = auto()
    # Memory text, or something made from it. Erasure resets the field to its default.
    TEXT = auto()


@dataclass(frozen=True)
class FactField:
    name: str
    storage: Storage = Storage.STATE
    content: Content = Content.PLAIN
    # The first chain format that hashes it. A new field takes a number above every released one.
    chained_from: int | None = None
    exported: bool = True
    # Whether the API's answers have it.
    shown: bool = False
    # Whether a `NewFact` carries it into the new row as it is.
    given: bool = False
    # What it takes to change it in an edit, or None if no edit can.
    edited_by: Can | None = None


# The chain hashes fields in this order, so released fields must keep their places.
FIELDS = (
    FactField("version", Storage.DERIVED, chained_from=1, shown=True),
    FactField("topic_id", chained_from=1, shown=True),
    # The chain hashes the digest in place of the text, so that it still verifies after an erasure.
    FactField("text", content=Content.TEXT, shown=True, given=True, edited_by=Can.WRITE),
    FactField("digest", Storage.DERIVED, chained_from=1),
    FactField("status", chained_from=1, shown=True, given=True, edited_by=Can.REVIEW),
    FactField("cause", chained_from=1),
    FactField("verified", chained_from=1, shown=True, edited_by=Can.REVIEW),
    FactField("pinned", chained_from=1, shown=True, given=True, edited_by=Can.REVIEW),
    FactField("confidence", chained_from=1, shown=True, given=True, edited_by=Can.WRITE),
    FactField("observed_at", chained_from=1, shown=True),
    FactField("valid_from", chained_from=1, shown=True, given=True, edited_by=Can.WRITE),
    FactField("valid_to", chained_from=1, shown=True, given=True, edited_by=Can.WRITE),
    FactField("tombstone", chained_from=1),
    FactField("held_by", chained_from=1),
    FactField("unsure", chained_from=1),
    FactField("merged_into", content=Content.IDS, chained_from=1),
    FactField("section", content=Content.TEXT, shown=True, given=True, edited_by=Can.WRITE),
    FactField("section_digest", Storage.DERIVED, chained_from=2),
    FactField("replaced_by", chained_from=2, shown=True),
    FactField("metadata", content=Content.TEXT, shown=True, given=True, edited_by=Can.WRITE),
    FactField("metadata_digest", Storage.DERIVED, chained_from=2),
    FactField("number", Storage.DERIVED),
    FactField("fingerprint", Storage.CURRENT),
    FactField("recorded_at", Storage.CURRENT),
    FactField("replaces", Storage.CURRENT, Content.IDS, given=True),
    FactField("corrected_in", Storage.CURRENT),
    FactField("uncompared", Storage.CURRENT),
    FactField("unswept", Storage.CURRENT),
    FactField("settled_in", Storage.CURRENT, exported=False),
    FactField("claim_fingerprints", Storage.CURRENT, Content.IDS),
    FactField("last_recalled_at", Storage.CURRENT),
    FactField("times_recalled", Storage.CURRENT),
    FactField("vector", Storage.CURRENT, Content.TEXT, exported=False),
)

STATE = tuple(field.name for field in FIELDS if field.storage == Storage.STATE)
VERSIONED = tuple(field.name for field in FIELDS if field.storage != Storage.CURRENT)
GIVEN = tuple(field.name for field in FIELDS if field.given)
EDITABLE = {field.name: field.edited_by for field in FIELDS if field.edited_by}
NOT_EXPORTED = {field.name for field in FIELDS if not field.exported}


def chained(chain_format: int) -> tuple[str, ...]:
    """The fields that a change of this format hashes."""
    return tuple(field.name for field in FIELDS if field.chained_from and field.chained_from <= chain_format)


def holding(content: Content, *, versioned: bool = False) -> tuple[str, ...]:
    """The fields with this kind of content. With `versioned`, only those that versions have too."""
    names = (field.name for field in FIELDS if field.content == content)
    return tuple(name for name in names if name in VERSIONED or not versioned)
