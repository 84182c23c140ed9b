"""Which message a fact plainly came from: the user said it word for word, or the agent saved it in reply."""

import re
from dataclasses import replace

from memoryhub.memory.models import Message
from memoryhub.memory.write import NewSource
from memoryhub.normalize import fold_wording

# Past this many clauses, further messages are stored but not cited, so that memory stays bounded.
MAX_CLAUSES = 200_000
QUOTE = 400
_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CLAUSES = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？：])|\n")


class QuoteFinder:
    def __init__(self) -> None:
        self.sources: dict[int, NewSource] = {}
        self.asked: Message | None = None

    def note(self, session: str, message: Message) -> None:
        """Give it a transcript's messages as they are stored, in order, so that nothing erased is quoted."""
        if message.role == Message.Role.USER:
            self.asked = message
            starts = [0, *(gap.end() for gap in _CLAUSES.finditer(message.text[:5000])), len(message.text)]
            for at, start in enumerate(starts[:-1]):
                for end in {*starts[at + 1 : at + 3], starts[-1]}:
                    # A word or two, such as "Yes.", is no evidence of anything.
                    if 8 <= end - start <= QUOTE:
                        said = message.text[start:end].strip()
                        self._keep(said, NewSource(session, message.id, said))
        for call in message.calls:
            arguments = call.get("arguments")
            saved = arguments.get("memory") if isinstance(arguments, dict) else None
            if call.get("name") == "write_memory" and isinstance(saved, str):
                self._keep(saved, self._prompt_for(saved, session, message))

    def _prompt_for(self, saved: str, session: str, reply: Message) -> NewSource:
        """The user's sentence that shares most words with what was saved, or else the call itself."""
        if self.asked and self.asked.session_id == reply.session_id:
            wanted = _words(saved)
            best = max(_SENTENCES.split(self.asked.text)[:50], key=lambda said: len(wanted & _words(said)))
            if wanted & _words(best) and len(best) <= QUOTE:
                return NewSource(session, self.asked.id, best.strip())
        return NewSource(session, reply.id)

    def _keep(self, text: str, origin: NewSource) -> None:
        if len(self.sources) < MAX_CLAUSES:
            self.sources.setdefault(hash(fold_wording(text)), origin)

    def cited(self, text: str, origin: NewSource) -> NewSource:
        found = self.sources.get(hash(fold_wording(text))) if self.sources else None
        return replace(found, ref=origin.ref) if found else origin


def _words(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", text.casefold())}
