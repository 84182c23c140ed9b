"""How a text falls into sentences and clauses, in any script. Nothing here calls a model."""

from collections.abc import Collection

import regex
import sentencex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

# The segmenter keeps a quotation or a bracket whole, however many sentences it holds.
_ENCLOSING = regex.compile(r"""["“”„«»「」()\[\]{}<>*]|-(?=-)|(?<=-)-|(?<!\w)['‘’]|['’](?!\w)""")
# The segmenter also wants a capital after a stop, which chats and markup often lack.
_OPENING = regex.compile(r"(?<=[.!?] {1,4})[\p{Ll}\p{S}\p{Pd}]")
_CLOSING = regex.compile(r"""["”»」)\]}*'’]*""")
# "And", "but" and "because". The shortest, such as Polish "i", are words of other languages too, and are left out.
_CONJUNCTIONS = """and but because so although though whereas while who und aber weil y pero porque et mais car
    e ma perché mas en maar omdat och men oraz ale ponieważ ve ama çünkü dan tetapi và nhưng и но а і але
    και αλλά ولكن لكن لأن और लेकिन क्योंकि 그리고 하지만""".split()
_CONJUNCTION = rf"(?:{'|'.join(_CONJUNCTIONS)})"
# Korean joins clauses with a verb ending, and Arabic with a letter before the next verb.
_JOINT = regex.compile(
    rf",?\s{_CONJUNCTION}\s|;\s|[，；、]|\s[-–—|]+\s|—|(?<=\p{{Hangul}}(?:고|지만|며)),?\s|،?\sو(?=[يتل])"
)
_AND = regex.compile(r",? (?:and|und|y|et|e|en|и) |; |[，；]")
_PAUSE = regex.compile(rf"{_JOINT.pattern}|[,:،](?:\s|$)|[()\"\[\]{{}}：]|\\n")
MARKUP = regex.compile(r"[`*\[\]()（）|—→_/=#<>{}]|[:：](?!\d)|\s[-–+]\s|\p{Extended_Pictographic}")
_FULL_STOP = regex.compile(r"\p{Sentence_Terminal}$")
_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
# A clause of fewer words is taken for an item of a list.
SHORTEST_CLAUSE = 3

# Both default models were trained on languages in these scripts. A lone letter of another is a symbol.
_UNTRAINED = regex.compile(
    r"[[\p{L}\p{M}]--[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Han}\p{Hiragana}"
    r"\p{Katakana}\p{Hangul}\p{Thai}\p{Common}\p{Inherited}]]{2}",
    regex.V1,
)


def in_known_script(text: str) -> bool:
    """Whether the models know every script in the text."""
    return text.isascii() or not _UNTRAINED.search(text)


def is_prose(text: str) -> bool:
    """Whether the text ends as a sentence does and has no markup, unlike a heading or a terse note."""
    return bool(_FULL_STOP.search(text)) and not MARKUP.search(text)


def with_full_stop(text: str) -> str:
    return text if _FULL_STOP.search(text) else f"{text}."


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as a word."""
    return len(_WORD.findall(text))


def sentences(text: str) -> list[str]:
    """The text's sentences and lines, without the space between them. Each is a substring of the text."""
    found = []
    for line in text.splitlines():
        # The copy is as long as the line, so that its positions are the line's.
        bare = _OPENING.sub("X", _ENCLOSING.sub(" ", line)).encode(errors="replace").decode()
        start = at = 0
        for piece in sentencex.segment("en", bare):
            at = bare.find(piece.strip(), at) + len(piece.strip())
            closing = _CLOSING.match(line, at)
            end = closing.end() if closing else at
            found.append(line[start:end])
            start = max(start, end)
        found.append(line[start:])
    return [sentence for piece in found if (sentence := piece.strip())]


def independent_clauses(sentence: str) -> list[str]:
    """The parts between a sentence's conjunctions, where each has the words to be a statement."""
    found, start = [], 0
    joints = list(_JOINT.finditer(sentence))
    ends = [joint.start() for joint in joints[1:]] + [len(sentence)]
    for joint, end in zip(joints, ends, strict=False):
        before, after = sentence[start : joint.start()], sentence[joint.end() : end]
        if min(word_count(before), word_count(after)) >= SHORTEST_CLAUSE:
            found.append(before.strip())
            start = joint.end()
    return [*found, sentence[start:].strip()]


def claims(text: str) -> list[str]:
    """The text's sentences, each followed by its independent clauses. Each is a substring of the text.

    The clauses are found without a grammar. A later one may lack its subject, or be a long item of a list.
    """
    found = (claim for sentence in sentences(text) for claim in (sentence, *independent_clauses(sentence)))
    return list(dict.fromkeys(found))


def is_joined(text: str, statements: Collection[str]) -> bool:
    """Whether the text is some of these statements, as they are, with only "and" or a stop between them."""
    starts = [0]
    for joint in _AND.finditer(text):
        if any(text[start : joint.start()] in statements for start in starts):
            starts.append(joint.end())
    return any(text[start:] in statements for start in starts)


def runs_of_clauses(sentence: str) -> set[str]:
    """Each stretch of the sentence that starts and ends at a conjunction, or where the sentence does."""
    joints = list(_JOINT.finditer(sentence))[:20]
    starts, ends = [0, *(each.end() for each in joints)], [*(each.start() for each in joints), len(sentence)]
    return {sentence[start:end] for start in starts for end in ends if start < end}


def phrases(sentence: str) -> list[str]:
    """The parts of a sentence between all its commas, brackets and conjunctions, however short."""
    return [phrase for piece in _PAUSE.split(" ".join(sentence.split())) if (phrase := piece.strip())]


def passages(text: str, size: int = 60) -> list[str]:
    """The text itself, or overlapping runs of `size` words if it is too long for a model to read at once."""
    spans = [word.span() for word in _WORD.finditer(text)]
    if len(spans) <= size:
        return [text]
    step = size * 3 // 4
    runs = (spans[start : start + size] for start in range(0, len(spans) - size + step, step))
    return [text[run[0][0] : run[-1][1]] for run in runs]
