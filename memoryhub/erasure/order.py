"""What an erasure or its preview was asked to do."""

import re
from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from memoryhub.erasure.models import ExtraWord
from memoryhub.jobs.models import Job
from memoryhub.memory.models import ChangeKind, Fact, Message, Session, Source, Status, Topic
from memoryhub.owners.scope import Scope


@dataclass
class Order:
    scope: Scope
    # The facts that were asked for, or named in `also`.
    facts: list[Fact]
    session: Session | None
    # The ids of facts that are to stay.
    spare: set[str]
    # The ids of facts that go whole, although they say something else too.
    whole: set[str]
    # What a reviewer added: messages, topics whose titles go, exact texts by their fingerprints, and words.
    messages: list[Message]
    topic_ids: set[str]
    fingerprints: set[str]
    words: list[str]

    @classmethod
    def of(cls, job: Job) -> "Order":
        scope, given = job.scope, job.arguments
        also = set(given.get("also", ()))
        session = None
        facts = []
        if "fact" in given:
            facts = [scope.get(Fact, given["fact"])]
        elif "session" in given:
            session = scope.get(Session, given["session"])
            if given["with_facts"]:
                facts = taught_only_by(scope, session.key)
        added_facts = scope.each(Fact, also - {fact.id for fact in facts})
        return cls(
            scope,
            facts=facts + list(added_facts.values()),
            session=session,
            spare=set(given.get("spare", ())),
            whole=set(given.get("whole", ())),
            messages=list(scope.each(Message, also).values()),
            topic_ids=set(scope.each(Topic, also)),
            fingerprints={key for key in also if is_fingerprint(key)},
            words=list(scope.rows(ExtraWord).filter(job_id=job.id).values_list("text", flat=True)),
        )


def is_fingerprint(key: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{32}", key))


def taught_only_by(scope: Scope, session: str) -> list[Fact]:
    """The facts that no other writer gives. Rewording a fact outside any session is not giving it."""
    others = Source.objects.filter(fact=OuterRef("pk"), undone=False).exclude(session=session)
    others = others.exclude(kind=ChangeKind.EDIT, session="")
    taught = scope.rows(Source).filter(session=session).values("fact_id")
    return list(scope.rows(Fact).filter(~Exists(others), pk__in=taught).exclude(status=Status.ERASED))
