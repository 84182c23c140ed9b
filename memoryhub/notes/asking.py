"""Putting a file's removals, rewrites and conflicts to a person, and withdrawing what the file no longer asks for."""

from collections.abc import Iterable

from django.utils import timezone

from memoryhub.consolidation import checking, proposing
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.core.errors import Conflict
from memoryhub.memory.models import Fact
from memoryhub.notes.sorting import Rewording


class Questions:
    """Making one checks the hunks, which runs the models. Its methods write, and belong in a transaction."""

    def __init__(self, snapshot: Snapshot, rewordings: Iterable[Rewording]) -> None:
        self.snapshot = snapshot
        self.proposal: Proposal | None = None
        # Another folder may have asked the same, or this one in a sync whose answer was lost.
        waiting = {hunk.key: hunk for hunk in proposing.waiting_hunks(snapshot.scope, snapshot.topic)}
        self.hunks: dict[Rewording, Hunk] = {}
        self._unsaved = []
        for rewording in rewordings:
            hunk = proposing.hunk_of(snapshot, _as_rewrite(rewording))
            self.hunks[rewording] = waiting.get(hunk.key, hunk)
            if hunk.key not in waiting:
                self._unsaved.append(hunk)
        checking.flag(snapshot, self._unsaved, among=[*self._unsaved, *waiting.values()])

    def withdraw(self, hunk_ids: set[str]) -> None:
        """Nobody should decide on a hunk that the file no longer asks for."""
        scope = self.snapshot.scope
        proposals = scope.rows(Proposal).filter(topic=self.snapshot.topic, author=Proposal.Author.FOLDER)
        asked_again = {hunk.id for hunk in self.hunks.values()}
        going = scope.rows(Hunk).filter(pk__in=hunk_ids - asked_again, proposal__in=proposals)
        if going.exclude(decision=None).exists():
            raise Conflict("A proposal was decided just now.")
        proposal_ids = set(going.values_list("proposal_id", flat=True))
        going.delete()
        for proposal in proposals.filter(pk__in=proposal_ids, status=Proposal.Status.OPEN):
            decisions = set(proposal.hunks.values_list("decision", flat=True))
            if None not in decisions:
                was_applied = Hunk.Decision.ACCEPTED in decisions
                proposal.status = Proposal.Status.APPLIED if was_applied else Proposal.Status.REPLACED
                proposal.decided_at = timezone.now()
                proposal.save(update_fields=["status", "decided_at"])

    def store(self) -> None:
        if self._unsaved:
            self.proposal = proposing.store(self.snapshot, self._unsaved, author=Proposal.Author.FOLDER)
            stored = {hunk.key: hunk for hunk in self.proposal.hunks.all()}
            self.hunks = {rewording: stored.get(hunk.key, hunk) for rewording, hunk in self.hunks.items()}

    def store_conflicts(self, pairs: Iterable[tuple[Fact, Fact]]) -> None:
        """Each pair is what the server's side and this folder made of one fact."""
        rewrites = [
            Rewrite([theirs, ours], [ours.text], Hunk.Kind.SUPERSEDE, [ours.section])
            for theirs, ours in pairs
        ]
        if hunks := [proposing.hunk_of(self.snapshot, rewrite) for rewrite in rewrites]:
            proposing.store(self.snapshot, hunks, author=Proposal.Author.FOLDER)


def _as_rewrite(rewording: Rewording) -> Rewrite:
    blocks = [each.block for each in rewording.new]
    old = [each.fact for each in rewording.old]
    return Rewrite(old, [block.text for block in blocks], sections=[block.section for block in blocks])
