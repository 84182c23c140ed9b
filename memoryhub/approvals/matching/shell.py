"""Reads a command line into the simple commands that a shell would run.

The grammar is tree-sitter's, which was made for editors and departs from bash in corners: it joins a line
that starts with a backslash to the one before, for example. So a reading counts only when every byte of the
line is accounted for.
"""

import itertools
import re
import shlex
from dataclasses import dataclass
from functools import lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

BASH = Language(tree_sitter_bash.language())
MAX_LINE_LENGTH = 10_000
MAX_HEREDOCS = 8

Words = tuple[str | None, ...]
"""A command's words without their quoting. None is known only at run time, and may become several words."""

PLAIN = {"program", "list", "pipeline", "subshell", "negated_command", "comment"}
LITERAL = {"command_name", "word", "number", "raw_string", "string", "string_content", "concatenation"}
PLAIN |= LITERAL | {"command", "brace_expression"}
COMMANDS = {"command", "declaration_command", "unset_command"}
REDIRECTS = {"file_redirect", "herestring_redirect"}
UNBROKEN = {"concatenation", "command_name", "variable_assignment", "simple_expansion", "translated_string"}
# Text inside these need not belong to a child node.
QUOTES = {"string", "heredoc_body", "heredoc_redirect"}

# The grammar's scanner indexes C tables by code point. To bash, any such byte is just part of a word.
ASCII = bytes(range(128)) + b"_" * 128
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# The scanner keeps open here-documents in a small fixed buffer, so only short, simple delimiters get to it.
HEREDOC = re.compile(r"(?<!<)<<(?!<)(-?[ \t]*(['\"]?)[A-Za-z0-9_]{1,40}\2(?![^ \t\n]))?")
ESCAPE = re.compile(r"\\[^\n]")


@dataclass(frozen=True)
class Script:
    commands: tuple[Words, ...]
    plain: bool
    """Only commands and the operators between them: no substitution, redirection, assignment or loop."""
    inputs: tuple[str, ...] = ()
    """Text that commands get other than as arguments: assignments, here-documents and here-strings."""


class _Misread(Exception):
    """The grammar may have read the line differently from bash."""


def _is_plain(node: Node) -> bool:
    if node.is_named:
        return node.type in PLAIN
    return node.type not in ("$", "((")


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.source = source

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode()

    def gap(self, start: int, end: int) -> bytes:
        gap = self.source[start:end].replace(b"\\\n", b"")
        if gap.strip(b" \t\n") or (start < end and not gap and start and end < len(self.source)):
            raise _Misread
        return gap

    def check(self, node: Node, children: list[Node]) -> None:
        """Refuse the places where the grammar is known to see something other than bash does."""
        if node.type not in QUOTES:
            for before, after in itertools.pairwise(children):
                gap = self.gap(before.end_byte, after.start_byte)
                if gap and node.type in UNBROKEN:
                    raise _Misread
                if node.type in COMMANDS | REDIRECTS and b"\n" in gap:
                    raise _Misread
                if not gap and node.type in COMMANDS and after.type not in REDIRECTS:
                    raise _Misread
                if not gap and after.type == "comment":
                    raise _Misread
        # Words after a redirection belong to the command, but the grammar gives them to the redirection.
        if len(node.children_by_field_name("destination")) > 1:
            raise _Misread
        if node.type == "heredoc_redirect":
            self.check_heredoc(node, {child.type: self.text(child) for child in children})
        if node.type == "word" and re.search(r"[ \t\n`'\"]|\$[({]", ESCAPE.sub("", self.text(node))):
            raise _Misread
        # To bash, `[` is an ordinary command and `=~` an ordinary word, which an operator ends.
        loose = node.type in ("regex", "extglob_pattern") or (children and children[0].type == "[")
        if loose and re.search(r"[`;&|(\n]", self.text(node)):
            raise _Misread
        if node.type == "command_substitution" and children[0].type != "$(":
            inside = self.text(node).strip().removeprefix("`").removesuffix("`")
            if re.search(r"[\\`]", inside):
                raise _Misread
        if node.type == "concatenation" and "``" in (child.type for child in children):
            raise _Misread

    def check_heredoc(self, node: Node, parts: dict[str, str]) -> None:
        expands = parts["heredoc_start"][0] not in "'\""
        if node.child_by_field_name("argument") or (
            expands and re.search(r"`|\$\(|\\\n", parts.get("heredoc_body", ""))
        ):
            raise _Misread

    def is_literal(self, node: Node) -> bool:
        if node.type == "word":
            return not re.search(r"[*?\[{$]", ESCAPE.sub("", self.text(node)))
        if node.type == "string":
            return not re.search(r"[$`]|\\\n", self.text(node))
        if node.type in LITERAL:
            return all(self.is_literal(child) for child in node.children)
        return not node.is_named and "$" not in node.type

    def word(self, node: Node) -> str | None:
        if not self.is_literal(node):
            return None
        try:
            [word] = shlex.split(self.text(node))
        except ValueError:
            raise _Misread from None
        return word

    def read(self) -> Script:
        root = Parser(BASH).parse(self.source.translate(ASCII)).root_node
        if root.has_error:
            raise _Misread
        if root.children:
            self.gap(0, root.children[0].start_byte)
            self.gap(root.children[-1].end_byte, len(self.source))
        commands, inputs = [], []
        plain = True
        waiting = [root]
        while waiting:
            node = waiting.pop()
            children = node.children
            self.check(node, children)
            plain &= _is_plain(node)
            if node.type in COMMANDS:
                words = [child for child in children if child.type not in {*REDIRECTS, "variable_assignment"}]
                commands.append(tuple(self.word(child) for child in words))
            if node.type in ("variable_assignment", "heredoc_body", "herestring_redirect"):
                inputs.append(self.text(node))
            waiting += reversed(children)
        return Script(tuple(commands), plain, tuple(inputs))


@lru_cache(maxsize=32)
def parse(line: str) -> Script | None:
    """The line's commands, nested ones included, or None where it cannot be read with certainty."""
    if len(line) > MAX_LINE_LENGTH or CONTROL.search(line):
        return None
    heredocs = HEREDOC.findall(line)
    if len(heredocs) > MAX_HEREDOCS or not all(delimiter for delimiter, _ in heredocs):
        return None
    try:
        return _Reader(line.encode()).read()
    except _Misread:
        return None
