from collections import Counter

from django.apps import apps
from django.db import connection
from django.db.models import Model

from memoryhub.core.transactions import writing
from memoryhub.owners.models import Owner, Share, Token, is_owned

# What a receipt calls the rows of a table, where the model's own name would not tell a reader.
NAMES = {
    "consolidation.hunk": "proposal hunks",
    "harness.hostedsession": "agent sessions",
    "memory.recall": "traces of recalls",
    "memory.source": "sources of facts",
    "memory.pair": "pairs of outdated facts",
    "owners.enduserlink": "links for end users",
    "owners.event": "activity entries",
    "owners.reply": "stored replies",
}
# Rows that only keep track of other rows are counted together.
BOOKKEEPING = {
    "approvals.rulebook",
    "approvals.tally",
    "memory.census",
    "memory.delivery",
    "memory.textvector",
    "memory.topicsession",
    "memory.verdict",
    "owners.visit",
}


def _name(model: type[Model]) -> str:
    options = model._meta
    if options.app_label == "exchange":
        return "import records"
    if options.label_lower in BOOKKEEPING:
        return "internal records"
    return NAMES.get(options.label_lower, str(options.verbose_name_plural))


def remove_owner(owner: Owner) -> dict[str, int]:
    """Delete an owner with its secret, its tokens and every row of its own. Returns how many, by kind."""
    counts: Counter[str] = Counter()
    with writing(), connection.cursor() as cursor:
        list(Owner.objects.select_for_update().filter(pk=owner.pk))
        # Plain SQL, since the ORM would load every row first. Foreign keys are checked at commit.
        for model in apps.get_models():
            if is_owned(model):
                cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE owner_id = %s", [owner.id])
                counts[_name(model)] += cursor.rowcount
        counts["tokens"] = Token.objects.filter(owner_key=owner.key).delete()[0]
        counts["shares"] += Share.objects.filter(reader_key=owner.key).delete()[0]
        Owner.objects.filter(pk=owner.pk).delete()
    return {kind: count for kind, count in counts.items() if count}
