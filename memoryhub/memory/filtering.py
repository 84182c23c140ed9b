"""The part of an index that one filter on metadata lets through, kept up to date as the index is."""

import operator
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from memoryhub.core.metadata import Metadata, matches
from memoryhub.memory.entries import TopicEntry

if TYPE_CHECKING:
    from memoryhub.memory.index import Index


class FilteredIndex:
    """It answers as its index does, for the matching facts alone. Use it under the index's lock."""

    def __init__(self, index: "Index", wanted: Metadata, *, exactly: bool) -> None:
        self._index = index
        self._wanted = wanted
        self._matches = operator.eq if exactly else matches
        self._matching = np.zeros(0, dtype=bool)
        self._removals_seen = len(index.removals)
        # The least recently written to comes first. A summary that was set may tell of other facts, so none is kept.
        self.topics: dict[str, TopicEntry] = {}
        if wanted:
            rarest = min([index.rows_with.get(pair, []) for pair in wanted.items()], key=len)
            self._add(rarest)

    @property
    def filled_topics(self) -> int:
        return len(self.topics)

    @property
    def pinned(self) -> set[int]:
        return {row for row in self._index.pinned if self._matching[row]}

    def valid(self, at: datetime, since: datetime | None = None) -> np.ndarray:
        """Which rows match, and hold at that time."""
        in_period = self._index.valid(at, since)
        return self._matching if in_period is None else self._matching & in_period

    def catch_up(self) -> None:
        for row, topic_id in self._index.removals[self._removals_seen :]:
            if row < len(self._matching) and self._matching[row]:
                self._matching[row] = False
                topic = self.topics[topic_id]
                del topic.rows[row]
                topic.line = ""
                if not topic.rows:
                    del self.topics[topic_id]
        self._removals_seen = len(self._index.removals)
        if len(self._matching) < len(self._index.entries):
            self._add(range(len(self._matching), len(self._index.entries)))

    def _add(self, rows: Iterable[int]) -> None:
        index = self._index
        self._matching = np.pad(self._matching, (0, len(index.entries) - len(self._matching)))
        touched: dict[str, list[int]] = {}
        for row in rows:
            entry = index.entries[row]
            if entry and self._matches(entry.metadata, self._wanted):
                touched.setdefault(entry.topic_id, []).append(row)
        for topic_id, new_rows in sorted(touched.items(), key=lambda item: item[1][-1]):
            self._matching[new_rows] = True
            known = self.topics.pop(topic_id, None)
            topic = TopicEntry(topic_id, index.topics[topic_id].title, "", known.rows if known else {})
            topic.add(new_rows, id_of=lambda row: index.entry(row).id)
            self.topics[topic_id] = topic
