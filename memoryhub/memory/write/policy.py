"""What the rules on memory, and the default hold of secrets, say of a draft.

Every draft is judged here unless it is exempt, so a new way of writing is covered without doing anything.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memoryhub import sensitive
from memoryhub.approvals import rulebook
from memoryhub.approvals.matching.ops import ContainsSensitive
from memoryhub.approvals.matching.rules import ALLOW, ASK, DENY, FACT_FORGET, FACT_WRITE, Call, Match, Matcher
from memoryhub.core.errors import Forbidden, Recorded
from memoryhub.memory.models import Cause, ChangeKind, Fact, Status, Topic
from memoryhub.memory.write.draft import Draft
from memoryhub.owners.scope import Scope

# These changes only bring back or tidy what was stored before.
EXEMPT_KINDS = (ChangeKind.UNDO, ChangeKind.RESTORE, ChangeKind.SWEEP, ChangeKind.RECHECK, ChangeKind.ERASE)
CAUSE_OF_KIND = {
    sensitive.Kind.CREDENTIAL: Cause.CREDENTIAL,
    sensitive.Kind.CARD_NUMBER: Cause.CARD_NUMBER,
    sensitive.Kind.NATIONAL_ID: Cause.NATIONAL_ID,
}
DENIED_WRITE = "A rule does not allow this to be stored."
DENIED_SUMMARY = "The summary seems to have a secret, or a rule does not allow it."
DENIED_TITLE = "The title seems to have a secret, or a rule does not allow it."
DENIED_FORGETTING = "A rule does not allow this to be forgotten, so nothing was changed."


class DeniedByRule(Forbidden, Recorded):
    pass


@dataclass(frozen=True)
class Ruling:
    """What is to become of one text or one forgetting."""

    # The id of the rule that denies it, if one does.
    denied_by: str = ""
    asks: bool = False
    # The cause for which to hold a text that has a secret.
    secret: str = ""

    def cause_to_hold(self, given: str = "") -> str:
        """`given` is any other cause that the text has."""
        return self.secret or given or (Cause.POLICY if self.asks else "")


def is_governed(scope: Scope, kind: str) -> bool:
    """Rules bind tokens, jobs and imports. They do not bind what a person does in the dashboard."""
    in_person = scope.actor.kind == "person" and scope.speaks_for_person and kind != ChangeKind.IMPORT
    return not in_person and kind not in EXEMPT_KINDS


def call_for(scope: Scope, action: str, topic: str, text: str, session: str) -> Call:
    return Call(action, {"topic": topic, "text": text, "role": scope.role.value}, session, scope.actor.name)


class Policy:
    """Judges the texts and forgettings of one draft. `record` then stores what the rules decided."""

    def __init__(self, draft: Draft) -> None:
        self._scope = draft.scope
        self._session = draft.session
        self._governed = is_governed(draft.scope, draft.kind) and not draft.for_erasure
        self._rulebook = rulebook.of(draft.scope) if self._governed else rulebook.EMPTY
        self._used: list[Matcher] = []
        self._denials: Counter[tuple[str, str]] = Counter()
        self._titles: dict[str, str] = {}
        self._denials_of_title: dict[str, list[Match]] = {}

    def on_write(self, topic: str | Topic, text: str, section: Sequence[str] = ()) -> Ruling:
        """A heading reaches a model with its fact, so it is judged as a text too."""
        title = topic if isinstance(topic, str) else topic.title
        found = [match for each in (text, *section) for match in self._matching(FACT_WRITE, title, each)]
        secrets = sensitive.kinds_in("\n".join([title, *section, text]))
        # A secret is let through only by an allow that names its kind.
        allowed = {kind for match in found if match.effect == ALLOW for kind in _kinds_named_by(match.rule)}
        cause = next((CAUSE_OF_KIND[kind] for kind in secrets if kind not in allowed), "")
        return self._decide(FACT_WRITE, found + self._denying_title(title), cause)

    def on_edit(self, fact: Fact, *, move_to: str, text: str, section: Sequence[str]) -> Ruling:
        return self.on_write(move_to or self._title_of(fact), text, section)

    def on_forgetting(self, fact: Fact) -> Ruling:
        """A reviewer who keeps a held fact out is deciding what a rule may have asked."""
        if not self._rulebook or (self._scope.speaks_for_person and fact.status == Status.HELD):
            return Ruling()
        return self._decide(FACT_FORGET, self._matching(FACT_FORGET, self._title_of(fact), fact.text))

    def denies_summary(self, title: str, summary: str) -> bool:
        """A summary is no fact that could be held, so a secret in it counts as a deny."""
        if not (self._governed and summary):
            return False
        ruling = self.on_write(title, summary)
        return bool(ruling.denied_by or ruling.secret)

    def denies_title(self, title: str) -> bool:
        """A topic's new title reaches a model as its summary does."""
        return self.denies_summary(title, title)

    def _title_of(self, fact: Fact) -> str:
        if fact.topic_id not in self._titles:
            self._titles[fact.topic_id] = fact.topic.title
        return self._titles[fact.topic_id]

    def _denying_title(self, title: str) -> list[Match]:
        if title not in self._denials_of_title:
            found = self._matching(FACT_WRITE, title, title)
            self._denials_of_title[title] = list(filter(_denies_secrets, found))
        return self._denials_of_title[title]

    def _matching(self, action: str, title: str, text: str) -> list[Match]:
        if not self._rulebook:
            return []
        return self._rulebook.matching(call_for(self._scope, action, title, text, self._session))

    def _decide(self, action: str, found: list[Match], secret: str = "") -> Ruling:
        if not found:
            return Ruling(secret=secret)
        deciding = min(found, key=lambda match: (DENY, ASK, ALLOW).index(match.effect))
        if not deciding.uncertain:
            self._used.append(deciding.rule)
        if deciding.effect == DENY:
            self._denials[action, deciding.rule.id] += 1
            return Ruling(denied_by=deciding.rule.id)
        return Ruling(asks=deciding.effect == ASK, secret=secret)

    def record(self) -> None:
        """Call this in the draft's transaction. A rule that runs out within a draft still holds for all of it."""
        for rule in self._used:
            rulebook.spend(rule)
        for (action, rule_id), count in self._denials.items():
            self._scope.record(f"{action}.denied", rule=rule_id, count=count)

    @property
    def denied_a_forgetting(self) -> bool:
        return any(action == FACT_FORGET for action, _ in self._denials)


def _kinds_named_by(rule: Matcher) -> list[sensitive.Kind]:
    tests = [condition.op for condition in rule.conditions]
    return [kind for test in tests if isinstance(test, ContainsSensitive) for kind in test.kinds]


def _denies_secrets(match: Match) -> bool:
    """Such a rule also covers a title, in which a value could otherwise be stored."""
    return match.effect == DENY and bool(_kinds_named_by(match.rule))
