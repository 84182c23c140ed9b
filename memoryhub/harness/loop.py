"""A run, one stored step at a time. All that a step needs is in the database, so any worker can take the next."""

import re
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db.models import F
from django.utils import timezone

from memoryhub import hosted_model, llm
from memoryhub.approvals.verdicts import ARGUMENTS_LIMIT
from memoryhub.core import limits
from memoryhub.core.errors import HubError, Invalid, Unavailable
from memoryhub.core.ids import new_id
from memoryhub.harness import agents, calling, modes, outages, records, registry, runs, sources
from memoryhub.harness.models import LIVE, HostedSession, Run, StepRecord
from memoryhub.harness.prompt import Prompter, Request
from memoryhub.harness.steps import Stale, Step
from memoryhub.harness.text import encodable, storable
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import report
from memoryhub.jobs.registry import RUNS, RetryLater
from memoryhub.memory.models import Message
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.transcripts import NewMessage

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

# After this long, a run gives its slot to a job that waits for one.
TIME_SLICE_SECONDS = 5.0


def load(job: Job) -> Run | None:
    related = Run.objects.select_related("hosted__session", "hosted__root__session", "approval")
    found = job.scope.checked(related.filter(pk=job.arguments["run"], owner_id=job.owner_id))
    if not found:
        return None
    found[0].owner = job.scope.owner
    return found[0]


def advance(job: Job) -> None:
    """Take steps until the run ends, parks, or should let another have the slot."""
    run = load(job)
    if run is None or not run.live or run.blocked or runs.head(run.hosted_id) != run:
        return
    definition = agents.named(run.hosted.agent)
    loop = Loop(job, Prompter(registry.of(definition)))
    began = time.monotonic()
    while run and run.live:
        try:
            if not loop.take(Step(run, definition)):
                return
        except Stale:
            pass
        if time.monotonic() - began > TIME_SLICE_SECONDS:
            due = Job.objects.filter(queue=RUNS, status=Job.Status.QUEUED, run_after__lte=timezone.now())
            if due.exclude(key=job.key).exists():
                raise RetryLater
            began = time.monotonic()
        run = load(job)


def _calls(response: "ModelResponse") -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    for part in response.tool_calls:
        needs_id = not part.tool_call_id or any(call["call_id"] == part.tool_call_id for call in calls)
        call: dict[str, Any] = {
            "call_id": f"call_{new_id()}" if needs_id else storable(part.tool_call_id),
            # Vendors refuse a history with any other name in it.
            "name": re.sub(r"[^A-Za-z0-9_-]", "_", part.tool_name)[:64] or "_",
        }
        raw = part.args if isinstance(part.args, str) else part.args_as_json_str()
        raw = raw.strip() or "{}"
        try:
            call["arguments"] = limits.parse_json(limits.checked(encodable(raw), "call", ARGUMENTS_LIMIT))
            if not isinstance(call["arguments"], dict):
                raise Invalid("They must be a JSON object.")
        except HubError as error:
            call |= {"arguments": {"unparsed": storable(raw)}, "fault": str(error)}
        calls.append(call)
    return calls


def _last_words(run: Run) -> str:
    """Return the last thing that the model said since the user's latest input."""
    since = max([run.number or 0, *run.current])
    replies = Message.objects.filter(
        session_id=run.hosted.session_id, role=Message.Role.ASSISTANT, number__gt=since
    )
    texts = replies.exclude(text="").order_by("-number").values_list("text", flat=True)
    return next((text for text in texts.iterator() if text.strip()), "")


