"""One owner's items on their way into the write path, a few hundred at a time."""

from django.db.models import F, Q
from django.utils import timezone

from memoryhub import sensitive
from memoryhub.consolidation import passes
from memoryhub.core import limits
from memoryhub.core.text import shorten
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.exchange import reimporting, undoing
from memoryhub.exchange.evidence import QuoteFinder
from memoryhub.exchange.items import ConsolidationSchedule, Item, Skipped, TranscriptMessage
from memoryhub.exchange.models import Import, OwnerImport
from memoryhub.exchange.transcript import ErasedFilter, Transcript
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import topics, transcripts
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import ChangeKind, Session
from memoryhub.memory.write import Draft, NewFact, NewTopic, commit
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Scope

CHUNK = 500
COUNTS = ("stored", "duplicate", "held", "refused", "messages")


class OwnerWriter:
    def __init__(self, scope: Scope, record: Import) -> None:
        self.scope = scope
        self.record = record
        scope.lock_owner()
        with writing():
            report, _ = OwnerImport.objects.get_or_create(owner=scope.owner, batch=record)
        self.owner_import = report
        # Counts commit with their facts, so an interrupted import knows how many to pass over.
        self.already_written = report.stored + report.duplicate + report.held + report.refused
        self.topics: list[NewTopic] = []
        self.facts: list[NewFact] = []
        self.messages: list[TranscriptMessage] = []
        self.follows_an_import = reimporting.earlier_sources(scope, record.id).exists()
        self._reset_transcripts()

    def start_report(self, topics: int, skipped: list[Skipped]) -> None:
        """A report quotes nothing that was forgotten, and no secret."""
        texts = Sieve.of(self.scope).texts([item.text for item in skipped], "")
        self.owner_import.topics = topics
        self.owner_import.skipped = [
            [item.place, item.cause, sensitive.masked(text)]
            for item, text in zip(skipped, texts, strict=True)
        ]
        with writing():
            self.owner_import.save()

    def _reset_transcripts(self) -> None:
        self.quotes = QuoteFinder()
        self.erased = ErasedFilter(self.scope)
        self.transcript: Transcript | None = None

    @property
    def waiting(self) -> int:
        """How many items have not been written yet."""
        return len(self.topics) + len(self.facts) + len(self.messages)

    def add(self, item: Item) -> None:
        if self.messages:
            same_file = isinstance(item, TranscriptMessage) and item.file == self.messages[0].file
            if not same_file:
                self._store_messages()
        match item:
            case TranscriptMessage():
                self.messages.append(item)
            case NewTopic():
                self.topics.append(item)
            case NewFact() if self.already_written:
                self.already_written -= 1
            case NewFact():
                item.sources = [self.quotes.cited(item.text, source) for source in item.sources]
                self.facts.append(item)
            case ConsolidationSchedule():
                self._schedule(item)
        if self.waiting >= CHUNK:
            self.flush()

    def flush(self) -> None:
        if self.messages:
            self._store_messages()
        if not (self.facts or self.topics):
            return
        if self.follows_an_import:
            reimporting.repair(self._draft(), self.facts)
        reimporting.match_plain_facts(self.scope, self.facts)
        draft = self._draft()
        draft.new_facts.extend(self.facts)
        draft.new_topics.extend(self.topics)
        self.facts, self.topics = [], []
        with one_transaction():
            for result in commit(draft).added:
                setattr(self.owner_import, result.outcome, getattr(self.owner_import, result.outcome) + 1)
            self.owner_import.save(update_fields=COUNTS)

    def _draft(self) -> Draft:
        reason = shorten(f"Import of {self.record.name}", limits.REASON)
        return Draft(self.scope, ChangeKind.IMPORT, reason=reason, batch=self.record.id, match_history=True)

    def release_transcripts(self) -> None:
        """Drop what was kept of the owner's transcripts, once no more facts will cite them."""
        self.flush()
        self._reset_transcripts()

    def finish(self) -> None:
        self.flush()
        if self.follows_an_import:
            self._settle_leftovers()
        if topics.live(self.scope).filter(version__gt=F("consolidated_version")).exists():
            enqueue(self.scope, passes.NAME, key=passes.key(self.scope.owner.id))

    def _settle_leftovers(self) -> None:
        leftovers = reimporting.leftovers(self.scope, self.record)
        with one_transaction():
            reimporting.retire(self._draft(), leftovers.retire)
            self.owner_import.retired += len(leftovers.retire)
            self.owner_import.in_doubt = len(leftovers.ask)
            self.owner_import.save(update_fields=["retired", "in_doubt"])
        reimporting.ask_about(self.scope, leftovers.ask)

    def _store_messages(self) -> None:
        messages, self.messages = self.messages, []
        first = messages[0]
        if self.transcript is None or self.transcript.file != first.file:
            self.transcript = Transcript(self.scope, first, self.erased)
        # The filter keeps its answers, so asking now spares the work while the lock is held.
        self.erased.catches([each.message for each in messages])
        with writing():
            rows, added = self.transcript.merge(messages)
            undoing.note_messages(self.record, rows, added)
            if added:
                self.owner_import.messages += len(added)
                self.owner_import.save(update_fields=COUNTS)
        for row in rows:
            self.quotes.note(first.session, row)

    def _schedule(self, state: ConsolidationSchedule) -> None:
        """Adopt the source's schedule, unless a pass has run here since."""
        if state.consolidated_at and state.consolidated_at > timezone.now():
            return  # A time in the future would put off every pass until then.
        earlier = Q(consolidated_at=None)
        if state.consolidated_at:
            earlier |= Q(consolidated_at__lt=state.consolidated_at)
        with writing():
            owner = Owner.objects.filter(earlier, pk=self.scope.owner.id)
            if owner.update(consolidated_at=state.consolidated_at):
                for key in state.sessions_since:
                    session = transcripts.open_session(self.scope, key)
                    Session.objects.filter(pk=session.pk).update(unconsolidated=True)
