from collections.abc import Sequence
from datetime import datetime

from ninja import Query, Router
from pydantic import Field, StrictBool

from memoryhub.api.common import NO_REASON, Body, Paging, Reason
from memoryhub.api.middleware import Request
from memoryhub.api.parameters import filtered_scope
from memoryhub.client import types
from memoryhub.core.errors import Invalid, TooLarge
from memoryhub.core.metadata import Metadata
from memoryhub.core.paging import Page
from memoryhub.memory import facts, queries
from memoryhub.memory.models import Fact, FactState, Source, fact_fields
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.write import NewFact, Result
from memoryhub.owners.scope import Can, Scope

router = Router()

CLEARABLE = {field.name for field in Fact._meta.fields if field.null and field.name in fact_fields.EDITABLE}


class FactIn(Body):
    topic: str
    text: str
    section: list[str] = []
    metadata: Metadata | None = None
    session: str | None = None
    message_id: str | None = Field(
        None, description="The message that it came from. Otherwise one is chosen."
    )
    quote: str | None = Field(None, description="That message's words which state it.")
    observed_at: datetime | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    confidence: float | None = None
    replaces: list[str] | None = Field(
        None, description="The ids of facts that stopped being true with this one."
    )

    def new(self, scope: Scope) -> NewFact:
        about_source = {"session", "message_id", "quote"}
        source = facts.source_from(scope, **self.model_dump(include=about_source, exclude_none=True))
        return NewFact(sources=[source], **self.model_dump(exclude=about_source, exclude_none=True))


class Batch(Body):
    facts: list[FactIn]


class FactPatch(Body):
    version: int
    text: str | None = None
    section: list[str] | None = None
    metadata: Metadata | None = None
    confidence: float | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    topic: str | None = None
    status: types.Status | None = None
    verified: StrictBool | None = None
    pinned: StrictBool | None = None
    session: str | None = None
    reason: str | None = None


def _answer(fact: FactState, sources: dict[str, list[Source]]) -> types.Fact:
    fact_id = getattr(fact, "fact_id", fact.id)
    own = sources.get(fact_id, [])
    derived = {"id": fact_id, "sources": own, "source_count": queries.source_count(fact_id, own)}
    derived["replaced_by"] = fact.replaced_by or None
    return types.Fact.model_validate(vars(fact) | derived)


def _may_quote(scope: Scope) -> bool:
    """Whether a write's answer has quotes. Sifting them for an agent would run the models under the write's lock."""
    return scope.can(Can.READ) or not current_revision(scope).tombstones_changed


def _sources(scope: Scope, fact_ids: list[str]) -> dict[str, list[Source]]:
    return queries.sources_of(scope, fact_ids, quotes=_may_quote(scope)) if fact_ids else {}


def _changed(scope: Scope, fact: Fact) -> types.Fact:
    return _answer(fact, _sources(scope, [fact.id]))


def _written(scope: Scope, results: Sequence[Result]) -> list[types.Written]:
    sources = _sources(
        scope, [result.fact.id for result in results if result.fact and result.sources is None]
    )
    sources |= {
        result.fact.id: result.sources for result in results if result.fact and result.sources is not None
    }
    quoted = [source for own in sources.values() for source in own if source.quote]
    if quoted and not _may_quote(scope):
        for source in quoted:
            source.quote = ""
    written = []
    for result in results:
        fact = _answer(result.fact, sources) if result.fact else None
        written.append(types.Written(outcome=result.outcome.value, fact=fact))
    return written


@router.get("/facts", response=types.Page[types.Fact])
def list_facts(
    request: Request,
    paging: Query[Paging],
    topic: str | None = None,
    status: types.Status | None = None,
    as_of: datetime | None = None,
    valid_at: datetime | None = None,
) -> Page[types.Fact]:
    """Without `status`, what an agent would recall. `as_of` is record time; it and other statuses need a reviewer."""
    statuses = [status] if status else None
    page = queries.fact_page(
        filtered_scope(request),
        topic_id=topic,
        statuses=statuses,
        as_of=as_of,
        valid_at=valid_at,
        **dict(paging),
    )
    sources = queries.sources_of(request.scope, [getattr(fact, "fact_id", fact.id) for fact in page.items])
    return Page([_answer(fact, sources) for fact in page.items], page.next)


@router.post("/facts", response=types.Written)
def write_fact(request: Request, body: FactIn) -> types.Written:
    """The fact is searchable when this returns, unless it was held or refused."""
    return _written(request.scope, facts.add(request.scope, [body.new(request.scope)]))[0]


@router.post("/facts/batch", response=types.Page[types.Written])
def write_facts(request: Request, body: Batch) -> Page[types.Written]:
    """Up to 1,000 facts, with an outcome for each, in order. One bad item refuses them all."""
    new = []
    for at, item in enumerate(body.facts):
        try:
            new.append(item.new(request.scope))
        except (Invalid, TooLarge) as error:
            raise type(error)(f"facts.{at}: {error}") from None
    return Page(_written(request.scope, facts.add(request.scope, new)))


@router.get("/facts/{fact_id}", response=types.Fact)
def read_fact(request: Request, fact_id: str) -> types.Fact:
    return _answer(facts.get(request.scope, fact_id), queries.sources_of(request.scope, [fact_id]))


@router.patch("/facts/{fact_id}", response=types.Written)
def edit_fact(request: Request, fact_id: str, body: FactPatch) -> types.Written:
    """Null clears `confidence`, `valid_from` or `valid_to`. `topic` is a title; from it on, fields need a reviewer."""
    given = {
        name: value
        for name, value in body.model_dump(exclude_unset=True).items()
        if value is not None or name in CLEARABLE
    }
    return _written(request.scope, [facts.edit(request.scope, fact_id, **given)])[0]


@router.post("/facts/{fact_id}/forget", response=types.Fact)
def forget_fact(request: Request, fact_id: str, body: Reason = NO_REASON) -> types.Fact:
    """Add a tombstone, and hold the fact's rewordings. A reviewer's call also confirms an agent's tombstone."""
    return _changed(request.scope, facts.forget(request.scope, fact_id, reason=body.reason or ""))


@router.post("/facts/{fact_id}/restore", response=types.Fact)
def restore_fact(request: Request, fact_id: str, body: Reason = NO_REASON) -> types.Fact:
    """Reverse a forgetting and all that followed from it."""
    return _changed(request.scope, facts.restore(request.scope, fact_id, reason=body.reason or ""))


@router.get("/tombstones", response=types.Page[types.Tombstone])
def list_tombstones(request: Request, paging: Query[Paging]) -> Page[Fact]:
    return request.scope.page(queries.tombstones(request.scope), order="-id", **dict(paging))


@router.delete("/tombstones/{fact_id}", response={204: None})
def lift_tombstone(request: Request, fact_id: str) -> None:
    """Let the text be learned again. The fact stays forgotten."""
    facts.lift(request.scope, fact_id)
