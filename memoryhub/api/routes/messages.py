from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.conf import settings
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field, StrictBool
from pydantic_core import to_json

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.api.parameters import filtered_scope
from memoryhub.client import shapes, types
from memoryhub.core import limits
from memoryhub.core.errors import Invalid, TooLarge
from memoryhub.core.metadata import Metadata
from memoryhub.core.paging import Page
from memoryhub.memory import conversations, transcripts

router = Router()


class MessageIn(BaseModel):
    """Either `role` and `text`, or a message or an item as OpenAI or Anthropic shape it."""

    # The vendors keep adding fields, so only memoryhub's own shape can refuse unknown ones.
    model_config = ConfigDict(extra="allow")

    role: str | None = Field(None, description=f"One of {', '.join(shapes.ROLES)}.")
    text: str | None = None
    content: str | list[Any] | None = Field(None, description="Images and files are noted, and not stored.")
    at: datetime | None = Field(None, description="When it was said. Otherwise now.")

    def new(self) -> list[transcripts.NewMessage]:
        given = self.model_dump(exclude_unset=True, exclude={"at"})
        if "text" in given:
            if unknown := sorted(given.keys() - {"role", "text"}):
                raise Invalid(f"{unknown[0][:100]} cannot stand beside text. Send content in place of text.")
            if self.text is None:
                raise Invalid("text must be a string.")
        return [
            transcripts.NewMessage(
                role=said.role,
                text=conversations.without_recalled_memory(said.role, said.text),
                # Arguments may have come as JSON text, which the check of the body did not look into.
                calls=limits.parse_json(to_json(said.calls)),
                at=self.at,
            )
            for said in shapes.read(given)
        ]


class MessagesIn(Body):
    session: str
    messages: list[MessageIn] = Field(fail_fast=True)
    metadata: Metadata | None = Field(None, description="Extracted facts inherit it.")
    whole: StrictBool = Field(
        False, description="The messages are the conversation so far, and only what is new is stored."
    )

    @classmethod
    def max_items(cls, name: str, given: Mapping[str, object]) -> int:
        return limits.CONVERSATION if given.get("whole") else limits.BATCH


class Texts(Body):
    texts: list[str] = Field(fail_fast=True)
    session: str | None = None

    @classmethod
    def max_items(cls, name: str, given: Mapping[str, object]) -> int:
        return limits.CONVERSATION


@router.post("/messages", response=types.Appended)
def append_messages(request: Request, body: MessagesIn) -> types.Appended:
    """Add to a session's transcript. With a model set, a job then extracts facts from the user's messages."""
    new: list[transcripts.NewMessage] = []
    # One message can make several rows. It is known by the last, which has the user's words.
    last_rows: list[int | None] = []
    for at, message in enumerate(body.messages):
        try:
            rows = message.new()
        except (shapes.ShapeError, Invalid) as error:
            raise Invalid(f"messages.{at}: {error}") from None
        except TooLarge as error:
            raise TooLarge(f"messages.{at}: {error}") from None
        new += rows
        last_rows.append(len(new) - 1 if rows else None)
    recorded = conversations.record(request.scope.within(body.metadata), body.session, new, whole=body.whole)
    return types.Appended(
        session=body.session,
        ids=[None if row is None else recorded.ids[row] for row in last_rows],
        stored=recorded.added,
        extraction="on" if settings.LLM else "off",
    )


@router.post("/messages/sift", response=types.Sifted)
def sift_messages(request: Request, body: Texts) -> types.Sifted:
    """Which texts of a conversation that you keep state something forgotten. Nothing is stored."""
    sifted = conversations.sift(request.scope, body.texts, session=body.session or "")
    withheld = [
        types.Withheld(position=at, text=text) for at, text in enumerate(sifted) if text != body.texts[at]
    ]
    return types.Sifted(withheld=withheld)


@router.get("/messages/search", response=types.Page[types.Message])
def search_messages(
    request: Request, q: str, paging: Query[Paging], session: str | None = None
) -> Page[types.Message]:
    """Messages that contain every word, newest first. Those that state a forgotten fact are left out."""
    page = transcripts.search(filtered_scope(request), q, session=session, **dict(paging))
    found = [types.Message.model_validate(vars(row) | {"session": row.session.key}) for row in page.items]
    return Page(found, page.next)
