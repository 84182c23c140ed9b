"""Asking for an erasure, or for its preview. Both are jobs, since they read all that an owner has."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import QuerySet

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid, NotFound, TooLarge
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.erasure.models import ExtraWord
from memoryhub.erasure.order import is_fingerprint, taught_only_by
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import facts
from memoryhub.memory.forgetting.actions import forgotten_fields
from memoryhub.memory.models import ChangeKind, Fact, Message, Session, Status, Suspect, Topic
from memoryhub.memory.write import Draft, commit
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.scope import Can, Scope
from memoryhub.owners.tokens import digest

ERASE, PREVIEW, ERASE_OWNER = "erasure.erase", "erasure.preview", "erasure.owner"
MAX_WORDS = 50


@dataclass(frozen=True)
class Choice:
    """What a reviewer adds to an erasure, or takes out of it."""

    # Facts, messages and topics (for their titles) by id, and other texts by the keys that the preview gave.
    also: Collection[str] = ()
    # Words and phrases to erase wherever they stand.
    words: Collection[str] = ()
    # The ids of facts that are to stay.
    spare: Collection[str] = ()
    # The ids of facts that are to go whole, where they could keep their other sentences.
    whole: Collection[str] = ()


AS_FOUND = Choice()


def preview(
    scope: Scope,
    *,
    fact_id: str = "",
    session_id: str = "",
    with_facts: bool = False,
    choice: Choice = AS_FOUND,
) -> Job:
    """An erased fact can be previewed too. That searches again for what its fingerprints still match."""
    scope.require(Can.REVIEW)
    if fact_id:
        subject: dict[str, object] = {"fact": facts.get(scope, fact_id).id}
    else:
        subject = {"session": scope.get(Session, session_id).id, "with_facts": with_facts}
    return _enqueue(scope, PREVIEW, subject | _checked(scope, choice), choice.words)


def erase_fact(
    scope: Scope, fact_id: str, *, reason: str = "", choice: Choice = AS_FOUND, again: bool = False
) -> Job:
    scope.require(Can.REVIEW)
    fact = facts.get(scope, fact_id)
    if fact.status == Status.ERASED and not (again or choice.also or choice.words):
        raise Conflict("This fact has been erased already.")
    return _start(scope, [fact], {"fact": fact.id}, choice, reason)


def erase_session(
    scope: Scope, session_id: str, *, with_facts: bool = False, choice: Choice = AS_FOUND
) -> Job:
    """Blank all that a session stored. With `with_facts`, also erase the facts that no other writer gives."""
    scope.require(Can.REVIEW)
    session = scope.get(Session, session_id)
    taught = taught_only_by(scope, session.key) if with_facts else []
    return _start(scope, taught, {"session": session.id, "with_facts": with_facts}, choice, "")


def erase_suspect(scope: Scope, suspect: Suspect) -> Job:
    return _enqueue(scope, ERASE, {"suspect": suspect.id, "also": [suspect.key]}, ())


def _start(scope: Scope, asked: list[Fact], subject: dict[str, object], choice: Choice, reason: str) -> Job:
    """The facts are forgotten first, so that no model sees their text while the job waits."""
    arguments = subject | _checked(scope, choice)
    draft = Draft(scope, ChangeKind.FORGET, reason=reason, for_erasure=True)
    for fact in (*asked, *scope.each(Fact, choice.also).values()):
        if fact.status != Status.ERASED:
            draft.edit(fact, **forgotten_fields(scope, fact))
    with one_transaction():
        commit(draft)
        return _enqueue(scope, ERASE, arguments, choice.words)


def _enqueue(scope: Scope, name: str, arguments: dict[str, object], words: Collection[str]) -> Job:
    key = f"erase:{scope.owner.id}" if name == ERASE else ""
    with writing():
        job = enqueue(scope, name, arguments, key=key, reuse=not words)
        ExtraWord.objects.bulk_create(
            ExtraWord(owner=scope.owner, job_id=job.id, text=collapse_spaces(word)) for word in words
        )
    return job


def _checked(scope: Scope, choice: Choice) -> dict[str, object]:
    """The choice's ids as a job's arguments."""
    if len(choice.words) > MAX_WORDS:
        raise TooLarge(f"An erasure takes at most {MAX_WORDS} added words.")
    for word in choice.words:
        # In a script of letters, a shorter word would match innocent text everywhere.
        if len(limits.checked(word, "word", limits.TITLE).strip().encode()) < 3:
            raise Invalid("A word to erase needs at least three characters.")
    unknown = {key for key in choice.also if not is_fingerprint(key)}
    for model in (Fact, Message, Topic):
        unknown -= scope.each(model, unknown).keys()
    if unknown:
        raise NotFound("An id in `also` is not that of a fact, a message or a topic of this owner.")
    if not set(choice.spare).isdisjoint({*choice.also, *choice.whole}):
        raise Invalid("A fact cannot be both spared and erased.")
    named = {*choice.spare, *choice.whole}
    if scope.each(Fact, named).keys() != named:
        raise NotFound("No such fact.")
    return {"also": sorted(choice.also), "spare": sorted(choice.spare), "whole": sorted(choice.whole)}


def _owner_key(scope: Scope) -> str:
    return f"erase:{digest(scope.owner.key)}"


def erase_owner(scope: Scope) -> Job:
    """The job belongs to the installation, since it has to outlive the owner."""
    scope.require(Can.REVIEW)
    if not scope.exists:
        raise Conflict("Nothing is stored for this owner.")
    return enqueue(None, ERASE_OWNER, {"owner": scope.owner.id}, key=_owner_key(scope), actor=scope.actor)


def of_erased_owner(scope: Scope) -> QuerySet[Job]:
    """The jobs that erased an owner with this key."""
    return Job.objects.filter(key=_owner_key(scope), name=ERASE_OWNER)
