"""The markdown export, for reading."""

import re
from collections.abc import Iterator

from memoryhub.exchange.writers import shown
from memoryhub.memory.models import Message
from memoryhub.normalize import collapse_spaces, fold_case
from memoryhub.owners.scope import Scope

MARK = "<!-- memoryhub export, for reading -->"
_INLINE = re.compile(r"[\\`*\[<~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_NUMBERED = re.compile(r"^(\d+)([.)](?:\s|$))")


def escaped(text: str, margin: str = "") -> str:
    """Text that stays text in any viewer: no HTML, image or heading comes of it."""
    lines = (_INLINE.sub(r"\\\g<0>", line.strip()) for line in text.splitlines() if line.strip())
    lines = ("\\" + line if line[0] in "#>+=-" else _NUMBERED.sub(r"\1\\\2", line) for line in lines)
    return f"  \n{margin}".join(lines)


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
            for fact in shown.facts(scope, topic.id):
                notes = [str(fact.observed_at.date()), *["verified"] * fact.verified, *shown.caveats(fact)]
                yield f"- {escaped(fact.text, '  ')} *({', '.join(notes)})*\n"
        for at, session in enumerate(shown.sessions(scope)):
            yield "" if at else f"\n# Conversations of {_title(scope.owner.key)}\n"
            yield f"\n## {_title(session.key)}\n"
            for message in shown.messages(scope, session):
                if message.text.strip() and message.role in (Message.Role.USER, Message.Role.ASSISTANT):
                    yield f"\n**{message.role.title()}:** {escaped(message.text)}\n"
