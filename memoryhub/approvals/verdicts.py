"""What the rules say of a call."""

from dataclasses import dataclass
from typing import Any

from memoryhub.approvals import rulebook
from memoryhub.approvals.matching.rules import Call, Match, Matcher, matches
from memoryhub.approvals.matching.values import canonical
from memoryhub.approvals.models import Effect
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.owners.scope import Scope

ARGUMENTS_LIMIT = 4_000_000
ATTEMPTS = 25


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    rule_id: str | None = None
    uncertain: bool = False
    """An ask or a deny might match, but the arguments do not tell."""

    @property
    def allowed(self) -> bool:
        return self.effect == Effect.ALLOW


def valid_name(name: str, what: str, *, required: bool = False) -> str:
    """A name that looked like another would slip past a deny, and mislead whoever reads the request."""
    if not limits.checked(name, what, limits.KEY, required=required).isprintable() or name != name.strip():
        raise Invalid(f"The {what} has an invisible character, or space at an end.")
    return name


def valid_arguments(arguments: dict[str, Any]) -> str:
    """Check a call's arguments, and return their canonical JSON."""
    try:
        text = canonical(arguments)
    except (TypeError, ValueError, RecursionError):
        raise Invalid("The arguments are not JSON.") from None
    limits.parse_json(limits.checked(text, "JSON of the arguments", ARGUMENTS_LIMIT))
    return text


def _deciding_match(
    scope: Scope, call: Call, needs_person: bool, draft: Matcher | None = None
) -> Match | None:
    found = rulebook.matching(scope, call)
    if draft:
        found = matches([draft, *(match.rule for match in found if match.rule.id != draft.id)], call)
    if not found or (needs_person and found[0].effect == Effect.ALLOW):
        return None
    return found[0]


def _verdict(match: Match | None, default: Effect, needs_person: bool) -> Verdict:
    if match:
        return Verdict(Effect(match.effect), match.rule.id, match.uncertain)
    return Verdict(Effect.ASK if needs_person else default)


def consult(
    scope: Scope,
    call: Call,
    *,
    default: Effect = Effect.ASK,
    needs_person: bool = False,
    draft: Matcher | None = None,
) -> Verdict:
    """Find what the rules would say. This writes nothing and spends no use, so it permits nothing either.

    A `draft` counts as one more rule, or as the next version of the rule with its id.
    """
    return _verdict(_deciding_match(scope, call, needs_person, draft), default, needs_person)


def take(scope: Scope, call: Call, *, default: Effect = Effect.ASK, needs_person: bool = False) -> Verdict:
    """What the rules say, with a use of the deciding one spent. Call inside `writing()`."""
    for _ in range(ATTEMPTS):
        match = _deciding_match(scope, call, needs_person)
        # An uncertain match spends nothing, or malformed calls could use up a deny.
        if match is None or match.uncertain or rulebook.spend(match.rule):
            return _verdict(match, default, needs_person)
    raise Conflict("The rules kept changing while the call was checked. Try again.")
