"""What a folder was last sent of a note. The folder keeps it and sends it back, so that its edits can be told apart.

A base holds ids and keyed digests but no text, so a folder's records are nothing that erasure must reach.
"""

from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from memoryhub.core.digests import keyed
from memoryhub.core.errors import Invalid
from memoryhub.notes.markdown.blocks import Block


@dataclass
class Entry:
    # The id of the part. It is empty for a block that the parser cut otherwise than the layout has it.
    part: str
    key: str
    # A digest of the block's exact characters, and of the part before it.
    style: str = ""
    # The hunk that proposes to add or to remove it.
    hunk: str = ""
    # This is False for a fact that the folder has removed, while the removal waits for review.
    in_file: bool = True


@dataclass
class Base:
    # The id of the note, or of its topic if it belongs to no folder.
    note: str
    entries: list[Entry] = field(default_factory=list)
    # The ids of the folder's proposals that were open.
    proposals: list[str] = field(default_factory=list)

    def encoded(self) -> str:
        return _BASE.dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def decoded(text: str) -> "Base":
        try:
            return _BASE.validate_json(text)
        except ValidationError:
            raise Invalid("The base is not one that this server gave out.") from None


_BASE = TypeAdapter(Base)


def style_of(secret: str, block: Block, after: str, *, is_alone: bool) -> str:
    return keyed(secret, f"{after} {is_alone}\n{block.spacing.around(block.text)}")[:12]