class Loop:
    def __init__(self, job: Job, prompter: Prompter) -> None:
        self.job = job
        self.prompter = prompter

    def take(self, step: Step) -> bool:
        """Take one step. Return False when the run has parked."""
        run = step.run
        if run.reply is not None:
            return calling.take(step, self.prompter)
        arrived = [run] if run.number is None else list(runs.joining(run.hosted))
        if arrived or step.hosted.told != step.hosted.top.mode:
            self._take_in(step, arrived)
        elif run.status != Run.Status.RUNNING:
            step.save()
        else:
            self._ask(step)
        return True

    def _take_in(self, step: Step, arrived: list[Run]) -> None:
        """Add to the transcript what the user has said, and a notice if the mode was switched."""
        run, session = step.run, step.hosted
        with step.saving():
            # The runs are read again under the lock, since one may have been cancelled or erased from since.
            fresh = Run.objects.filter(pk__in=[each.pk for each in arrived], status__in=LIVE, number=None)
            arrived = list(fresh.order_by("id"))
            if run.number is None and runs.head(session.id) != run:
                raise RetryLater(1)  # A failed run ahead of it has just been retried.
            if run.number is None:
                records.drop_outdated_recalls(step.turn.scope, session.session_id)
            for each in arrived:
                if each.mode:
                    modes.switch(session, modes.named(step.turn.definition, each.mode))
            if session.told != (mode := session.top.mode):
                if session.told:
                    step.append(NewMessage(role="system", text=f"The user switched the mode to {mode}."))
                HostedSession.objects.filter(pk=session.pk).update(told=mode)
            messages = step.append(*(NewMessage(role="user", text=each.input) for each in arrived))
            from_user = []
            for each, message in zip(arrived, messages, strict=True):
                joined = {} if each == run else {"into": run, "status": Run.Status.DONE, "closed": True}
                Run.objects.filter(pk=each.pk).update(number=message.number, **joined)
                # A sub-agent's input is a model's words, and must pass the sieve.
                if not each.origin_id:
                    from_user.append(message.number)
            if arrived:
                Run.objects.filter(pk=run.pk).update(current=from_user)

    def _ask(self, step: Step) -> None:
        run, agent = step.run, step.turn.definition
        if run.steps >= agent.max_steps * run.tries:
            raise Unavailable(f"The run reached its limit of {agent.max_steps:,} steps. A retry grants more.")
        if run.input_tokens + run.output_tokens >= agent.max_tokens * run.tries:
            raise Unavailable(
                f"The run reached its limit of {agent.max_tokens:,} tokens. A retry grants more."
            )
        # The run waits out an outage by parking, so the call itself is not repeated.
        config = replace(hosted_model.config(agent.model), retries=0)
        request = self.prompter.build(step.turn)
        try:
            try:
                self._send(step, request, config)
            except llm.ModelError as error:
                if not self._adapt(step, request, error):
                    raise
        except llm.ModelError as error:
            step.discard_states()
            outages.park_if_passing(step, error)
            with step.saving(reason=encodable(error.reason), **outages.NO_OUTAGE):
                self._require_no_erasure(step, request)
                self._count(run, error.usage)
            raise

    def _send(self, step: Step, request: Request, config: llm.Config) -> None:
        if self._make_room(step, request, refused=False):
            return
        # A model that has said all that it had to beside its calls may end its turn with no words.
        may_be_empty = step.run.steps > 0
        with hosted_model.watched():
            reply = llm.request(
                config, request.messages, request.tools, cache=True, may_be_empty=may_be_empty
            )
        self._store(step, request, reply)

    def _adapt(self, step: Step, request: Request, error: llm.ModelError) -> bool:
        """Try to make a request that the server has refused acceptable. Return True if it is to be sent again."""
        if error.cause == llm.Cause.TOO_LONG:
            request.history.uncounted_usage += error.usage
            if self._make_room(step, request, refused=True):
                return True
            request.history.uncounted_usage = llm.Usage()
        elif error.cause == llm.Cause.REJECTED:
            names = [tool.name for tool in request.tools]
            if sources.leave_out_refused(step.turn, names, error.reason):
                step.save()
                return True
        return False

    def _count(self, run: Run, usage: llm.Usage) -> None:
        Run.objects.filter(pk=run.pk).update(
            input_tokens=F("input_tokens") + usage.input_tokens,
            output_tokens=F("output_tokens") + usage.output_tokens,
            cached_tokens=F("cached_tokens") + usage.cached_tokens,
        )
        report(self.job, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)

    def _make_room(self, step: Step, request: Request, *, refused: bool) -> bool:
        run, history = step.run, request.history
        size = max(request.size, run.context_tokens)
        if not any(
            each.make_room(step.turn, history, size, refused=refused) for each in self.prompter.providers
        ):
            return False
        with step.saving(context_tokens=0, **outages.NO_OUTAGE):
            self._require_no_erasure(step, request)
            self._count(run, history.uncounted_usage)
        history.uncounted_usage = llm.Usage()
        return True

    def _require_no_erasure(self, step: Step, request: Request) -> None:
        """A reply to what has been erased since could bring it back."""
        if current_revision(step.turn.scope).generation != request.revision.generation:
            raise Stale

    def _reminder(self, step: Step) -> str:
        """Return the message of the first provider that wants the model to go on, if any does."""
        for provider in self.prompter.providers:
            if message := provider.carry_on(step.turn):
                return message
        return ""

    def _store(self, step: Step, request: Request, response: "ModelResponse") -> None:
        from memoryhub.llm import replies

        run = step.run
        usage = llm.Usage.of(response)
        reply = NewMessage(role="assistant", text=storable(response.text or ""), calls=_calls(response))
        reminder = "" if reply.calls else self._reminder(step)
        with step.saving(steps=run.steps + 1, context_tokens=usage.input_tokens, **outages.NO_OUTAGE):
            self._require_no_erasure(step, request)
            self._count(run, usage)
            (stored,) = step.append(reply)
            StepRecord.objects.create(
                owner_id=run.owner_id,
                message=stored,
                change=request.revision.number,
                briefings=list(request.briefings.items()),
                fact_ids=request.fact_ids,
                reply=encodable(replies.dump(response)),
            )
            if self.job.interruptions:
                # The run made progress, so reset its crash count.
                Job.objects.filter(pk=self.job.pk).update(interruptions=0)
            if reply.calls:
                Run.objects.filter(pk=run.pk).update(reply=stored.number, answered=0)
            elif reminder:
                step.append(NewMessage(role=Message.Role.SYSTEM, text=reminder))
            else:
                runs.end(
                    run.id, Run.Status.DONE, output=reply.text if reply.text.strip() else _last_words(run)
                )
