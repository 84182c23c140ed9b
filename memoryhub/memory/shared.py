"""Facts that another owner shares: letting them through to a reader, and taking copies of them back."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from memoryhub.memory import layout
from memoryhub.memory.entries import Entry
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import RECALLED, Fact
from memoryhub.owners import sharing
from memoryhub.owners.scope import Scope

NO_LONGER_SHARED = "[withheld: this fact is no longer shared]"
# A shared fact as `layout.fact_line` writes it, with its indented later lines.
_ENTRY = re.compile(
    rf"^- \[(\w+), [^\]\n]*, {layout.SHARED} [^\n]*(?:\n{layout.INDENT}[^\n]*)*", re.MULTILINE
)


def for_reader(
    sieve: Sieve, source: Scope, entries: Sequence[Entry], vectors: np.ndarray | None
) -> list[Entry | None]:
    """Each entry with its label, or None if the reader's sieve catches it."""
    by_text = sieve.catches_facts([entry.text for entry in source.checked(entries)], vectors)
    by_section = sieve.catches([entry.section for entry in entries])
    caught = map(max, by_text, by_section)
    return [
        None if is_caught else entry._replace(shared_from=source.owner.key)
        for entry, is_caught in zip(entries, caught, strict=True)
    ]


def without_entries(text: str, fact_ids: Collection[str], instead: str) -> str:
    """A tool's earlier answer, without these shared facts."""
    return _ENTRY.sub(lambda entry: instead if entry[1] in fact_ids else entry[0], text)


def named_in(text: str) -> set[str]:
    """The ids of the shared facts that a tool's answer or a block of memory shows."""
    return set(_ENTRY.findall(text)) if layout.SHARED in text else set()


def withdrawn(reader: Scope, fact_ids: Collection[str]) -> set[str]:
    """Those of these shared facts that the reader could not recall now."""
    left = set(fact_ids)
    if left:
        for source in sharing.readable(reader):
            left -= source.each(Fact.objects.filter(status__in=RECALLED).only("owner"), left).keys()
    return left


def without_withdrawn(reader: Scope, text: str) -> str:
    """A tool's earlier answer, without the shared facts that the reader could not recall now."""
    gone = withdrawn(reader, named_in(text))
    return without_entries(text, gone, NO_LONGER_SHARED) if gone else text
