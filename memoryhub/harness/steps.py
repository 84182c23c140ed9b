"""Loading a run for one step, and storing what the step did."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from django.db.models import F

from memoryhub.harness import agents, runs
from memoryhub.harness.contract import Turn
from memoryhub.harness.models import LIVE, Agent, HostedSession, Run
from memoryhub.memory import transcripts
from memoryhub.memory.models import Message
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.scope import owner_transaction


class Stale(BaseException):
    """The run was cancelled or erased from during this step. This is no Exception, so that no tool swallows it."""


class Step:
    def __init__(self, run: Run, definition: Agent) -> None:
        self.run = run
        self.hosted = run.hosted
        self.turn = Turn(
            runs.agent_scope(run),
            session=self.hosted.top.session.key,
            agent=self.hosted.agent,
            parent_agents=tuple(self.hosted.above),
            run=run,
            definition=definition,
            top_definition=agents.find(self.hosted.top.agent) if self.hosted.root_id else definition,
        )
        self._states = deepcopy(self.hosted.states)

    def discard_states(self) -> None:
        self.hosted.states = deepcopy(self._states)

    def save_states(self) -> None:
        if self.hosted.states != self._states:
            unchanged = HostedSession.objects.filter(pk=self.hosted.pk, revision=self.hosted.revision)
            if not unchanged.update(states=self.hosted.states, revision=F("revision") + 1):
                raise Stale
            self.hosted.revision += 1
            self._states = deepcopy(self.hosted.states)

    @contextmanager
    def saving(self, **fields: object) -> Iterator[None]:
        """One transaction for these fields of the run, the providers' states, and what the block writes."""
        with owner_transaction(self.run.owner_id):
            fields = {"status": Run.Status.RUNNING} | fields
            if not Run.objects.filter(pk=self.run.pk, status__in=LIVE).update(**fields):
                raise Stale
            self.save_states()
            yield

    def save(self, **fields: object) -> None:
        with self.saving(**fields):
            pass

    def append(self, *messages: NewMessage) -> list[Message]:
        # A sub-agent's session is no new conversation with the user, so it brings no consolidation nearer.
        uncounted = self.hosted.root_id is not None
        return transcripts.append(self.turn.scope, self.hosted.session.key, messages, imported=uncounted)
