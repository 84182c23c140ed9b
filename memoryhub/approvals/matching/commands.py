"""Whether a command line runs a given command. An allow reads it literally; a deny also looks inside wrappers."""

import itertools
import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from memoryhub.approvals.matching.shell import Script, Words, parse
from memoryhub.approvals.matching.values import Truth

Prefix = tuple[str, ...]

# These only print or read their arguments. Any other program might run one, as `uv` and `docker` do.
NON_EXECUTING = {
    "echo",
    "cat",
    "ls",
    "cd",
    "pwd",
    "grep",
    "head",
    "tail",
    "wc",
    "which",
    "touch",
    "mkdir",
    "diff",
}
# These run the command that follows.
WRAPPERS = {"sudo", "doas", "env", "command", "builtin", "exec", "nohup", "nice", "ionice", "time", "timeout"}
WRAPPERS |= {"stdbuf", "setsid", "busybox", "strace", "!"}
# These wrappers take an operand first, so it is not known where their command begins.
LOOSE_WRAPPERS = {"watch", "chroot", "flock", "ssh", "coproc", "taskset", "script"}
WRAPPERS |= LOOSE_WRAPPERS
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "ash", "csh", "tcsh"}
# What these run comes from their input, or is given another name.
OPAQUE = SHELLS | {"xargs", "parallel", "eval", "source", ".", "alias", "trap", "hash", "su", "enable"}
MAX_NESTING = 8
MAX_MENTIONS = 16

WRAPPER_OPERAND = re.compile(r"\w+=.*|[\d.]+[smhd]?", re.DOTALL)
TOKEN = re.compile(r"[^\s;&|()<>`,=!\[\]{}]+")


def covers(prefixes: list[Prefix], line: str) -> Truth:
    """Whether the line is plain and each of its commands starts, word for word, with one of the prefixes."""
    script = parse(line)
    if script is None or not script.plain or not script.commands:
        return Truth.UNKNOWN
    return Truth.of(all(any(words[: len(p)] == p for p in prefixes) for words in script.commands))


def program(word: str) -> str:
    """The name under which any path or spelling of a program is compared."""
    return word.rpartition("/")[2].casefold().removesuffix(".exe")


def _tokens(words: Words) -> Words:
    """The arguments cut into what would be words if one of them were run as code."""
    tokens: list[str | None] = []
    for before, word in itertools.pairwise(words):
        if word is None:
            tokens.append(None)
        elif not (before in ("-m", "-am", "--message") and " " in word):  # A commit message is prose.
            tokens += TOKEN.findall(re.sub(r"['\"\\]", "", word))
            if re.search(r"['\"]", word):
                tokens += TOKEN.findall(re.sub(r"['\"\\]", " ", word))
    return tuple(tokens)


def _inner_script(name: str, words: Words) -> Script | None:
    """What a wrapper, `sh -c` or `eval` certainly runs."""
    rest = words[1:]
    if name in WRAPPERS:
        start = next(
            (i for i, word in enumerate(rest) if not WRAPPER_OPERAND.fullmatch(word or "")), len(rest)
        )
        command = rest[start:]
        # After an option, the option's value cannot be told from the command.
        if name in LOOSE_WRAPPERS or (command and _is_option(command[0] or "")):
            return None
        return Script((command,), plain=True)
    if name in SHELLS and len(rest) == 2 and re.fullmatch(r"-[elux]*c", rest[0] or "") and rest[1]:
        return parse(rest[1])
    if name == "eval" and None not in rest:
        return parse(" ".join(map(str, rest)))
    if name == "xargs" and rest and rest[0] in NON_EXECUTING:
        return Script((rest,), plain=True)
    return None


