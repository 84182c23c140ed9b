"""The step that answers one tool call: the mode's gate, the rules' gate, the tool, and its result."""

import logging
from collections.abc import Callable

from django.db import Error as DatabaseError

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Approval, Decision
from memoryhub.core.errors import Forbidden, HubError, Invalid, NotFound
from memoryhub.core.transactions import one_transaction
from memoryhub.harness import runs
from memoryhub.harness.contract import Wait
from memoryhub.harness.models import HostedSession, Run
from memoryhub.harness.prompt import Prompter
from memoryhub.harness.steps import Stale, Step
from memoryhub.harness.text import as_text, storable
from memoryhub.jobs.registry import RetryLater
from memoryhub.memory.model_loader import models_for_job
from memoryhub.memory.models import Message
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.transcripts import NewMessage
from memoryhub.tools import gate
from memoryhub.tools.base import Interrupted, Tool

log = logging.getLogger(__name__)

REPEAT = "run.repeat_call"
INTERRUPTED = "The call was interrupted, and may or may not have taken effect."
RESULT_NOT_KEPT = "The call was made. Its arguments have been erased since, so its result is not kept."


def take(step: Step, prompter: Prompter) -> bool:
    """Answer the next call of the model's reply. Return False when the run has parked."""
    run = step.run
    reply = Message.objects.filter(session_id=step.hosted.session_id, number=run.reply or 0).first()
    if reply is None:  # The transcript was dropped for its age.
        step.save(reply=None, sent=0, approval=None)
        return True
    if current_revision(step.turn.scope).tombstones_changed:
        models_for_job()
    if prompter.tools is None:
        prompter.gather(step.turn)
    return _Calling(step, reply).take(prompter.tools or {})


class _Calling:
    def __init__(self, step: Step, reply: Message) -> None:
        self.step = step
        self.turn = step.turn
        self.run = step.run
        self.reply = reply
        self.call = reply.calls[self.run.answered]
        # The call gets an id of our own, since models reuse theirs.
        self.id = f"{reply.id}.{self.run.answered}"
        self.resume_job = requests.FollowUpJob(runs.ADVANCE, {"run": self.run.id}, runs.job_key(self.run.id))

    def take(self, tools: dict[str, Tool]) -> bool:
        try:
            return self._attempt(self._tool(tools))
        except Wait:
            self.step.save(status=Run.Status.WAITING, approval=None)
            return False
        except (RetryLater, DatabaseError):
            raise
        except HubError as error:
            failure = str(error)
        except Exception as error:
            log.exception("A tool crashed in run %s.", self.run.id)
            failure = f"The tool crashed ({type(error).__name__})."
        self.step.discard_states()
        if self.run.sent:
            failure += f" {INTERRUPTED}"
        self._answer(f"Error: {failure}")
        return True

    def _tool(self, tools: dict[str, Tool]) -> Tool:
        name = self.call["name"]
        if self.reply.erased:
            raise Invalid("This call's arguments were erased, so it is not carried out.")
        if name not in tools:
            offered = ", ".join(tool.name for tool in tools.values() if self.turn.permits(tool))
            raise NotFound(f"Unknown tool {name}. The tools are: {offered or 'none'}.")
        self.turn.require_permitted(tools[name])
        if "fault" in self.call:
            raise Invalid(f"Bad arguments for {name}. {self.call['fault']}")
        return tools[name]

    def _decided(self, tool: Tool, ask: Callable[[], Approval]) -> Approval | None:
        """Return the decided approval, or park the run on the pending one and return None."""
        with one_transaction():
            approval = ask()
            if approval.decision != Decision.PENDING:
                return approval
            with self.step.saving(
                status=Run.Status.WAITING,
                approval=approval,
                approval_needs_unrestricted=not tool.runs_when_restricted,
            ):
                # A switch withdraws only the requests that it finds, so one during this step means a new look.
                top = self.step.hosted.top
                if not HostedSession.objects.filter(pk=top.pk, mode=top.mode).exists():
                    raise Stale
            return None

    def _attempt(self, tool: Tool) -> bool:
        arguments = self.call["arguments"]
        approval = self._decided(
            tool, lambda: gate.ask(tool, self.turn, arguments, call_id=self.id, follow_up=self.resume_job)
        )
        if approval is None:
            return False
        if approval.erased:
            raise Invalid("This call's arguments were erased, so it is not carried out.")
        if self.run.sent:
            repeat = self._decided(tool, lambda: self._ask_to_repeat(tool, approval))
            if repeat is None:
                return False
            if repeat.decision != Decision.ALLOW or repeat.edited_arguments is not None:
                raise Forbidden(f"It was not repeated. {repeat.message}".strip())
        if tool.outside:
            self._perform_outside(tool, approval)
        else:
            with one_transaction():
                self._answer(as_text(gate.perform(tool, self.turn, approval)) + _remarks(approval))
        return True

    def _ask_to_repeat(self, tool: Tool, approval: Approval) -> Approval:
        shown = {"why": INTERRUPTED, "tool": tool.name, "arguments": approval.final_arguments}
        return requests.request(
            self.turn.scope,
            Call(REPEAT, shown, self.turn.session, self.turn.agent),
            call_id=f"{self.id}.{self.run.sent}",
            needs_person=True,
            follow_up=self.resume_job,
        )

    def _perform_outside(self, tool: Tool, approval: Approval) -> None:
        sent = self.run.sent
        if approval.decision == Decision.ALLOW and not tool.read_only:
            sent += 1
        # Saving is also the last check that the run has not been cancelled.
        self.step.save(sent=sent)
        try:
            result = gate.perform(tool, self.turn, approval)
        except Interrupted:
            if tool.read_only:
                raise
            return  # The next step finds the call sent and unanswered, as after a crash.
        if Message.objects.filter(pk=self.reply.pk, erased=True).exists():
            self._answer(RESULT_NOT_KEPT)
        else:
            self._answer(as_text(result) + _remarks(approval))

    def _answer(self, text: str) -> None:
        answered = self.run.answered + 1
        was_last = answered == len(self.reply.calls)
        progress: dict[str, int | None] = {"reply": None} if was_last else {"answered": answered}
        pair = {name: self.call[name] for name in ("call_id", "name")}
        with self.step.saving(sent=0, approval=None, **progress):
            self.step.append(NewMessage(role=Message.Role.TOOL, text=storable(text), calls=[pair]))


def _remarks(approval: Approval) -> str:
    """What the person who allowed a call did besides."""
    remarks = ""
    if approval.edited_arguments is not None:
        remarks += (
            f"\nA person changed the arguments before allowing this:\n{as_text(approval.edited_arguments)}"
        )
    if approval.message:
        remarks += f"\nThe person who allowed this said:\n{approval.message}"
    return remarks
