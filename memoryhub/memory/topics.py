"""What can be done to a topic."""

from django.db.models import QuerySet

from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.sql import select
from memoryhub.memory import facts, wording
from memoryhub.memory.models import LIVE, Change, Fact, Gone, Topic, TopicSession
from memoryhub.memory.write import Draft, NewTopic, commit
from memoryhub.owners.scope import Can, Scope

NO_SUCH_TITLE = "No topic has this title."


def live(scope: Scope) -> QuerySet[Topic]:
    return scope.rows(Topic).filter(gone="")


def get(scope: Scope, topic_id: str) -> Topic:
    return scope.get(live(scope), topic_id)


def find(scope: Scope, title: str) -> Topic | None:
    key = wording.title_key(scope.owner.secret, wording.valid_title(title))
    found = select(Topic, "owner_id = %s AND gone = '' AND key = %s", scope.owner.id, key)
    return next(iter(scope.checked(found)), None)


def titled(scope: Scope, title: str) -> Topic:
    if topic := find(scope, title):
        return topic
    raise NotFound(NO_SUCH_TITLE)


def _draft(scope: Scope, kind: str, topic: Topic, version: int | None, reason: str) -> Draft:
    if version not in (None, topic.version):
        raise Conflict(f"The topic is at version {topic.version}, not {version}. Read it again.")
    return Draft(scope, kind, reason=reason, topic_versions={topic.id: topic.version})


def edit(
    scope: Scope,
    topic_id: str,
    *,
    version: int | None = None,
    title: str | None = None,
    summary: str | None = None,
) -> Change | None:
    """Rename a topic or set its summary. An empty summary is derived from the facts again."""
    scope.require(Can.REVIEW)
    topic = get(scope, topic_id)
    fields = {} if title is None else {"title": wording.valid_title(title)}
    fields |= {} if summary is None else {"summary": wording.valid_summary(summary)}
    draft = _draft(
        scope, "summary" if fields.get("title", topic.title) == topic.title else "rename", topic, version, ""
    )
    draft.edit_topic(topic, lenient=False, **fields)
    return commit(draft)


def merge(
    scope: Scope, topic_id: str, *, into: str, version: int | None = None, reason: str = ""
) -> Change | None:
    scope.require(Can.REVIEW)
    topic, target = get(scope, topic_id), get(scope, into)
    if topic == target:
        raise Invalid("A topic cannot be merged into itself.")
    draft = _draft(scope, "merge_topic", topic, version, reason)
    for fact in Fact.objects.filter(topic=topic, status__in=LIVE):
        draft.edit(fact, topic_id=target.id)
    draft.edit_topic(topic, gone=Gone.MERGED)
    sessions = TopicSession.objects.filter(topic=topic).order_by("id").values_list("session", flat=True)
    draft.new_topics.append(NewTopic(title=target.title, sessions=list(sessions)))
    return commit(draft)


def delete(
    scope: Scope, topic_id: str, *, version: int | None = None, reason: str = "", session: str = ""
) -> Change | None:
    """Forget a topic's facts, and remove it. Needs a reviewer, or a rule that acts as one."""
    scope.require(Can.REVIEW)
    topic = get(scope, topic_id)
    draft = _draft(scope, "delete_topic", topic, version, reason)
    draft.session = session
    for fact in Fact.objects.filter(topic=topic, status__in=LIVE):
        draft.edit(fact, **facts.forgotten(scope, fact))
    draft.edit_topic(topic, gone=Gone.DELETED, summary="")
    return commit(draft)
