"""What can be done to a topic."""

from django.db.models import QuerySet

from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.metadata import matches
from memoryhub.core.sql import select
from memoryhub.memory import digests, validation
from memoryhub.memory.forgetting.actions import forgotten_fields
from memoryhub.memory.models import LIVE, Change, ChangeKind, Fact, Gone, Topic, TopicSession
from memoryhub.memory.write import Draft, NewTopic, commit
from memoryhub.owners.scope import Can, Scope

NO_SUCH_TITLE = "No topic has this title."


def live(scope: Scope) -> QuerySet[Topic]:
    return scope.rows(Topic).filter(gone="")


def get(scope: Scope, topic_id: str) -> Topic:
    return scope.get(live(scope), topic_id)


def find(scope: Scope, title: str) -> Topic | None:
    key = digests.title_key(scope.owner.secret, validation.valid_title(title))
    found = select(Topic, "owner_id = %s AND gone = '' AND key = %s", scope.owner.id, key)
    return next(iter(scope.checked(found)), None)


def titled(scope: Scope, title: str) -> Topic:
    if topic := find(scope, title):
        return topic
    raise NotFound(NO_SUCH_TITLE)


def _draft(
    scope: Scope, kind: ChangeKind, topic: Topic, version: int | None, *, reason: str = "", session: str = ""
) -> Draft:
    if version not in (None, topic.version):
        raise Conflict(f"The topic is at version {topic.version}, not {version}. Read it again.")
    return Draft(scope, kind, reason=reason, session=session, topic_versions={topic.id: topic.version})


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
    fields = {}
    if title is not None:
        fields["title"] = validation.valid_title(title)
    if summary is not None:
        fields["summary"] = validation.valid_summary(summary)
    renamed = fields.get("title", topic.title) != topic.title
    draft = _draft(scope, ChangeKind.RENAME if renamed else ChangeKind.SUMMARY, topic, version)
    draft.edit_topic(topic, lenient=False, **fields)
    return commit(draft).change


def merge(
    scope: Scope, topic_id: str, *, into: str, version: int | None = None, reason: str = ""
) -> Change | None:
    scope.require(Can.REVIEW)
    topic, target = get(scope, topic_id), get(scope, into)
    if topic == target:
        raise Invalid("A topic cannot be merged into itself.")
    draft = _draft(scope, ChangeKind.MERGE_TOPIC, topic, version, reason=reason)
    for fact in Fact.objects.filter(topic=topic, status__in=LIVE):
        draft.edit(fact, topic_id=target.id)
    draft.edit_topic(topic, gone=Gone.MERGED)
    sessions = TopicSession.objects.filter(topic=topic).order_by("id").values_list("session", flat=True)
    draft.new_topics.append(NewTopic(title=target.title, sessions=list(sessions)))
    return commit(draft).change


def delete(
    scope: Scope, topic_id: str, *, version: int | None = None, reason: str = "", session: str = ""
) -> Change | None:
    """Forget a topic's facts, and remove it. Needs a reviewer, or a rule that acts as one."""
    scope.require(Can.REVIEW)
    topic = get(scope, topic_id)
    draft = _draft(scope, ChangeKind.DELETE_TOPIC, topic, version, reason=reason, session=session)
    facts = list(Fact.objects.filter(topic=topic, status__in=LIVE))
    for fact in facts:
        if matches(fact.metadata, scope.metadata):
            draft.edit(fact, **forgotten_fields(scope, fact))
    # The topic stays for the facts that the scope's metadata leaves out.
    if len(draft.fact_edits) == len(facts):
        draft.edit_topic(topic, gone=Gone.DELETED, summary="")
    return commit(draft).change
