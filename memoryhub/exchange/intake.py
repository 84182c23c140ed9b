"""One owner's items on their way into the write path, a few hundred at a time."""

from django.db.models import F, Q
from django.utils import timezone

from memoryhub.consolidation import passes
from memoryhub.core import limits
from memoryhub.core.text import shorten
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.exchange.evidence import Evidence
from memoryhub.exchange.items import Item, Said, Schedule
from memoryhub.exchange.models import Appended, Import, Share
from memoryhub.exchange.transcript import Erased, Transcript
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import topics, transcripts
from memoryhub.memory.models import ChangeKind, Session
from memoryhub.memory.write import Draft, NewFact, NewTopic, commit
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Scope

CHUNK = 500
COUNTS = ("stored", "duplicate", "held", "refused", "messages")


class Intake:
    def __init__(self, scope: Scope, record: Import) -> None:
        self.scope, self.record = scope, record
        scope.lock_owner()
        with writing():
            self.share = Share.objects.get_or_create(owner=scope.owner, batch=record)[0]
        # Counts commit with their facts, so an interrupted import knows where to go on.
        self.counted = self.share.stored + self.share.duplicate + self.share.held + self.share.refused
        self.evidence, self.erased = Evidence(), Erased(scope)
        self.transcript: Transcript | None = None
        self.topics: list[NewTopic] = []
        self.facts: list[NewFact] = []
        self.said: list[Said] = []

    def __len__(self) -> int:
        return len(self.topics) + len(self.facts) + len(self.said)

    def take(self, item: Item) -> None:
        if self.said and not (isinstance(item, Said) and item.file == self.said[0].file):
            self._store_messages()
        match item:
            case Said():
                self.said.append(item)
            case NewTopic():
                self.topics.append(item)
            case NewFact() if self.counted:
                self.counted -= 1
            case NewFact():
                item.sources = [self.evidence.cited(item.text, origin) for origin in item.sources]
                self.facts.append(item)
            case Schedule():
                self._schedule(item)
        if len(self) >= CHUNK:
            self.flush()

    def flush(self) -> None:
        if self.said:
            self._store_messages()
        if not (self.facts or self.topics):
            return
        reason = shorten(f"Import of {self.record.name}", limits.REASON)
        draft = Draft(
            self.scope,
            ChangeKind.IMPORT,
            reason=reason,
            batch=self.record.id,
            match_history=True,
            new_facts=self.facts,
            new_topics=self.topics,
        )
        self.facts, self.topics = [], []
        with one_transaction():
            for result in commit(draft).added:
                setattr(self.share, result.outcome, getattr(self.share, result.outcome) + 1)
            self.share.written_at = timezone.now()
            self.share.save(update_fields=(*COUNTS, "written_at"))

    def let_go(self) -> None:
        """Drop what was kept of its transcripts, once no more facts will cite them."""
        self.flush()
        self.evidence, self.transcript, self.erased = Evidence(), None, Erased(self.scope)

    def finish(self) -> None:
        self.flush()
        if topics.live(self.scope).filter(version__gt=F("consolidated_version")).exists():
            enqueue(self.scope, passes.NAME, key=passes.key(self.scope.owner.id))

    def _store_messages(self) -> None:
        said, self.said = self.said, []
        if self.transcript is None or self.transcript.file != said[0].file:
            self.transcript = Transcript(self.scope, said[0], self.erased)
        self.erased.catches([each.message for each in said])  # Now, so that the lock is not held for it.
        with writing():
            rows, added = self.transcript.merge(said)
            if added:
                span = {"session_id": added[0].session_id, "first": added[0].number, "last": added[-1].number}
                Appended.objects.create(owner=self.scope.owner, batch=self.record, **span)
                self.share.messages += len(added)
                self.share.save(update_fields=COUNTS)
        for row in rows:
            self.evidence.note(said[0].session, row)

    def _schedule(self, state: Schedule) -> None:
        """Adopt the source's schedule, unless a pass has run here since."""
        if state.consolidated_at and state.consolidated_at > timezone.now():
            return  # It would put off every pass until then.
        earlier = Q(consolidated_at=None)
        if state.consolidated_at:
            earlier |= Q(consolidated_at__lt=state.consolidated_at)
        with writing():
            owner = Owner.objects.filter(earlier, pk=self.scope.owner.id)
            if owner.update(consolidated_at=state.consolidated_at):
                for key in state.sessions_since:
                    session = transcripts.open_session(self.scope, key)
                    Session.objects.filter(pk=session.pk).update(unconsolidated=True)
