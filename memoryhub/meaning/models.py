"""The two loaded models: one for similarity, one for entailment."""

import hashlib
import math
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from memoryhub.meaning.encoder import Encoder

ENTAILS, NEUTRAL, CONTRADICTS = range(3)


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors scaled to length one. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


class Models:
    """Safe to share between threads. Vectors are float32 and of length one."""

    def __init__(self, *, name: str, similarity: Path, entailment: Path) -> None:
        self.name = name
        self._tag = hashlib.sha256(name.encode()).digest()[:4]
        self._similarity = Encoder(similarity)
        self._entailment = Encoder(entailment)
        # Keyed by hash, so that no word of an erased fact stays here.
        self._words: LRUCache[int, np.ndarray] = LRUCache(4096)
        self._words_lock = threading.Lock()
        self.dimensions = self._similarity.width

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._similarity.run(texts)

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

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """Like `embed`, remembering the most recent words."""
        with self._words_lock:
            known = {word: self._words[hash(word)] for word in words if hash(word) in self._words}
        new = [word for word in dict.fromkeys(words) if word not in known]
        known |= {word: vector.copy() for word, vector in zip(new, self.embed(new), strict=True)}
        with self._words_lock:
            self._words.update({hash(word): known[word] for word in new})
        return np.array([known[word] for word in words], dtype=np.float32).reshape(-1, self.dimensions)

    def rarity(self, word: str) -> float:
        """From about 0.3 for the commonest words to 1. A vocabulary lists words by frequency."""
        ids = self._similarity.tokenizer.encode(word, add_special_tokens=False).ids
        # BERT's words start after some 2,000 symbols.
        if len(ids) != 1 or ids[0] < 1996:
            return 1
        return min(math.log((ids[0] - 1900) / 15) / 7, 1)

    def entail(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For each (premise, hypothesis), a row of probabilities: ENTAILS, NEUTRAL, CONTRADICTS."""
        return self._entailment.run(pairs)

    def pack(self, vector: np.ndarray) -> bytes:
        """Four bytes that name the embedding space, then one byte a dimension."""
        scale = 127 / max(float(np.abs(vector).max()), 1e-9)
        return self._tag + np.rint(vector * scale).astype(np.int8).tobytes()

    def unpack(self, blobs: Sequence[bytes | memoryview | None]) -> tuple[np.ndarray, np.ndarray]:
        """The vectors, and which are present. None, or another model's blob, gives a row of zeros."""
        size = len(self._tag) + self.dimensions
        blank = bytes(size)
        joined = b"".join([blob if blob is not None and len(blob) == size else blank for blob in blobs])
        rows = np.frombuffer(joined, dtype=np.int8).reshape(len(blobs), size)
        present = (rows[:, : len(self._tag)] == np.frombuffer(self._tag, dtype=np.int8)).all(axis=1)
        matrix = rows[:, len(self._tag) :].astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        matrix *= (present / np.maximum(lengths, 1))[:, None]
        return matrix, present
