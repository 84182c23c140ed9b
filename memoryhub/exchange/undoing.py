"""Undoing an import as a whole. Like a fact, a message stays while another import still gives it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from django.db.models import Max, Q
from django.utils import timezone

from memoryhub.consolidation.models import Proposal
from memoryhub.core.transactions import writing
from memoryhub.exchange import reimporting
from memoryhub.exchange.models import Import, ImportedMessages, OwnerImport
from memoryhub.memory.models import Cause, Gone, Message, Session, Source, Status
from memoryhub.memory.undoing import writers
from memoryhub.owners.scope import Can, Scope, owner_transaction


def note_messages(record: Import, given: Sequence[Message], added: Sequence[Message]) -> None:
    """Record which messages of one session an import gave, and which of those it added."""
    new_numbers = {message.number for message in added}
    known_numbers = {message.number for message in given} - new_numbers
    for numbers, was_added in ((new_numbers, True), (known_numbers, False)):
        ImportedMessages.objects.bulk_create(
            ImportedMessages(
                owner_id=given[0].owner_id,
                batch=record,
                session_id=given[0].session_id,
                first=first,
                last=last,
                added=was_added,
            )
            for first, last in _runs(numbers)
        )


def _runs(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each run of consecutive numbers."""
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        yield run[0], run[-1]


def undo(scope: Scope, owner_import: OwnerImport) -> None:
    """Take out what an import gave one owner. Run again after an interruption, this goes on."""
    scope.require(Can.REVIEW)
    scope.checked([owner_import])
    batch = owner_import.batch_id
    writers.undo_import(scope, batch)
    reimporting.bring_back(scope, batch)
    for span in scope.rows(ImportedMessages).filter(batch_id=batch).order_by("-last"):
        with owner_transaction(scope.owner.id):
            if span.added:
                _remove_messages(scope, span)
            span.delete()
    owner_import.kept = writers.left_by(writers.sources_of_import(scope, batch)).count()
    owner_import.undone_at = timezone.now()
    with writing():
        # No pass visits a topic that is gone, so these would stay open for ever.
        left = scope.rows(Proposal).filter(status=Proposal.Status.OPEN, topic__gone=Gone.UNDONE)
        left.update(status=Proposal.Status.REPLACED, decided_at=owner_import.undone_at)
        owner_import.save()


def _remove_messages(scope: Scope, span: ImportedMessages) -> None:
    session = scope.get(Session, span.session_id)
    messages = scope.rows(Message).filter(session=session)
    # An erased message stays, since its digest keeps the next import from bringing the text back.
    going = messages.filter(number__range=(span.first, span.last), erased=False)
    for shared in _hand_over(scope, span):
        going = going.exclude(number__range=(shared.first, shared.last))
    out_of_use = Q(fact__cause=Cause.UNDONE) | Q(undone=True, fact__status=Status.SUPERSEDED)
    citing = scope.rows(Source).filter(session=session.key).exclude(out_of_use)
    going.exclude(pk__in=citing.values("message_id")).delete()
    if session.length == span.last:
        session.length = messages.aggregate(last=Max("number"))["last"] or 0
        session.save(update_fields=["length"])


def _hand_over(scope: Scope, span: ImportedMessages) -> list[ImportedMessages]:
    """Each other import that gave some of these messages now counts as having added them."""
    overlapping = scope.rows(ImportedMessages).filter(
        session_id=span.session_id, first__lte=span.last, last__gte=span.first
    )
    shared = [
        ImportedMessages(
            owner_id=other.owner_id,
            batch_id=other.batch_id,
            session_id=other.session_id,
            first=max(span.first, other.first),
            last=min(span.last, other.last),
        )
        for other in overlapping.exclude(batch_id=span.batch_id)
    ]
    return ImportedMessages.objects.bulk_create(shared)
