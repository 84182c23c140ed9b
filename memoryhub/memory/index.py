"""Each process's copy of an owner's recalled facts. SQL is the truth; this catches up before every read."""

import math
import threading
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import numpy as np
from cachetools import LRUCache
from django.conf import settings
from django.utils import timezone

from memoryhub.core.metadata import Metadata
from memoryhub.core.sql import values
from memoryhub.meaning.models import Embedder
from memoryhub.meaning.ranking import Ranking
from memoryhub.memory.entries import COLUMNS, Entry, TopicEntry
from memoryhub.memory.filtering import FilteredIndex
from memoryhub.memory.model_loader import ask_for_recheck, loader
from memoryhub.memory.models import RECALLED, Fact, Topic
from memoryhub.memory.outdated import Pairs
from memoryhub.memory.revisions import Revision, current_revision
from memoryhub.memory.vectors import make_later
from memoryhub.owners.scope import Scope

BYTES_PER_FACT = 700
BYTES_PER_OWNER = 8000
FILTERS_KEPT = 32
EMBEDDED_AT_ONCE = 1000


class Index:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.nbytes = 0
        self._reset(None, -1)

    def _reset(self, embedder: Embedder | None, generation: int) -> None:
        self.embedder = embedder
        self.revision = Revision(generation=generation)
        self.ranking = Ranking(embedder.dimensions if embedder else 1)
        self.entries: list[Entry | None] = []
        self.row_of: dict[str, int] = {}
        # The least recently changed comes first.
        self.topics: dict[str, TopicEntry] = {}
        self.filled_topics = 0
        self.pinned: set[int] = set()
        self.unembedded: set[int] = set()
        self._periods = array("d")
        self._has_periods = False
        self.asked_for_vectors = False
        self.pairs = Pairs()
        # The rows that have, or had, each pair of metadata, and each row that was removed with its topic's id.
        self.rows_with: dict[tuple[str, str], list[int]] = {}
        self.removals: list[tuple[int, str]] = []
        self._filtered: LRUCache[object, FilteredIndex] = LRUCache(FILTERS_KEPT)

    def within(self, metadata: Metadata, *, exactly: bool = False) -> "Index | FilteredIndex":
        """The facts that have this metadata. With `exactly`, they have no other."""
        if not metadata and not (exactly and self.rows_with):
            return self
        key = frozenset(metadata.items()), exactly
        if key not in self._filtered:
            self._filtered[key] = FilteredIndex(self, metadata, exactly=exactly)
        filtered = self._filtered[key]
        filtered.catch_up()
        return filtered

    def entry(self, row: int) -> Entry:
        entry = self.entries[row]
        assert entry is not None
        return entry

    def valid(self, at: datetime, since: datetime | None = None) -> np.ndarray | None:
        """Which rows hold at that time, or did at some time `since`; None when all do."""
        if not self._has_periods:
            return None
        periods = np.frombuffer(self._periods).reshape(-1, 2)
        return (periods[:, 0] <= at.timestamp()) & ((since or at).timestamp() < periods[:, 1])

    def catch_up(self, scope: Scope, embedder: Embedder | None) -> None:
        now = current_revision(scope)
        other_model = (embedder and embedder.tag) != (self.embedder and self.embedder.tag)
        mostly_removed = len(self.entries) > 2 * len(self.row_of) + 1000
        if now.generation != self.revision.generation or other_model or mostly_removed:
            self._reset(embedder, now.generation)
        if (now.number, now.pairs_changed) == (self.revision.number, self.revision.pairs_changed):
            return
        try:
            self.pairs.catch_up(scope, now.pairs_changed, self._read(scope))
        except BaseException:
            self._reset(None, -1)
            raise
        self.revision = now
        self.nbytes = BYTES_PER_OWNER + self.ranking.nbytes + BYTES_PER_FACT * len(self.entries)

    def _read(self, scope: Scope) -> set[str]:
        """Returns the ids of the facts that have changed, or none on the first reading."""
        since, columns = self.revision.number, (*COLUMNS, "vector")
        newer, recalled = "owner_id = %s AND number > %s", list(RECALLED)
        # Facts are read before topics, so that every fact's topic is there even if a write lands in between.
        if since:
            rows = values(Fact, columns, newer, scope.owner.id, since)
        else:
            rows = values(Fact, columns, "owner_id = %s AND status IN (%s)", scope.owner.id, recalled)
        rows.sort()
        changed = {row[0] for row in rows} if since else set()
        for topic_id, title, summary in values(
            Topic, ("id", "title", "summary"), f"{newer} ORDER BY number", scope.owner.id, since
        ):
            known = self.topics.pop(topic_id, None)
            self.topics[topic_id] = TopicEntry(topic_id, title, summary, known.rows if known else {})
            if known and known.title != title:
                # Search counts a title among its facts' words, so they are indexed again.
                theirs = values(
                    Fact, columns, "topic_id = %s AND status IN (%s) ORDER BY id", topic_id, recalled
                )
                rows += [row for row in theirs if row[0] not in changed]
        for start in range(0, len(rows), 20_000):
            self._put(rows[start : start + 20_000])
        return changed

    def _put(self, rows: list[Any]) -> None:
        fresh, blobs = [], []
        for *columns, blob in rows:
            entry = Entry(*columns)
            row = self.row_of.get(entry.id)
            if row is not None:
                self._remove(row)
            if entry.status in RECALLED:
                fresh.append(entry)
                blobs.append(blob)
        self._make_few_missing(fresh, blobs)
        vectors, present = (
            self.embedder.unpack(blobs) if self.embedder else (None, np.zeros(len(blobs), bool))
        )
        start, now = len(self.entries), timezone.now()
        by_topic = defaultdict(list)
        self.entries += fresh
        for row, (entry, embedded) in enumerate(zip(fresh, present.tolist(), strict=True), start):
            self.row_of[entry.id] = row
            by_topic[entry.topic_id].append(row)
            for pair in entry.metadata.items():
                self.rows_with.setdefault(pair, []).append(row)
            self._periods.append(entry.valid_from.timestamp() if entry.valid_from else -math.inf)
            self._periods.append(entry.valid_to.timestamp() if entry.valid_to else math.inf)
            self._has_periods |= bool(entry.valid_to or (entry.valid_from and entry.valid_from > now))
            if entry.pinned:
                self.pinned.add(row)
            if not embedded:
                self.unembedded.add(row)
        for topic_id, new_rows in by_topic.items():
            self.filled_topics += not self.topics[topic_id].rows
            self.topics[topic_id].add(new_rows, id_of=lambda row: self.entry(row).id)
        # Search counts a fact's headings among its words, as it does its topic's title.
        titles = [" ".join([self.topics[entry.topic_id].title, *entry.section]) for entry in fresh]
        self.ranking.extend([e.text for e in fresh], vectors, titles, [e.observed_at for e in fresh])

    def _make_few_missing(self, entries: list[Entry], blobs: list[bytes | None]) -> None:
        """A write may be acknowledged before its vector is stored. Many missing vectors are left to a job."""
        missing = [at for at, blob in enumerate(blobs) if blob is None]
        if self.embedder and 0 < len(missing) <= EMBEDDED_AT_ONCE:
            made = self.embedder.embed_again([entries[at].text for at in missing])
            for at, vector in zip(missing, made, strict=True):
                blobs[at] = self.embedder.pack(vector)
            make_later({entries[at].id: entries[at].text for at in missing})

    def _remove(self, row: int) -> None:
        entry = self.entry(row)
        self.entries[row] = None
        self.removals.append((row, entry.topic_id))
        del self.row_of[entry.id], self.topics[entry.topic_id].rows[row]
        self.filled_topics -= not self.topics[entry.topic_id].rows
        self.pinned.discard(row)
        self.unembedded.discard(row)
        self.ranking.remove(row)


