"""A form acts once, however often it is sent.

`{% posting %}` gives each form on a page a random id. The first request with that id and those values runs the view.
A repeat waits for that request, and gets the same answer. The answer includes its cookies, since a browser drops the
first response of a double click. It may hold a new token or session, so it is stored encrypted.
"""

import base64
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse, HttpResponseRedirect
from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Submission
from memoryhub.web.access import Request
from memoryhub.web.middleware import error_response, is_upload_by_stranger

FIELD = "form_id"
# A repeat gets the first answer for this long, and is refused for the rest of `REMEMBERED`.
ANSWERED = timedelta(minutes=10)
REMEMBERED = timedelta(days=1)
# A repeat waits at most this long for the first request to finish.
PATIENCE = timedelta(seconds=30)


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    cookies: list[str]
    body: str
    # The sender's CSRF cookie, before and after the request. No other browser may be given the cookies above.
    senders: list[str]

    @classmethod
    def of(cls, request: Request, response: HttpResponse) -> "Answer":
        senders = [_sender(request)]
        if renewed := response.cookies.get(settings.CSRF_COOKIE_NAME):
            senders.append(renewed.value)
        cookies = [cookie.OutputString() for cookie in response.cookies.values()]
        body = base64.b64encode(response.content).decode()
        return cls(response.status_code, dict(response.headers), cookies, body, senders)

    def as_response(self) -> HttpResponse:
        response = HttpResponse(base64.b64decode(self.body), status=self.status, headers=self.headers)
        if self.status == HttpResponseRedirect.status_code:
            response = HttpResponseRedirect(response["Location"], headers=self.headers)
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response


def _sender(request: Request) -> str:
    return request.COOKIES.get(settings.CSRF_COOKIE_NAME, "")


class SentForm:
    """One form with one set of values."""

    def __init__(self, request: Request) -> None:
        self.request = request
        fields = sorted(field for field in request.POST.lists() if field[0] != "csrfmiddlewaretoken")
        files = [(name, file.name, file.size) for name, uploads in request.FILES.lists() for file in uploads]
        hashed = hashlib.sha512(json.dumps([request.path, fields, files]).encode()).digest()
        # One half of the hash finds the row. The other is never stored, and encrypts the answer.
        self.key = hashed[:32].hex()
        self.cipher = Fernet(base64.urlsafe_b64encode(hashed[32:]))
        self.row = Submission.objects.filter(key=self.key)

    def claim(self) -> Answer | None:
        """The first request's answer, or None if this request is the first and is to run the view."""
        while True:
            with writing():
                Submission.objects.filter(at__lt=timezone.now() - REMEMBERED).delete()
                submission, is_first = Submission.objects.get_or_create(key=self.key)
            if is_first:
                return None
            # If the first request fails, its row goes, and this one takes its place.
            if answer := self._wait(submission):
                return self._decrypt(answer)

    def _wait(self, submission: Submission) -> bytes | None:
        while current := self.row.first():
            if current.answer:
                return bytes(current.answer)
            if timezone.now() - submission.at > PATIENCE:
                raise Conflict("This form has been sent, and has no answer yet. Reload to see what it did.")
            time.sleep(0.05)
        return None

    def _decrypt(self, encrypted: bytes) -> Answer:
        already_sent = Conflict("This form has been sent already. Reload to see what it did.")
        try:
            answer = Answer(**json.loads(self.cipher.decrypt(encrypted, int(ANSWERED.total_seconds()))))
        except InvalidToken:
            raise already_sent from None
        if _sender(self.request) not in answer.senders:
            raise already_sent
        return answer

    def finish(self, response: HttpResponse) -> HttpResponse:
        """Store the answer. A form that was refused did nothing, so it may be sent again."""
        # The view's work is done, so its answer goes out even if it cannot be stored.
        with suppress(OperationalError, InterfaceError), writing():
            if response.status_code >= 400 or response.streaming:
                self.row.delete()
            else:
                answer = json.dumps(asdict(Answer.of(self.request, response)))
                self.row.update(answer=self.cipher.encrypt(answer.encode()))
        return response


class SubmitOnce:
    """This stands outside the session and CSRF middleware: signing in changes what both would accept."""

    def __init__(self, get_response: Callable[[Request], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponse:
        request.on_response = None
        response = self.get_response(request)
        if request.on_response:
            return request.on_response(response)
        return response

    def process_view(self, request: Request, *view: object) -> HttpResponse | None:
        if request.method != "POST" or is_upload_by_stranger(request) or not request.POST.get(FIELD):
            return None
        form = SentForm(request)
        try:
            earlier = form.claim()
        except (Conflict, OperationalError, InterfaceError) as error:
            return error_response(request, error)
        if earlier is None:
            request.on_response = form.finish
            return None
        # The inner middleware would alter the answer's cookies, so it gets a blank response in its place.
        request.on_response = lambda blank: earlier.as_response()
        return HttpResponse()
