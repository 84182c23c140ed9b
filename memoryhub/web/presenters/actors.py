"""Actors by the names that people know them by."""

from cachetools.func import ttl_cache

from memoryhub.approvals.models import Rule
from memoryhub.owners.scope import Actor
from memoryhub.web.rules import wording


# A page may name one rule on each of a thousand lines.
@ttl_cache(maxsize=256, ttl=2)
def _rule_name(rule_id: str) -> str:
    rule = Rule.objects.filter(pk=rule_id).first()
    if rule is None:
        return "deleted"
    return f"“{wording.title(rule) or rule.action}”"


def name_of(who: Actor) -> str:
    return _rule_name(who.name) if who.kind == "rule" else who.name


def in_words(label: str) -> str:
    """An actor as plain text, for a message."""
    who = Actor.parse(label)
    return who.name if who.kind == "person" else f"{name_of(who)} ({who.kind})"
