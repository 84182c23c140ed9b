"""Runs one converted transformer on the CPU, for any number of threads."""

import atexit
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memoryhub.meaning import heap
from memoryhub.meaning.tokens import Tokenizer, Tokens

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Small batches are as fast as large ones on a CPU, and keep buffers small.
BATCH_TOKENS = 256
BULK_THREADS = min(os.cpu_count() or 1, 4)


class _NativeCalls:
    """Holds up the interpreter's exit until no thread is inside ONNX Runtime.

    A daemon thread that returns from native code during the exit aborts the whole process.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._exiting: threading.Thread | None = None
        atexit.register(self._close)

    @contextmanager
    def call(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._exiting in (None, threading.current_thread()))
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _close(self) -> None:
        with self._changed:
            self._exiting = threading.current_thread()
            self._changed.wait_for(lambda: not self._running, timeout=10)


_native = _NativeCalls()


def _session(path: Path, *, careful: bool = False) -> "InferenceSession":
    # Its builds report to Microsoft, unless this is set before the import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A call runs in its caller's thread, so nothing spins and no search waits for bulk work.
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.x64quantprecision", str(int(careful)))
    # The fused layer norm is ten times slower than the plain one.
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


class Encoder:
    def __init__(self, folder: Path) -> None:
        with _native.call():
            self.tokenizer = Tokenizer(folder)
            # The fast 8-bit product overflows on x86 without VNNI. The careful one takes half as long again.
            overflows = _session(folder / "probe.onnx").run(None, {})[0].item() < 0.99
            self._model = _session(folder / "model.onnx", careful=overflows)
        self.width: int = self._forward([self.tokenizer.encode("a")]).shape[1]

    def run(self, inputs: Sequence[str | tuple[str, str]]) -> np.ndarray:
        """The model's answer for each text or pair, a row each."""
        encodings = [self.tokenizer.encode(item) for item in inputs]
        lengths = [len(encoding.ids) for encoding in encodings]
        if len(encodings) == 1:
            return self._forward(encodings)
        batches: list[list[int]] = []
        for index in sorted(range(len(inputs)), key=lengths.__getitem__):
            if not batches or (len(batches[-1]) + 1) * lengths[index] > BATCH_TOKENS:
                batches.append([])
            batches[-1].append(index)
        results = np.empty((len(inputs), self.width), dtype=np.float32)

        def forward(batch: list[int]) -> None:
            results[batch] = self._forward([encodings[index] for index in batch])

        with ThreadPoolExecutor(BULK_THREADS) as threads:
            list((threads.map if len(batches) > 1 else map)(forward, batches))
        if len(batches) > 16:
            heap.release()
        return results

    def _forward(self, encodings: list[Tokens]) -> np.ndarray:
        longest = max(len(encoding.ids) for encoding in encodings)
        ids, types, mask = np.zeros((3, len(encodings), longest), dtype=np.int32)
        for row, encoding in enumerate(encodings):
            used = (row, slice(len(encoding.ids)))
            ids[used], types[used], mask[used] = encoding.ids, encoding.types, 1
        with _native.call():
            answers: np.ndarray = self._model.run(None, {"ids": ids, "types": types, "mask": mask})[0]
        return answers