def _commands_run(script: Script | None, depth: int) -> Iterator[tuple[Words, Truth]]:
    """Every command that the script runs (YES) or might run (UNKNOWN).

    `(None,)` stands for any command at all, and a first word of "" for one that may begin at any later word.
    """
    if script is None or depth > MAX_NESTING:
        yield (None,), Truth.UNKNOWN
        return
    if script.inputs and not all(words[0] in NON_EXECUTING for words in script.commands if words):
        yield ("", *_tokens(("", *script.inputs))), Truth.UNKNOWN
    for words in filter(None, script.commands):
        yield words, Truth.YES
        name = program(words[0] or "")
        if words[0] is None or name in NON_EXECUTING:
            continue
        if inner := _inner_script(name, words):
            yield from _commands_run(inner, depth + 1)
            continue
        tokens = _tokens(words)
        names = {program(token) for token in tokens if token} - {"."}
        runs_arguments = name in WRAPPERS or not names.isdisjoint(("-exec", "-execdir", "-ok"))
        if name in OPAQUE or (runs_arguments and (None in tokens or names & OPAQUE)):
            yield (None,), Truth.UNKNOWN
        elif tokens:
            yield ("", *tokens), Truth.UNKNOWN


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+")) and len(word) > 1


def _values(word: str) -> list[str]:
    return TOKEN.findall(word.partition("=")[2])


def _might_have_option(option: str, given: list[str]) -> bool:
    """Options come in any order, clustered or abbreviated, and a short one is often a long one's initial."""
    long = [word[2:].partition("=")[0] for word in given if word.startswith("--") and word != "--"]
    short = "".join(word[1:] for word in given if not word.startswith("--")).lower()
    if not option.startswith("--"):
        return set(option[1:].lower()) <= set(short) | {name[:1] for name in long}
    name = option[2:].partition("=")[0]
    return name[:1] in short or any(name.startswith(other) or other.startswith(name) for other in long)


def _might_have_arguments(wanted: Prefix, given: Words) -> bool:
    """Whether the words could mean the same once options are moved: `-C x push` for `push`."""
    operands = [word for word in wanted if not _is_option(word)]
    may_be_value = False
    for word in given:
        if word is None:
            return True
        if not operands:
            break
        # An option's value can name the operand too, as in `git -c alias.p=push p`.
        if word == operands[0] or ((may_be_value or _is_option(word)) and operands[0] in _values(word)):
            operands.pop(0)
        elif not (may_be_value or _is_option(word)):
            return False
        may_be_value = _is_option(word) and "=" not in word
    options = [word for word in given if word and _is_option(word)]
    return not operands and (
        None in given or all(_might_have_option(word, options) for word in wanted if _is_option(word))
    )


def _starts(prefix: Prefix, words: Words) -> Truth:
    name, first = program(prefix[0]), words[0]
    if first is None:
        return Truth.UNKNOWN
    if first == "":
        mentions = [i for i, word in enumerate(words) if word and program(word) == name]
        too_many = len(mentions) > MAX_MENTIONS
        return Truth.possible(too_many or any(_starts(prefix, words[i:]) for i in mentions))
    if program(first) != name:
        return Truth.NO
    if words[1 : len(prefix)] == prefix[1:]:
        return Truth.YES
    return Truth.possible(_might_have_arguments(prefix[1:], words[1:]))


@lru_cache(maxsize=32)
def commands_run(line: str) -> list[tuple[Words, Truth]]:
    return list(_commands_run(parse(line), 0))


def runs(prefixes: list[Prefix], line: str) -> Truth:
    """Whether any command that the line leads to starts with one of the prefixes."""
    found = (min(sure, _starts(prefix, words)) for words, sure in commands_run(line) for prefix in prefixes)
    return max(found, default=Truth.NO)


def keys(prefix: Prefix) -> list[Hashable]:
    """A line that might run the prefix has one of these among its `probes`."""
    name = program(prefix[0])
    return [next((word for word in prefix[1:] if not _is_option(word)), name), (name, None)]


def probes(line: str) -> set[Hashable] | None:
    """Return the keys to look up for a line, or None if the line might run anything."""
    found: set[Hashable] = set()
    for words, _ in commands_run(line):
        if words[0] is None:
            return None
        open_ended = None in words
        for word in filter(None, words):
            found |= {word, program(word), *_values(word)}
            if open_ended:
                found.add((program(word), None))
    return found
