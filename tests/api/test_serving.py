import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
from django.core.signals import request_started

from memoryhub.core.errors import Unauthenticated
from memoryhub.owners import tokens


def test_in_production_a_rest_call_passes_the_handler_that_the_tests_use(monkeypatch):
    from memoryhub.asgi import application

    handled = []

    def note(environ, **_):
        handled.append(environ["PATH_INFO"])

    def refuse(header):  # The server's threads would keep a database connection open after the test.
        raise Unauthenticated("No token.")

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(application)) as client:
            return await client.get("http://localhost/api/v1/facts")

    monkeypatch.setattr(tokens, "authenticate", refuse)
    request_started.connect(note)
    with ThreadPoolExecutor() as thread:  # Playwright may have an event loop running in this thread.
        response = thread.submit(asyncio.run, call()).result()
    assert (response.status_code, handled) == (401, ["/api/v1/facts"])
