"""Taking back what a writer's facts did to others: the facts that they replaced, and the dates that they renewed."""

from django.db.models import QuerySet

from memoryhub.memory import history
from memoryhub.memory.models import Change, ChangeKind, Fact, FactVersion
from memoryhub.memory.undoing.reversal import Reversal
from memoryhub.memory.write.draft import FactEdit

WRITES = (ChangeKind.ADD, ChangeKind.EXTRACT, ChangeKind.IMPORT, ChangeKind.REPLACE, ChangeKind.REPEAT)


def revert(reversal: Reversal, changes: QuerySet[Change]) -> set[str]:
    """Reverse those effects of these changes, where they still stand. Returns the ids of the facts that come back."""
    draft = reversal.draft
    numbers = changes.filter(kind__in=WRITES).values("number")
    versions = draft.scope.rows(FactVersion).filter(number__in=numbers, version__gt=1)
    newest_first = versions.select_related("fact").order_by("-number")
    returning = set()
    for before, after in history.steps(history.with_previous(newest_first, "fact")):
        fact = after.fact
        if before is None or not fact.text:
            continue
        edit = draft.fact_edits.get(fact.id) or FactEdit(fact, {})
        if before.observed_at != after.observed_at == edit.after("observed_at"):
            reversal.set_fields(fact, {"observed_at": before.observed_at})
        replaced_by_it = before.replaced_by != after.replaced_by == edit.after("replaced_by") != ""
        if (
            replaced_by_it
            and not _stands_without_writer(reversal, after.replaced_by)
            and reversal.unreplace(fact)
        ):
            returning.add(fact.id)
    return returning


def _stands_without_writer(reversal: Reversal, successor_id: str) -> bool:
    """Whether a person has verified the replacement, or a later writer has replaced it in turn."""
    draft = reversal.draft
    successor = draft.fact_edits.get(successor_id) or FactEdit(draft.scope.get(Fact, successor_id), {})
    return bool(successor.after("verified") or successor.after("replaced_by"))
