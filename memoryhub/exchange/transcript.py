"""Adding a transcript file to a session that may have some of it already."""

from collections import defaultdict, deque
from dataclasses import dataclass

from memoryhub.exchange.items import TranscriptMessage
from memoryhub.memory import transcripts
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones
from memoryhub.memory.models import Fact, Message, Status
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.scope import Scope


@dataclass(kw_only=True)
class BlankedMessage(NewMessage):
    """Stands for a message that repeats an erased fact. It has that one's digest, so it is known again."""

    original: NewMessage

    def digest(self, secret: str) -> str:
        return self.original.digest(secret)


class ErasedFilter:
    """Tells which messages repeat an erased fact. It keeps its last answers until a tombstone changes."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.stamp = scope, -1

    def catches(self, messages: list[NewMessage]) -> list[bool]:
        if (stamp := current_revision(self.scope).tombstones_changed) != self.stamp:
            erased = self.scope.rows(Fact).filter(status=Status.ERASED).exclude(tombstone="")
            tombstones = Tombstone.of_each(erased)
            # Only fingerprints are left of these, so no model runs.
            self.sieve, self.stamp = Sieve(Tombstones(self.scope.owner.secret, tombstones, None)), stamp
        return self.sieve.catches([[each.text, each.calls] for each in messages])


class Transcript:
    """Each stored message answers for one line of the file, so a line that is there twice is stored twice."""

    def __init__(self, scope: Scope, first: TranscriptMessage, erased: ErasedFilter) -> None:
        self.scope, self.session, self.file, self.erased = scope, first.session, first.file, erased
        self.unmatched: defaultdict[str, deque[str]] = defaultdict(deque)
        self.seen = 0

    def merge(self, said: list[TranscriptMessage]) -> tuple[list[Message], list[Message]]:
        """The rows for these messages, and those of them that are new. Call it inside `writing()`."""
        session = transcripts.open_session(self.scope, self.session)
        stored = self.scope.rows(Message).filter(session=session, number__gt=self.seen).order_by("number")
        for digest, message_id in stored.values_list("digest", "id"):
            self.unmatched[digest].append(message_id)
        waiting = (self.unmatched.get(each.message.digest(self.scope.owner.secret)) for each in said)
        ids = [queue.popleft() if queue else "" for queue in waiting]
        new = [each.message for each, known in zip(said, ids, strict=True) if not known]
        added = self._append(new) if new else []
        self.seen = session.length + len(added)
        old, fresh = self.scope.each(Message, [known for known in ids if known]), iter(added)
        return [old[known] if known else next(fresh) for known in ids], added

    def _append(self, new: list[NewMessage]) -> list[Message]:
        caught = self.erased.catches(new)
        kept = [_blanked(each) if hit else each for each, hit in zip(new, caught, strict=True)]
        rows = transcripts.append(self.scope, self.session, kept, imported=True)
        blanked = [row.id for row, hit in zip(rows, caught, strict=True) if hit]
        Message.objects.filter(pk__in=blanked).update(erased=True)
        return rows


def _blanked(message: NewMessage) -> BlankedMessage:
    calls = transcripts.without_arguments(message.calls)
    return BlankedMessage(role=message.role, text="", calls=calls, at=message.at, original=message)
