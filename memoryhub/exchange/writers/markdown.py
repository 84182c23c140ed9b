"""The markdown export, for reading."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from memoryhub.core import metadata
from memoryhub.exchange.writers import shown
from memoryhub.memory import sections
from memoryhub.memory.models import Message
from memoryhub.normalize import collapse_spaces, fold_case
from memoryhub.owners.scope import Scope

MARK = "<!-- memoryhub export, for reading -->"
_INLINE = re.compile(r"[\\`*\[<~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_VIEWER = MarkdownIt("commonmark").enable("table")
_NOT_TEXT = {"html_block", "html_inline", "image", "link_open", "heading_open", "hr"}
_NUMBERED = re.compile(r"^(\d+)([.)](?:\s|$))")


def escaped(text: str, margin: str = "") -> str:
    """Text that stays text in any viewer: no HTML, image or heading comes of it."""
    lines = (_INLINE.sub(r"\\\g<0>", line.strip()) for line in text.splitlines() if line.strip())
    lines = ("\\" + line if line[0] in "#>+=-" else _NUMBERED.sub(r"\1\\\2", line) for line in lines)
    return f"  \n{margin}".join(lines)


def _item(text: str) -> str:
    """A fact as an item of a list. It keeps its own Markdown if that stays inside the item and shows as text."""
    first, *later = text.splitlines()
    item = "\n".join([f"- {first}", *(f"  {line}".rstrip() for line in later)])
    references: dict[str, object] = {}
    tokens = _VIEWER.parse(f"{item}\n\n  x\n", references)
    kinds = {token.type for token in tokens} | {
        part.type for token in tokens for part in token.children or ()
    }
    # The line that was added must be a paragraph of the same item, or else the fact left something open.
    is_closed = [token.content for token in tokens if token.content][-1] == "x"
    is_one_item = sum(token.type == "list_item_open" and token.level == 1 for token in tokens) == 1
    if is_closed and is_one_item and kinds.isdisjoint(_NOT_TEXT) and not references:
        return item
    return f"- {escaped(text, '  ')}"


def _facts(scope: Scope, topic_id: str) -> Iterator[str]:
    """The facts that have no section, and then each section under a heading."""
    section: list[str] = []
    for fact in shown.facts(scope, topic_id, by_section=True):
        if fact.section != section:
            section = fact.section
            yield f"\n### {_title(sections.label(section))}\n\n"
        notes = [str(fact.observed_at.date()), *shown.caveats(fact)]
        if fact.verified:
            notes.insert(1, "verified")
        if fact.metadata:
            notes.append(escaped(collapse_spaces(metadata.label(fact.metadata))))
        # A note on the last line of code or of a table would become part of it.
        before_notes = "\n\n  " if "\n" in fact.text else " "
        yield f"{_item(fact.text)}{before_notes}*({', '.join(notes)})*\n"


def _title(text: str) -> str:
    # Hashes at the end of a heading would be taken for its closing mark.
    return re.sub(r"(?<=\s)#(?=#*$)", r"\\#", escaped(collapse_spaces(text)))


def document(scopes: list[Scope]) -> Iterator[str]:
    yield MARK + "\n"
    for scope in scopes:
        yield f"\n# Memory of {_title(scope.owner.key)}\n"
        for topic in sorted(shown.topics(scope), key=lambda topic: fold_case(topic.title)):
            yield f"\n## {_title(topic.title)}\n\n"
            if topic.summary_is_set:
                yield f"{escaped(topic.summary)}\n\n"
            yield from _facts(scope, topic.id)
        for at, session in enumerate(shown.sessions(scope)):
            if at == 0:
                yield f"\n# Conversations of {_title(scope.owner.key)}\n"
            yield f"\n## {_title(session.key)}\n"
            for message in shown.messages(scope, session):
                if message.text.strip() and message.role in (Message.Role.USER, Message.Role.ASSISTANT):
                    yield f"\n**{message.role.title()}:** {escaped(message.text)}\n"
