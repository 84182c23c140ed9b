"""The maf export: a store that Microsoft Agent Framework reads, in its layout since 1.18."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from memoryhub.exchange import maf_names
from memoryhub.exchange.writers import shown
from memoryhub.memory import queries, sections
from memoryhub.memory.models import Message, Session
from memoryhub.owners.scope import Scope

# A slug is a file's name, and MAF does not shorten it.
LONGEST_SLUG = 200
INDEX_LINES, INDEX_WIDTH = 200, 150

Files = Iterator[tuple[str, Iterable[str]]]


def store(scopes: list[Scope]) -> Files:
    for scope in scopes:
        root = f"memory/{maf_names.encoded(scope.owner.key, maf_names.OWNER)}/memory"
        yield from ((f"{root}/{name}", content) for name, content in _owner(scope))


def _owner(scope: Scope) -> Files:
    topics = shown.topics(scope)
    headings = _Headings(topics)
    index = []
    for topic in topics:
        for bullets in _parts(scope, topic):
            heading = headings.next(topic.title)
            name = f"topics/{maf_names.slug(heading)}.md"
            index.append(f"- [{heading}]({name}): {topic.summary or 'No summary yet.'}")
            yield name, _topic(topic, heading, bullets)
    lines = sorted(index, key=str.lower)[:INDEX_LINES] or ["- none yet"]
    yield "MEMORY.md", ["# MEMORY\n\n", *(f"{_fitted(line)}\n" for line in lines)]
    yield "state.json", [_state(scope)]
    for session in shown.sessions(scope):
        name = maf_names.encoded(session.key, maf_names.SESSION)
        yield f"transcripts/{name}.jsonl", map(_line, shown.messages(scope, session))


def _fitted(line: str) -> str:
    if len(line) <= INDEX_WIDTH:
        return line
    return line[: INDEX_WIDTH - 3].rstrip() + "..."


class _Headings:
    """MAF finds a topic by the slug of its heading, so titles that share a slug need a number."""

    def __init__(self, topics: list[shown.ShownTopic]) -> None:
        self.reserved = {maf_names.slug(topic.title) for topic in topics}
        self.used: set[str] = set()
        self.numbers: dict[str, Iterator[int]] = {}

    def next(self, title: str) -> str:
        heading = title
        while len(maf_names.slug(heading)) > LONGEST_SLUG:
            heading = heading[:-1]
        stem, slug = heading, maf_names.slug(heading)
        numbers = self.numbers.setdefault(slug, count(2))
        while slug in self.used or (heading != title and slug in self.reserved):
            heading = f"{stem} ({next(numbers)})"
            slug = maf_names.slug(heading)
        self.used.add(slug)
        return heading.strip()


def _parts(scope: Scope, topic: shown.ShownTopic) -> list[list[str]]:
    """A topic's bullets. MAF drops one that differs from another only by case, so that goes in a second file."""
    parts: list[dict[str, str]] = [{}]
    for fact in shown.facts(scope, topic.id):
        # The fact goes on one line, since MAF reads only a bullet's first.
        text = " ".join(sections.stated(fact.section, fact.text).split()) + "".join(
            f" ({note})" for note in shown.caveats(fact)
        )
        if text == "none yet":
            text += "."  # MAF would take these words alone for an empty topic.
        if all(text.casefold() in part for part in parts):
            parts.append({})
        next(part for part in parts if text.casefold() not in part)[text.casefold()] = text
    return [list(part.values()) for part in parts]


def _escaped(line: str) -> str:
    return "\\" + line if line.startswith(("#", "\\#")) else line


def _topic(topic: shown.ShownTopic, heading: str, bullets: list[str]) -> Iterator[str]:
    # The header has no way to write an id with a comma or a line break. Its transcript is still exported.
    sessions = [key for key in topic.session_ids if "," not in key and key.splitlines() == [key]]
    yield f"# {heading}\n\nUpdated: {topic.updated_at.isoformat(timespec='seconds')}\n"
    yield f"Sessions: {', '.join(sessions) or '-'}\n"
    if topic.title not in (heading, queries.UNTITLED):
        yield f"Exported-Title: {topic.title}\n"
    summary = topic.summary
    if not topic.summary_is_set:
        summary = " ".join(bullets[:2]) or "No summary yet."
    yield f"\n## Summary\n{_escaped(summary)}\n\n## Memories\n"
    yield from (f"- {_escaped(bullet)}\n" for bullet in bullets or ["none yet"])


def _state(scope: Scope) -> str:
    at = scope.owner.consolidated_at
    since = scope.rows(Session).filter(unconsolidated=True).order_by("id").values_list("key", flat=True)
    last = at and at.isoformat(timespec="seconds")
    return json.dumps({"last_consolidated_at": last, "sessions_since_consolidation": list(since)}) + "\n"


def _line(message: Message) -> str:
    contents: list[dict[str, Any]]
    if message.role == Message.Role.TOOL and message.calls:
        contents = [
            {"type": "function_result", "call_id": message.calls[0].get("call_id"), "result": message.text}
        ]
    else:
        contents = [{"type": "text", "text": message.text}] if message.text or not message.calls else []
        contents += [
            {"type": "function_call"} | {name: call.get(name) for name in ("call_id", "name", "arguments")}
            for call in message.calls
        ]
    extra = {"created_at": message.at.isoformat()}
    line = {"type": "message", "role": message.role, "contents": contents, "additional_properties": extra}
    return json.dumps(line) + "\n"
