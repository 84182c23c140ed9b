from ninja import Query, Router

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.api.parameters import filtered_scope
from memoryhub.client import types
from memoryhub.core.paging import Page
from memoryhub.memory import queries, topics
from memoryhub.memory.models import Change

router = Router()


class TopicPatch(Body):
    version: int
    title: str | None = None
    summary: str | None = None


class TopicMerge(Body):
    into: str
    version: int | None = None


@router.get("/topics", response=types.Page[types.Topic])
def list_topics(request: Request, paging: Query[Paging]) -> Page[queries.TopicView]:
    return queries.topic_page(filtered_scope(request), **dict(paging))


@router.get("/topics/{topic_id}", response=types.Topic)
def read_topic(request: Request, topic_id: str) -> queries.TopicView:
    return queries.topic_view(request.scope, topic_id)


@router.patch("/topics/{topic_id}", response=types.Topic)
def edit_topic(request: Request, topic_id: str, body: TopicPatch) -> queries.TopicView:
    """Rename it, or set its summary. An empty summary is derived from the facts."""
    topics.edit(request.scope, topic_id, **dict(body))
    return queries.topic_view(request.scope, topic_id)


@router.post("/topics/{topic_id}/merge", response=types.Topic)
def merge_topic(request: Request, topic_id: str, body: TopicMerge) -> queries.TopicView:
    """Move its facts into another topic, and answer with that one."""
    topics.merge(request.scope, topic_id, **dict(body))
    return queries.topic_view(request.scope, body.into)


@router.delete("/topics/{topic_id}", response=types.Change)
def delete_topic(request: Request, topic_id: str, version: int | None = None) -> Change | None:
    """Forget its facts and remove it. Undoing the change brings both back."""
    return topics.delete(request.scope, topic_id, version=version)
