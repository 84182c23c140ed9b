"""Undoing an import as a whole."""

from django.db.models import Max, Q
from django.utils import timezone

from memoryhub.consolidation.models import Proposal
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.exchange.models import ImportedMessages, OwnerImport
from memoryhub.memory.models import Cause, Change, FactVersion, Gone, Message, Session, Source
from memoryhub.memory.undoing import undo_all, written_by_others
from memoryhub.owners.scope import Can, Scope

# How many of its changes are reversed at once, so that neither memory nor the lock grows with the import.
STEP = 4


def undo(scope: Scope, owner_import: OwnerImport) -> None:
    """Take out what it added for one owner. Run again after an interruption, it goes on."""
    scope.require(Can.REVIEW)
    scope.checked([owner_import])
    changes = scope.rows(Change).filter(batch=owner_import.batch_id).order_by("-number")
    while numbers := list(
        changes.filter(number__lt=owner_import.undone_to or 2**62).values_list("number", flat=True)[:STEP]
    ):
        added = scope.rows(FactVersion).filter(number__in=numbers).values("fact_id")
        keep = written_by_others(added, own=Q(kind="import", at__lte=owner_import.written_at))
        with one_transaction():
            undone = undo_all(
                scope, changes.filter(number__in=numbers), reason="Undo of an import", keep=keep
            )
            owner_import.undone_to, owner_import.kept = numbers[-1], owner_import.kept + undone.skipped
            owner_import.save()
    for span in scope.rows(ImportedMessages).filter(batch_id=owner_import.batch_id).order_by("-last"):
        with writing():
            sessions = scope.rows(Session).filter(pk=span.session_id)
            session = sessions.select_for_update(no_key=True).get()
            cited = scope.rows(Source).filter(session=session.key).exclude(fact__cause=Cause.UNDONE)
            messages = scope.rows(Message).filter(session_id=span.session_id)
            # An erased message stays, since its digest keeps the next import from bringing the text back.
            going = messages.filter(number__range=(span.first, span.last), erased=False)
            going.exclude(pk__in=cited.values("message_id")).delete()
            if session.length == span.last:
                sessions.update(length=messages.aggregate(last=Max("number"))["last"] or 0)
            span.delete()
    owner_import.undone_at = timezone.now()
    with writing():
        # No pass visits a topic that is gone, so these would stay open for ever.
        left = scope.rows(Proposal).filter(status=Proposal.Status.OPEN, topic__gone=Gone.UNDONE)
        left.update(status=Proposal.Status.REPLACED, decided_at=owner_import.undone_at)
        owner_import.save()
