"""Rules and calls as people read them."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import regex

from memoryhub.approvals import lines
from memoryhub.approvals.matching.rules import ConditionTerms
from memoryhub.approvals.matching.values import WHOLE
from memoryhub.approvals.models import Approval, RuleState
from memoryhub.approvals.presets import PRESETS

OPS = {
    "equals": "is",
    "one_of": "is one of",
    "glob": "matches the pattern",
    "regex": "matches the regex",
    "at_most": "is at most",
    "at_least": "is at least",
    "path_under": "is a path under",
    "command_prefix": "is a command starting with",
    "contains_sensitive": "contains sensitive data",
}
ACTIONS = {
    "memory.merge": "Merge facts",
    "memory.rewrite": "Rewrite a topic",
    "memory.replace": "Replace an outdated fact",
    "memory.delete_topic": "Delete a topic",
    "plan.approve": "Carry out a plan",
    "fact.write": "Store a fact",
    "fact.forget": "Forget a fact",
}
UNSEEN = regex.compile(r"(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]")
BRIEF_ARGUMENTS = 6
BRIEF_NAME_LENGTH = 60
BRIEF_LENGTH = 300
BRIEF_LINES = 4


def title(rule: RuleState) -> str:
    """A preset's name, for a rule that says just what it does."""
    if rule.session or rule.agent:
        return ""
    terms = {"action": rule.action, "effect": rule.effect, "conditions": rule.conditions}
    return next((preset.title for preset in PRESETS if preset.terms == terms), "")


def revealed(text: str) -> str:
    """Invisible and reordering characters as escapes, so that what is approved is what was seen."""
    return UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text)


def typed(value: object) -> str:
    """A value as it is typed and shown: JSON, except for a string that could not be taken for anything else."""
    if isinstance(value, str) and value and value == revealed(value).strip():
        try:
            json.loads(value)
        except (ValueError, RecursionError):
            return value
    return _as_json(value)


def _as_json(value: object) -> str:
    return revealed(json.dumps(value, ensure_ascii=False))


def on_one_line(value: object) -> str:
    """Like `typed`, but a text of several lines is quoted, so that it is not taken for several values."""
    text = typed(value)
    return _as_json(value) if "\n" in text else text


def _needs_quotes(text: str) -> bool:
    return "\n" in text or text != revealed(text).strip() or text != unquoted(text)


def as_typed(text: str) -> str:
    """Show a pattern or a name as the form takes it."""
    return _as_json(text) if _needs_quotes(text) else text


def unquoted(line: str) -> str:
    """Do the reverse of `as_typed`. Quotes are part of the text, unless it could not be typed without them."""
    line = lines.trimmed(line)
    inner = lines.json_or_text(line) if line.startswith('"') else line
    if isinstance(inner, str) and inner != line and _needs_quotes(inner):
        return inner
    return line


def shown(value: object) -> str:
    """Like `typed`, but a text of several lines is never put on one."""
    return revealed(value) if isinstance(value, str) and "\n" in value.strip() else typed(value)


@dataclass(frozen=True)
class ShownCondition:
    argument: str
    says: str
    values: list[str]


def condition(given: ConditionTerms) -> ShownCondition:
    op = given["op"]
    values = lines.values_of(given)
    if op == "command_prefix":
        texts = [revealed(line) for value in values for line in lines.split(str(value))]
    elif op in lines.PATTERN_OPS:
        texts = [as_typed(str(value)) for value in values]
    else:
        texts = [on_one_line(value) for value in values]
    if given["argument"] == WHOLE and op == "equals":
        return ShownCondition("", "the arguments are exactly", texts)
    return ShownCondition(given["argument"], OPS[op], texts)


class BriefArgument(NamedTuple):
    name: str
    text: str
    is_cut: bool


@dataclass(frozen=True)
class Brief:
    """As much of a call's arguments as fits a row."""

    arguments: list[BriefArgument]
    more: int

    @property
    def whole(self) -> bool:
        return not self.more and not any(argument.is_cut for argument in self.arguments)


def brief(approval: Approval) -> Brief:
    arguments = list(approval.final_arguments.items())
    rows = []
    for name, value in arguments[:BRIEF_ARGUMENTS]:
        full_name = typed(name)
        full_text = shown(value)
        text = "\n".join(full_text[:BRIEF_LENGTH].split("\n")[:BRIEF_LINES])
        is_cut = len(full_name) > BRIEF_NAME_LENGTH or text != full_text
        rows.append(BriefArgument(full_name[:BRIEF_NAME_LENGTH], text, is_cut))
    return Brief(rows, more=len(arguments) - len(rows))
