"""Texts as the token ids that a model reads."""

import base64
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MAX_TOKENS = 256
# A longer text is cut before it is tokenized. No token is as long as twelve characters on average.
MAX_CHARACTERS = MAX_TOKENS * 12

# The fields of SentencePiece's file format that are written here, and its kinds of piece.
_SCHEMA = """name: "pieces"
message_type { name: "Piece"
    field { name: "piece" number: 1 type: TYPE_STRING }
    field { name: "score" number: 2 type: TYPE_FLOAT }
    field { name: "type" number: 3 type: TYPE_INT32 } }
message_type { name: "Normalizer" field { name: "charsmap" number: 2 type: TYPE_BYTES } }
message_type { name: "Model"
    field { name: "pieces" number: 1 type_name: "Piece" label: LABEL_REPEATED }
    field { name: "normalizer" number: 3 type_name: "Normalizer" } }"""
_NORMAL, _UNKNOWN, _CONTROL = 1, 2, 3


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]  # For each id, 1 if the model is to take it as part of a pair's second text.


def convert(source: Path, target: Path) -> None:
    """Put what `Tokenizer` needs into the folder `target`, given a `tokenizer.json`."""
    settings = json.loads(source.read_bytes())
    normalizer = settings.get("normalizer") or {}
    steps = {step.get("type"): step for step in normalizer.get("normalizers", [normalizer])}
    plain = "Precompiled" in steps and set(steps) <= {"Precompiled", "Strip", "Replace"}
    if settings["model"].get("type") != "Unigram" or not plain:
        shutil.copyfile(source, target / "tokenizer.json")
        return
    # SentencePiece loads a multilingual vocabulary in a fifth of the time and memory that `tokenizers` takes.
    kinds = {token["id"]: _CONTROL for token in settings["added_tokens"]}
    kinds[settings["model"]["unk_id"]] = _UNKNOWN
    pieces = [
        {"piece": text, "score": score, "type": kinds.get(number, _NORMAL)}
        for number, (text, score) in enumerate(settings["model"]["vocab"])
    ]
    charsmap = base64.b64decode(steps["Precompiled"]["precompiled_charsmap"])
    (target / "pieces.model").write_bytes(_serialized(pieces=pieces, normalizer={"charsmap": charsmap}))
    (target / "template.json").write_text(json.dumps(settings["post_processor"]))


def _serialized(**fields: object) -> bytes:
    """A SentencePiece model. The library's own class for it loads only under the very newest protobuf."""
    from google.protobuf import descriptor_pb2, message_factory, text_format

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Model"](**fields).SerializeToString()


class Tokenizer:
    """A "[SEP]" in a user's text is text, and never a separator."""

    def __init__(self, folder: Path) -> None:
        self._encode: Callable[..., Tokens]
        self._decode: Callable[[list[int]], str]
        if (folder / "pieces.model").exists():
            from sentencepiece import SentencePieceProcessor

            self._pieces = SentencePieceProcessor(model_file=str(folder / "pieces.model"))
            self._template = json.loads((folder / "template.json").read_bytes())
            self._encode, self._decode = self._by_pieces, self._pieces.decode
        else:
            import tokenizers

            tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json")
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(MAX_TOKENS)
            self._compiled = tokenizer.compile()
            self._encode, self._decode = self._by_tokenizers, self._compiled.decode

    def encode(self, item: str | tuple[str, str]) -> Tokens:
        """At most MAX_TOKENS, for a text or a pair. The longer text of a pair is cut first."""
        texts = [item] if isinstance(item, str) else item
        # Both libraries refuse lone surrogates.
        return self._encode(*(text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts))

    def pieces(self, text: str) -> list[str]:
        found = map(self._decode, ([each] for each in self.encode(text).ids[1:-1]))
        return [piece for each in found if (piece := each.strip())]

    def _by_tokenizers(self, *texts: str) -> Tokens:
        encoding = self._compiled.encode(texts if len(texts) > 1 else texts[0], encode_special_tokens=True)
        return Tokens(list(encoding.ids), list(encoding.type_ids))

    def _by_pieces(self, *texts: str) -> Tokens:
        template = self._template["pair" if len(texts) > 1 else "single"]
        room = MAX_TOKENS - len(template) + len(texts)
        first, second = self._pieces.encode(texts[0]), self._pieces.encode("".join(texts[1:]))
        first = first[: max(room - len(second), room // 2)]
        slots = {name: token["ids"] for name, token in self._template["special_tokens"].items()}
        slots |= {"A": first, "B": second[: room - len(first)]}
        tokens = Tokens([], [])
        for step in template:
            [slot] = step.values()
            ids = slots[slot["id"]]
            tokens.ids.extend(ids)
            tokens.types.extend([slot["type_id"]] * len(ids))
        return tokens
