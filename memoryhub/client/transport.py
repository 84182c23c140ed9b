"""Sending a call: the token, the owner, timeouts, and retries that repeat nothing."""

import asyncio
import os
import time
import uuid
from collections.abc import Mapping
from copy import copy
from datetime import datetime
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel
from pydantic_core import to_json

from .address import server_url
from .calls import Call

T = TypeVar("T")

RETRIED = (429, 502, 503, 504)
MAX_PAUSE = 10


class MemoryHubError(Exception):
    """`status` is the HTTP status, or None if the server could not be reached."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether the server is down or overloaded, and has not refused the call itself."""
        return self.status is None or self.status == 429 or self.status >= 500


class _Base:
    _http: httpx.Client | httpx.AsyncClient

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        owner: str | None = None,
        metadata: Mapping[str, str] | None = None,
        timeout: float = 30,
        retries: int = 3,
    ) -> None:
        """`url` and `token` default to MEMORYHUB_URL and MEMORYHUB_TOKEN. A token for one owner needs no `owner`.

        `metadata` marks the facts and messages that this client writes, and filters those that it reads.
        """
        token = (token or os.environ.get("MEMORYHUB_TOKEN", "")).strip()
        if not token:
            raise ValueError("Give a token, or set MEMORYHUB_TOKEN.")
        self.url = server_url(url)
        self.owner = owner
        self.metadata = dict(metadata or {})
        self.timeout = timeout
        self.retries = retries
        self._token = token
        self._open(
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"}, timeout=timeout
        )

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    @classmethod
    def like(
        cls, other: "_Base", *, timeout: float | None = None, metadata: Mapping[str, str] | None = None
    ) -> Self:
        """A client with the other's settings and connections of its own. `metadata` adds to the other's."""
        return cls(
            other.url,
            other._token,
            owner=other.owner,
            metadata=other.metadata | dict(metadata or {}),
            timeout=timeout or other.timeout,
            retries=other.retries,
        )

    def for_owner(self, owner: str) -> Self:
        """A client for another owner, on the same connections."""
        if not owner:
            raise ValueError("The owner is empty.")
        other = copy(self)
        other.owner = owner
        return other

    def _request(self, call: Call[Any]) -> httpx.Request:
        call = call.marked(self.metadata)
        given = {
            name: value for name, value in {**call.query, "owner": self.owner}.items() if value is not None
        }
        return self._http.build_request(
            call.method,
            f"{self.url}/api/v1{call.path}",
            params={
                name: value.isoformat() if isinstance(value, datetime) else value
                for name, value in given.items()
            },
            content=None if call.body is None else to_json(call.body),
            # The same key goes with every attempt.
            headers={"Idempotency-Key": uuid.uuid4().hex} if call.writes else None,
        )

    def _pause(self, attempt: int, outcome: httpx.Response | httpx.TransportError) -> float | None:
        """How long to wait before another attempt, or None if this outcome is final."""
        failed = isinstance(outcome, httpx.TransportError) or outcome.status_code in RETRIED
        if not failed or attempt >= self.retries:
            return None
        retry_after = outcome.headers.get("Retry-After", "") if isinstance(outcome, httpx.Response) else ""
        pause: float = int(retry_after) if retry_after.isdecimal() else min(0.25 * 2**attempt, MAX_PAUSE)
        return pause if pause <= MAX_PAUSE else None

    def _answer(self, call: Call[T], outcome: httpx.Response | httpx.TransportError) -> T:
        if isinstance(outcome, httpx.TransportError):
            raise MemoryHubError(f"memoryhub at {self.url} did not answer: {outcome!r}") from outcome
        if not outcome.is_success:
            is_json = outcome.headers.get("Content-Type", "").startswith("application/json")
            detail = outcome.json().get("detail") if is_json else None
            raise MemoryHubError(
                str(detail or f"{self.url} answered {outcome.status_code}."), outcome.status_code
            )
        answer: Any = call.answer
        return answer.model_validate_json(outcome.content) if issubclass(answer, BaseModel) else None  # type: ignore[return-value]


class Sender(_Base):
    _http: httpx.Client

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def send(self, call: Call[T]) -> T:
        request = self._request(call)
        attempt = 0
        while True:
            outcome: httpx.Response | httpx.TransportError
            try:
                outcome = self._http.send(request)
            except httpx.TransportError as error:
                outcome = error
            if (pause := self._pause(attempt, outcome)) is None:
                return self._answer(call, outcome)
            time.sleep(pause)
            attempt += 1

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSender(_Base):
    _http: httpx.AsyncClient

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def send(self, call: Call[T]) -> T:
        request = self._request(call)
        attempt = 0
        while True:
            outcome: httpx.Response | httpx.TransportError
            try:
                outcome = await self._http.send(request)
            except httpx.TransportError as error:
                outcome = error
            if (pause := self._pause(attempt, outcome)) is None:
                return self._answer(call, outcome)
            await asyncio.sleep(pause)
            attempt += 1

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
