"""Fetches, converts and loads the models in the background, and says how far it is."""

import hashlib
import io
import logging
import os
import shutil
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from platformdirs import user_cache_path

from memoryhub.meaning import heap
from memoryhub.meaning.encoder import Encoder
from memoryhub.meaning.models import Embedder, Models

logger = logging.getLogger(__name__)

DEFAULT_SIMILARITY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_ENTAILMENT = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
REVISIONS = {
    DEFAULT_SIMILARITY: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    DEFAULT_ENTAILMENT: "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
}
SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
# Raise this when `convert` writes something else, so that cached folders are made again.
FORMAT = 3
LONGEST_PAUSE = 300


@dataclass(frozen=True)
class Status:
    state: Literal["idle", "downloading", "loading", "ready", "failed"]
    progress: float | None = None  # From 0 to 1, while downloading.
    error: str = ""
    can_search: bool = False  # Whether the similarity model is there already.


class Loader:
    """Each model is a folder, or a hub name with an optional `@revision`."""

    def __init__(
        self,
        similarity: str = DEFAULT_SIMILARITY,
        entailment: str = DEFAULT_ENTAILMENT,
        *,
        cache: Path | None = None,
        first_pause: float = 5,
    ) -> None:
        self.models: Models | None = None
        # The similarity model comes first, so that search need not wait for the other one.
        self.embedder: Embedder | None = None
        self.status = Status("idle")
        self._similarity = similarity
        self._entailment = entailment
        self._cache = cache or user_cache_path("memoryhub") / "models"
        self._first_pause = first_pause
        self._starting = threading.Lock()
        self._settled = threading.Event()

    def start(self) -> None:
        """Begin loading, once. After a failure the loader tries again, with growing pauses."""
        with self._starting:
            if self.status.state == "idle":
                self.status = Status("loading")
                threading.Thread(target=self._run, name="model-loader", daemon=True).start()

    def wait(self, timeout: float | None = None) -> Models | None:
        """The models, or None once loading has failed or the time is up."""
        self.start()
        self._settled.wait(timeout)
        return self.models

    def _run(self) -> None:
        pause = self._first_pause
        reported = ""
        while self.models is None:
            try:
                self.models = self._load()
            except Exception as error:
                self.status = Status("failed", error=str(error), can_search=bool(self.embedder))
                if reported != self.status.error:
                    reported = self.status.error
                    logger.warning("The local models are not available. %s", reported)
                self._settled.set()
                time.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
        heap.release()
        self.status = Status("ready")
        self._settled.set()

    def _load(self) -> Models:
        if self.embedder is None:
            name, similarity = self._prepare(self._similarity, classifier=False)
            self.embedder = Embedder(name, Encoder(similarity))
        _, entailment = self._prepare(self._entailment, classifier=True)
        self.status = Status("loading")
        return Models(self.embedder, Encoder(entailment))

    def _prepare(self, source: str, *, classifier: bool) -> tuple[str, Path]:
        """The model's exact name and its converted folder, which is made if it is not there."""
        # The shares of the progress bar follow the sizes of the default models.
        share = (0.46, 1.0) if classifier else (0.0, 0.46)
        try:
            folder = Path(source).expanduser()
            local = folder.is_dir()
            if local:
                with (folder / "model.safetensors").open("rb") as weights:
                    name = "sha256:" + hashlib.file_digest(weights, "sha256").hexdigest()
            elif folder.is_absolute() or source.startswith("."):
                raise FileNotFoundError("there is no such folder")
            else:
                name = source if "@" in source else f"{source}@{REVISIONS.get(source, 'main')}"
            target = (
                self._cache / f"{hashlib.sha256(f'{name} {classifier}'.encode()).hexdigest()[:16]}-{FORMAT}"
            )
            if not target.exists():
                self._cache.mkdir(parents=True, exist_ok=True)
                if not local:
                    self.status = Status("downloading", share[0] or None, can_search=classifier)
                # The system frees the lock of a killed process, and only a whole folder gets its name.
                with FileLock(target.with_suffix(".lock")):
                    if not target.exists():
                        self._convert(folder if local else self._download(name, share), target, classifier)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise RuntimeError(f"Could not load {source}: {cause}") from error
        return name, target

    def _convert(self, source: Path, target: Path, classifier: bool) -> None:
        from memoryhub.meaning.convert import convert  # Its libraries are needed this once.

        self.status = Status("loading")
        partial = target.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        convert(source, partial, classifier=classifier)
        for path in partial.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        partial.rename(target)

    def _download(self, name: str, share: tuple[float, float]) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        loader = self
        start, end = share

        class Progress(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

            def display(self, *args: Any, **options: Any) -> None:
                # Beside the weights, the other files are too small to count.
                done = self.n / self.total if self.total and self.total > 10_000_000 else 0
                loader.status = replace(loader.status, progress=start + (end - start) * min(done, 1))

        repository, _, revision = name.partition("@")
        paths = [
            hf_hub_download(repository, file, revision=revision, tqdm_class=Progress) for file in SOURCE_FILES
        ]
        return Path(paths[0]).parent
