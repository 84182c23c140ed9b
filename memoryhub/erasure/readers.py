"""Copies of erased facts that other owners' agents were given while this owner was shared with them."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet

from memoryhub.core.transactions import writing
from memoryhub.harness.models import StepRecord
from memoryhub.memory import judged, layout, shared
from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.models import Fact, Message
from memoryhub.normalize import fold_case
from memoryhub.owners.models import Owner, Reply, Share

M = TypeVar("M", bound=Model)

LABEL = "tool results of other owners"


def _of_readers(owner: Owner, model: type[M]) -> QuerySet[M]:
    readers = Owner.objects.filter(key__in=Share.objects.filter(owner=owner).values("reader_key"))
    return model._default_manager.filter(owner__in=readers)


def _messages(owner: Owner, fact_ids: Collection[str]) -> Iterator[Message]:
    rows = _of_readers(owner, Message).filter(role=Message.Role.TOOL, text__contains=layout.SHARED)
    for message in rows.only("text", "session", "owner").iterator():
        text = shared.without_entries(message.text, fact_ids, ERASED)
        if text != message.text:
            message.text, message.folded = text, fold_case(text)
            yield message


def _replies(owner: Owner, fact_ids: Collection[str]) -> Iterator[Reply]:
    for reply in (
        _of_readers(owner, Reply).filter(body__result__icontains=layout.SHARED).only("body").iterator()
    ):
        result = reply.body["result"]
        if isinstance(result, str) and (text := shared.without_entries(result, fact_ids, ERASED)) != result:
            reply.body = {"result": text}
            yield reply


def _sessions_briefed_on(owner: Owner, fact_ids: Collection[str]) -> set[str]:
    rows = _of_readers(owner, StepRecord).exclude(fact_ids=[]).values_list("message__session_id", "fact_ids")
    return {session_id for session_id, shown in rows.iterator() if any(key in fact_ids for key in shown)}


def scrub(owner: Owner, fact_ids: Collection[str]) -> int:
    """Take these facts out of the readers' stored tool results, which name them by id. Returns how many changed."""
    if not fact_ids or not Share.objects.filter(owner=owner).exists():
        return 0
    messages, replies = list(_messages(owner, fact_ids)), list(_replies(owner, fact_ids))
    sessions = _sessions_briefed_on(owner, fact_ids) | {message.session_id for message in messages}
    with writing():
        judged.erase({message.owner_id for message in messages})
        # A hosted run's reasoning may repeat what it was shown, so those sessions' records go whole.
        StepRecord.objects.filter(message__session_id__in=sessions).delete()
        Message.objects.filter(erased=False).bulk_update(messages, ["text", "folded"], batch_size=200)
        Reply.objects.bulk_update(replies, ["body"], batch_size=200)
    return len(messages) + len(replies)


def scrub_everything_of(owner: Owner) -> int:
    if not Share.objects.filter(owner=owner).exists():
        return 0
    return scrub(owner, set(Fact.objects.filter(owner=owner).values_list("id", flat=True)))
