"""The two loaded models: one for similarity, one for entailment."""

import hashlib
import math
import threading
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Protocol, Self

import numpy as np
from cachetools import LRUCache

from memoryhub.meaning.encoder import Encoder
from memoryhub.meaning.words import USER

ENTAILS, NEUTRAL, CONTRADICTS = range(3)
# Raise this when `embed` changes, so that stored vectors are made again.
VECTOR_FORMAT = 2
# The places in a vocabulary up to which words say next to nothing, and from which they are all rare.
COMMON, RARE = 1000, 30_000
# This many take about 50 MB.
VECTORS_REMEMBERED = 32_768


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors scaled to length one. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


class VectorStore(Protocol):
    """Packed vectors, by their texts."""

    def vectors(self, texts: Sequence[str]) -> list[bytes | None]: ...
    def keep_vectors(self, vectors: Mapping[str, bytes]) -> None: ...


class Embedder:
    """The similarity model. It is safe to share between threads. Vectors are float32 and of length one."""

    def __init__(self, name: str, similarity: Encoder) -> None:
        self.name = name
        # Every stored vector starts with this tag.
        self.tag = hashlib.sha256(f"{name} {VECTOR_FORMAT}".encode()).digest()[:4]
        self._similarity = similarity
        # Keyed by hash, so that no word of an erased fact stays here.
        self._recent: LRUCache[int, np.ndarray] = LRUCache(VECTORS_REMEMBERED)
        self._rarities: LRUCache[int, float] = LRUCache(VECTORS_REMEMBERED)
        self._recent_lock = threading.Lock()
        self._directions: dict[tuple[str, str], np.ndarray] = {}
        self._store: VectorStore | None = None
        self.dimensions = self._similarity.width

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The word "user" is left out, since it would outweigh the rest of a short fact."""
        return self._similarity.run([USER.sub("", text).removeprefix("'s").strip() or text for text in texts])

    def embed_query(self, text: str) -> np.ndarray:
        """The one vector, of shape (dimensions,), to search with."""
        return self.embed([text])[0]

    def complete(self, texts: Sequence[str], vectors: np.ndarray | None) -> np.ndarray:
        """The texts' vectors: those given, and new ones in place of zeros."""
        if vectors is None:
            return self.embed(texts)
        missing = np.flatnonzero(~vectors.any(axis=1)).tolist()
        if missing:
            vectors = vectors.copy()
            vectors[missing] = self.embed([texts[at] for at in missing])
        return vectors

    def embed_again(self, texts: Sequence[str]) -> np.ndarray:
        """Like `embed`, for words and claims that will come up again. It remembers the most recent."""
        with self._recent_lock:
            known = {text: self._recent[hash(text)] for text in texts if hash(text) in self._recent}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= {
                text: vector.copy() for text, vector in zip(new, self._stored_or_made(new), strict=True)
            }
            with self._recent_lock:
                self._recent.update({hash(text): known[text] for text in new})
        return np.array([known[text] for text in texts], dtype=np.float32).reshape(-1, self.dimensions)

    def storing_in(self, store: VectorStore) -> Self:
        """These same models, but `embed_again` also keeps its vectors in the store, for other processes."""
        storing = copy(self)
        storing._store = store
        return storing

    def _stored_or_made(self, texts: list[str]) -> np.ndarray:
        if self._store is None:
            return self.embed(texts)
        stored, present = self.unpack(self._store.vectors(texts))
        vectors = self.complete(texts, stored)
        self._store.keep_vectors({texts[at]: self.pack(vectors[at]) for at in np.flatnonzero(~present)})
        return vectors

    def direction(self, towards: str, away_from: str) -> np.ndarray:
        """The way from one comma-separated list of examples to another. It holds in other languages too."""
        if (towards, away_from) not in self._directions:
            first, second = (self.embed(each.split(", ")).mean(axis=0) for each in (towards, away_from))
            self._directions[towards, away_from] = first - second
        return self._directions[towards, away_from]

    def pieces(self, text: str) -> list[str]:
        """The text in the pieces of the vocabulary. In a script without spaces, those are about words."""
        return self._similarity.tokenizer.pieces(text)

    def rarity(self, word: str) -> float:
        """From 0 for the commonest words of any language to 1. A vocabulary lists its pieces by frequency."""
        with self._recent_lock:
            if hash(word) not in self._rarities:
                place = max(sum(self._similarity.tokenizer.encode(word).ids[1:-1]), 1)
                share = math.log(place / COMMON) / math.log(RARE / COMMON)
                self._rarities[hash(word)] = min(max(share, 0.0), 1.0)
            return self._rarities[hash(word)]

    def pack(self, vector: np.ndarray) -> bytes:
        """Four bytes that name the embedding space, then one byte a dimension."""
        scale = 127 / max(float(np.abs(vector).max()), 1e-9)
        return self.tag + np.rint(vector * scale).astype(np.int8).tobytes()

    def unpack(self, blobs: Sequence[bytes | memoryview | None]) -> tuple[np.ndarray, np.ndarray]:
        """The vectors, and which are present. None, or another model's blob, gives a row of zeros."""
        size = len(self.tag) + self.dimensions
        blank = bytes(size)
        joined = b"".join([blob if blob is not None and len(blob) == size else blank for blob in blobs])
        rows = np.frombuffer(joined, dtype=np.int8).reshape(len(blobs), size)
        present = (rows[:, : len(self.tag)] == np.frombuffer(self.tag, dtype=np.int8)).all(axis=1)
        matrix = rows[:, len(self.tag) :].astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        matrix *= (present / np.maximum(lengths, 1))[:, None]
        return matrix, present


class Models(Embedder):
    """Both models."""

    def __init__(self, embedder: Embedder, entailment: Encoder) -> None:
        super().__init__(embedder.name, embedder._similarity)
        self._entailment = entailment

    def entail(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For each (premise, hypothesis), a row of probabilities: ENTAILS, NEUTRAL, CONTRADICTS."""
        return self._entailment.run(pairs)
