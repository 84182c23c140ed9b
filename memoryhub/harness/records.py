"""Removing step records, or parts of them, once what they hold is out of date."""

from memoryhub.harness.models import StepRecord
from memoryhub.memory.models import Fact
from memoryhub.owners.scope import Scope

# This ends the key of a briefing that a provider gave for the user's input.
FOR_INPUT = ".input"


def drop_outdated_recalls(scope: Scope, session_id: str) -> None:
    """Take back each earlier block of memory that shows a fact which has changed since.

    Call this only between runs, since within a run each request must begin with the one before.
    """
    records = list(
        scope.rows(StepRecord).filter(message__session_id=session_id).exclude(fact_ids=[]).defer("reply")
    )
    shown = {fact_id for record in records for fact_id in record.fact_ids}
    facts = scope.each(Fact.objects.only("id", "owner_id", "number"), shown)
    for record in records:
        if any(key not in facts or facts[key].number > record.change for key in record.fact_ids):
            kept = [[key, text] for key, text in record.briefings if not key.endswith(FOR_INPUT)]
            StepRecord.objects.filter(pk=record.pk).update(briefings=kept, fact_ids=[])