_indexes: OrderedDict[str, Index] = OrderedDict()
_lock = threading.Lock()


@contextmanager
def current(scope: Scope, embedder: Embedder | None) -> Iterator[Index]:
    """The owner's index, up to date and locked. Do not use it after a write that has not committed."""
    # A caller that needs both models has none while the second one downloads. The index keeps its vectors.
    embedder = embedder or loader.embedder
    with _lock:
        index = _indexes.get(scope.owner.id) or Index()
        if scope.exists:
            _indexes[scope.owner.id] = index
            _indexes.move_to_end(scope.owner.id)
    with index.lock:
        before = index.nbytes
        index.catch_up(scope, embedder)
        # Adding up every index takes time, so it is done only for each 64 KiB of growth.
        if not before or index.nbytes >> 16 > before >> 16:
            _evict()
        ask = bool(embedder and index.unembedded) and not index.asked_for_vectors
        index.asked_for_vectors |= ask
        yield index
    if ask:
        # This waits until the index is unlocked, since a writer that holds the database's lock may need the index.
        ask_for_recheck(scope)


def _evict() -> None:
    with _lock:
        excess = sum(index.nbytes for index in _indexes.values()) - settings.INDEX_MEGABYTES * 2**20
        while excess > 0 and len(_indexes) > 1:
            excess -= _indexes.popitem(last=False)[1].nbytes
