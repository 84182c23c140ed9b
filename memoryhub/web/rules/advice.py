"""Warnings about a rule that could match some call, but probably not the ones that its writer has in mind."""

from collections.abc import Iterator

from memoryhub.approvals.matching.rules import FACT_ACTIONS
from memoryhub.approvals.models import Effect, Rule
from memoryhub.harness import agents
from memoryhub.harness.calling import REPEAT
from memoryhub.harness.dry_run import ACTION_OF_TOOL, BUILT_IN

ONLY_FOR_PEOPLE = ("ask_user", REPEAT)


def warnings(draft: Rule, *, past_actions: set[str]) -> Iterator[str]:
    if draft.effect == Effect.ALLOW and draft.action in ACTION_OF_TOOL:
        reserved = ACTION_OF_TOOL[draft.action]
        yield f"The built-in {draft.action} will still ask. To allow it, name the action {reserved}."
    if draft.effect == Effect.ALLOW and draft.action in ONLY_FOR_PEOPLE:
        yield f"The built-in {draft.action} always waits for a person, whatever allows it."
    if draft.effect == Effect.ALLOW and draft.action in FACT_ACTIONS and not _tests_for_secrets(draft):
        yield "This goes ahead anyway unless an ask or a deny matches, and those beat an allow."

    known_actions = {*past_actions, *BUILT_IN}
    if spelling := _other_spelling(draft.action, known_actions):
        yield f"Capitals count in an action’s name. Did you mean {spelling}?"
    if spelling := _other_spelling(draft.agent, {agent.name for agent in agents.every()}):
        yield f"Capitals count in an agent’s name. The hosted agent is {spelling}."

    if tool := BUILT_IN.get(draft.action):
        names = list(tool.arguments.model_fields)
        for condition in draft.conditions:
            name = condition["argument"].partition(".")[0]
            if name not in (*names, "$"):
                yield f"The built-in {tool.name} has no argument “{name}”. It has: {', '.join(names) or 'none'}."


def _other_spelling(name: str, known: set[str]) -> str | None:
    if name in known:
        return None
    return next((other for other in sorted(known) if other.casefold() == name.casefold()), None)


def _tests_for_secrets(rule: Rule) -> bool:
    return any(condition["op"] == "contains_sensitive" for condition in rule.conditions)
