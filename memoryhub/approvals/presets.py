"""Rules that many installations want, ready to add."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from memoryhub.approvals import lines
from memoryhub.approvals.matching.rules import (
    ALLOW,
    ASK,
    DELETE_TOPIC,
    DENY,
    FACT_FORGET,
    FACT_WRITE,
    ConditionTerms,
)
from memoryhub.sensitive import SECRET, Kind

FROM_AN_AGENT = ConditionTerms(argument="role", op="equals", value="agent")


class Terms(TypedDict):
    action: str
    effect: str
    conditions: list[ConditionTerms]


@dataclass(frozen=True)
class Preset:
    action: str
    effect: str
    title: str
    hint: str
    conditions: Sequence[ConditionTerms] = ()

    @property
    def terms(self) -> Terms:
        return Terms(action=self.action, effect=self.effect, conditions=list(self.conditions))


def text_contains(*kinds: Kind) -> list[ConditionTerms]:
    return [lines.condition_with("text", "contains_sensitive", [kind.value for kind in kinds])]


HOLD_AGENT_FACTS = Preset(
    FACT_WRITE,
    ASK,
    "Hold every new fact from an agent",
    "No model gets it until a person lets it in.",
    [FROM_AN_AGENT],
)
APPLY_MERGES = Preset(
    "memory.merge",
    ALLOW,
    "Apply merges that lose nothing",
    "Duplicates are merged without asking. Flagged merges and verified facts still wait for you.",
)
APPLY_REWRITES = Preset(
    "memory.rewrite",
    ALLOW,
    "Apply rewrites that lose nothing",
    "Reworded facts are applied when the check finds nothing lost or invented. Each can be undone.",
)
PRESETS = (
    APPLY_MERGES,
    APPLY_REWRITES,
    Preset(
        "memory.replace",
        ALLOW,
        "Replace facts that the hosted model finds outdated",
        "The later fact takes the earlier one's place. Verified facts still wait for you. Each can be undone.",
    ),
    Preset(DELETE_TOPIC, DENY, "Never let agents delete a topic", "They are refused without asking."),
    Preset(
        FACT_WRITE,
        DENY,
        "Never store card numbers, national ids or credentials",
        "They are refused, however they arrive. Without this rule they are held for review.",
        text_contains(*SECRET),
    ),
    Preset(
        FACT_WRITE,
        ASK,
        "Hold bank accounts, e-mail addresses and phone numbers",
        "A fact that has one waits for a person.",
        text_contains(Kind.IBAN, Kind.EMAIL, Kind.PHONE),
    ),
    HOLD_AGENT_FACTS,
    Preset(
        FACT_FORGET,
        ASK,
        "Ask before an agent forgets a fact",
        "The fact is held, and a person forgets it or lets it back in.",
        [FROM_AN_AGENT],
    ),
)
