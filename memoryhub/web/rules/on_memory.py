"""Help with rules on memory itself: what one would have done, and how to widen a rule on a tool into one."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from memoryhub.approvals import analysis, rulebook, rules
from memoryhub.approvals.matching.rules import FACT_FORGET, FACT_WRITE, ConditionTerms, Matcher, matches
from memoryhub.approvals.models import Effect, Rule
from memoryhub.memory.models import Change, ChangeKind, FactVersion, Status
from memoryhub.memory.write import policy
from memoryhub.owners.models import Role, Token
from memoryhub.owners.scope import Actor, Scope

# For each tool: the action that covers the same through every door, and that action's names for its arguments.
COVERING = {
    "write_memory": (FACT_WRITE, {"topic": "topic", "memory": "text"}),
    "update_memory": (FACT_WRITE, {"text": "text"}),
    "forget_memory": (FACT_FORGET, {}),
}
WRITING = (ChangeKind.ADD, ChangeKind.EDIT, ChangeKind.EXTRACT, ChangeKind.IMPORT, ChangeKind.CONSOLIDATE)


@dataclass
class PastWrite:
    version: FactVersion
    change: Change
    action: str
    effect: str


@dataclass
class Preview:
    looked_at: int
    counts: Counter[str]
    writes: list[PastWrite]

    @property
    def more(self) -> int:
        return self.counts.total() - len(self.writes)


def preview(place: rules.Place, draft: Matcher) -> Preview:
    """What this rule by itself would have made of the latest writes and forgettings."""
    looked_at, found = 0, []
    roles = dict(Token.objects.order_by("id").values_list("name", "role"))
    for version, change in _latest(place):
        actor = Actor.parse(change.actor)
        scope = Scope(actor, version.owner, _role_of(actor, change, roles))
        if not policy.is_governed(scope, change.kind):
            continue
        looked_at += 1
        action = FACT_FORGET if version.status == Status.FORGOTTEN else FACT_WRITE
        call = policy.call_for(scope, action, version.topic.title, version.text, change.session)
        found += [PastWrite(version, change, action, match.effect) for match in matches([draft], call)]
    return Preview(looked_at, Counter(each.effect for each in found), found[: analysis.MAX_SHOWN])


def _latest(place: rules.Place) -> list[tuple[FactVersion, Change]]:
    """The versions, of the latest changes, that gave a fact a text or forgot it."""
    changes = Change.objects.all() if isinstance(place, rules.Installation) else place.rows(Change)
    changes = changes.filter(kind__in=(*WRITING, ChangeKind.FORGET, ChangeKind.DELETE_TOPIC)).order_by("-id")
    by_number = {(change.owner_id, change.number): change for change in changes[: analysis.LOOK_BACK]}
    if not by_number:
        return []
    had_the_text = FactVersion.objects.filter(
        fact_id=OuterRef("fact_id"), version=OuterRef("version") - 1, digest=OuterRef("digest")
    )
    versions = FactVersion.objects.filter(
        ~Exists(had_the_text) | Q(status=Status.FORGOTTEN),
        owner_id__in={owner_id for owner_id, _ in by_number},
        number__in={number for _, number in by_number},
    )
    latest = versions.exclude(text="").select_related("topic", "owner").order_by("-id")[: analysis.LOOK_BACK]
    return [(each, by_number[key]) for each in latest if (key := (each.owner_id, each.number)) in by_number]


def _role_of(actor: Actor, change: Change, token_roles: dict[str, str]) -> Role:
    """History does not keep the role, so it is taken from who acted."""
    if actor.kind == "agent" or change.kind == ChangeKind.EXTRACT:
        return Role.AGENT
    if actor.kind == "token":
        return Role(token_roles.get(actor.name, Role.AGENT))
    return Role.REVIEWER


def covering(rule: Rule) -> Rule | None:
    """A draft that does through every door what this rule does for one tool, unless such a rule is in force."""
    if (
        rule.effect == Effect.ALLOW
        or rule.action not in COVERING
        or rule.effective_status != Rule.Status.ACTIVE
    ):
        return None
    action, names = COVERING[rule.action]
    if any(condition["argument"] not in names for condition in rule.conditions):
        return None
    conditions: list[ConditionTerms] = [
        each | {"argument": names[each["argument"]]} for each in rule.conditions
    ]
    draft = Rule(**rule.terms | {"action": action, "conditions": conditions})
    alike = rulebook.in_force().filter(owner_id=rule.owner_id, action=action, effect=rule.effect)
    if any(other.conditions == conditions for other in alike[: analysis.LOOK_BACK]):
        return None
    return draft
