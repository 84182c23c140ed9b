"""The two clients. Each method has the signature of the call that it is named after."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import approvals, calls, hosted, notes, types
from .calls import Call
from .transport import AsyncSender, Sender

P = ParamSpec("P")
T = TypeVar("T")


def blocking(build: Callable[P, Call[T]]) -> Callable[Concatenate[Sender, P], T]:
    def method(self: Sender, /, *args: P.args, **options: P.kwargs) -> T:
        return self.send(build(*args, **options))

    method.__name__, method.__doc__ = build.__name__, build.__doc__
    return method


def awaited(build: Callable[P, Call[T]]) -> Callable[Concatenate[AsyncSender, P], Coroutine[Any, Any, T]]:
    async def method(self: AsyncSender, /, *args: P.args, **options: P.kwargs) -> T:
        return await self.send(build(*args, **options))

    method.__name__, method.__doc__ = build.__name__, build.__doc__
    return method


class Client(Sender):
    owners = blocking(calls.owners)
    topics = blocking(calls.topics)
    facts = blocking(calls.facts)
    remember = blocking(calls.remember)
    remember_many = blocking(calls.remember_many)
    update = blocking(calls.update)
    forget = blocking(calls.forget)
    restore = blocking(calls.restore)
    erase = blocking(calls.erase)
    search = blocking(calls.search)
    context = blocking(calls.context)
    add_messages = blocking(calls.add_messages)
    sift = blocking(calls.sift)
    search_messages = blocking(calls.search_messages)
    recalls = blocking(calls.recalls)
    sessions = blocking(calls.sessions)
    transcript = blocking(calls.transcript)
    inbox = blocking(calls.inbox)
    end_user_link = blocking(calls.end_user_link)
    changes = blocking(calls.changes)
    undo = blocking(calls.undo)
    consolidate = blocking(calls.consolidate)
    job = blocking(calls.job)
    propose = blocking(calls.propose)
    proposals = blocking(calls.proposals)
    decide = blocking(calls.decide)
    read_note = blocking(notes.read_note)
    write_note = blocking(notes.write_note)
    tools = blocking(calls.tools)
    call_tool = blocking(calls.call_tool)
    request_approval = blocking(approvals.request_approval)
    approval = blocking(approvals.approval)
    start_run = blocking(hosted.start_run)
    run = blocking(hosted.run)
    follow_up = blocking(hosted.follow_up)
    cancel_run = blocking(hosted.cancel_run)
    retry_run = blocking(hosted.retry_run)
    files = blocking(hosted.files)
    file_children = blocking(hosted.file_children)
    read_file = blocking(hosted.read_file)
    write_file = blocking(hosted.write_file)
    delete_file = blocking(hosted.delete_file)

    def wait_for_approval(
        self,
        action: str,
        arguments: Mapping[str, Any],
        *,
        session: str,
        call_id: str | None = None,
        timeout: float = approvals.WAIT_SECONDS,
    ) -> types.Approval:
        """Ask, and wait for a rule's or a person's verdict. After `timeout` seconds it is a denial."""
        answer = self.request_approval(action, arguments, session=session, call_id=call_id, timeout=timeout)
        pauses = approvals.pauses(timeout)
        while answer.decision == "pending":
            time.sleep(next(pauses))
            with approvals.ignoring_outages():
                answer = self.approval(answer.id)
        return answer


class AsyncClient(AsyncSender):
    owners = awaited(calls.owners)
    topics = awaited(calls.topics)
    facts = awaited(calls.facts)
    remember = awaited(calls.remember)
    remember_many = awaited(calls.remember_many)
    update = awaited(calls.update)
    forget = awaited(calls.forget)
    restore = awaited(calls.restore)
    erase = awaited(calls.erase)
    search = awaited(calls.search)
    context = awaited(calls.context)
    add_messages = awaited(calls.add_messages)
    sift = awaited(calls.sift)
    search_messages = awaited(calls.search_messages)
    recalls = awaited(calls.recalls)
    sessions = awaited(calls.sessions)
    transcript = awaited(calls.transcript)
    inbox = awaited(calls.inbox)
    end_user_link = awaited(calls.end_user_link)
    changes = awaited(calls.changes)
    undo = awaited(calls.undo)
    consolidate = awaited(calls.consolidate)
    job = awaited(calls.job)
    propose = awaited(calls.propose)
    proposals = awaited(calls.proposals)
    decide = awaited(calls.decide)
    read_note = awaited(notes.read_note)
    write_note = awaited(notes.write_note)
    tools = awaited(calls.tools)
    call_tool = awaited(calls.call_tool)
    request_approval = awaited(approvals.request_approval)
    approval = awaited(approvals.approval)
    start_run = awaited(hosted.start_run)
    run = awaited(hosted.run)
    follow_up = awaited(hosted.follow_up)
    cancel_run = awaited(hosted.cancel_run)
    retry_run = awaited(hosted.retry_run)
    files = awaited(hosted.files)
    file_children = awaited(hosted.file_children)
    read_file = awaited(hosted.read_file)
    write_file = awaited(hosted.write_file)
    delete_file = awaited(hosted.delete_file)

    async def wait_for_approval(
        self,
        action: str,
        arguments: Mapping[str, Any],
        *,
        session: str,
        call_id: str | None = None,
        timeout: float = approvals.WAIT_SECONDS,
    ) -> types.Approval:
        """Ask, and wait for a rule's or a person's verdict. After `timeout` seconds it is a denial."""
        answer = await self.request_approval(
            action, arguments, session=session, call_id=call_id, timeout=timeout
        )
        pauses = approvals.pauses(timeout)
        while answer.decision == "pending":
            await asyncio.sleep(next(pauses))
            with approvals.ignoring_outages():
                answer = await self.approval(answer.id)
        return answer
