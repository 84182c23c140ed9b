"""A preview's ids, as the rows that its page shows."""

from collections.abc import Iterable
from dataclasses import dataclass

from memoryhub.erasure import suspects, targets
from memoryhub.jobs.models import Job
from memoryhub.meaning.scripts import sentences
from memoryhub.memory.models import Fact, Message, Suspect, Topic
from memoryhub.owners.scope import Scope


@dataclass
class GoingFact:
    fact: Fact
    why: str

    @property
    def can_be_spared(self) -> bool:
        return self.why not in targets.FIXED


@dataclass
class TrimmedFact:
    fact: Fact
    # Each sentence, with whether it goes.
    sentences: list[tuple[str, bool]]


@dataclass
class Preview:
    facts: list[GoingFact]
    trimmed: list[TrimmedFact]
    returning: list[Fact]
    messages: list[Message]
    renamed: list[Topic]
    # The other topics of the facts that go, whose titles can be added.
    topics: list[Topic]
    guessed_facts: list[Fact]
    guessed_messages: list[Message]
    guessed_texts: list[suspects.Shown]

    @property
    def has_guesses(self) -> bool:
        return bool(self.guessed_facts or self.guessed_messages or self.guessed_texts)


def preview_of(scope: Scope, job: Job) -> Preview:
    found = job.result
    assert found is not None
    guesses = found["guesses"]
    fact_ids = [*found["facts"], *found["trimmed"], *found["returning"], *guesses["facts"]]
    facts = scope.each(Fact.objects.select_related("topic"), fact_ids)
    topics = scope.each(Topic, [*found["renamed"], *found["topics"]])
    going = [GoingFact(facts[key], why) for key, why in found["facts"].items()]
    # One fact leads its list. A session's many facts would bury those that can be spared.
    going.sort(key=lambda each: each.can_be_spared, reverse="session" in job.arguments)
    texts = [Suspect(owner=scope.owner, fingerprint=key, **where) for key, where in guesses["texts"].items()]
    return Preview(
        facts=going,
        trimmed=[_trimmed(facts[key], positions) for key, positions in found["trimmed"].items()],
        returning=[facts[key] for key in found["returning"]],
        messages=messages_named(scope, found["messages"]),
        renamed=[topics[key] for key in found["renamed"]],
        topics=[topics[key] for key in found["topics"]],
        guessed_facts=[facts[key] for key in guesses["facts"]],
        guessed_messages=messages_named(scope, guesses["messages"]),
        guessed_texts=suspects.show(texts),
    )


def messages_named(scope: Scope, message_ids: Iterable[str]) -> list[Message]:
    found = scope.each(Message.objects.select_related("session"), message_ids)
    return [found[key] for key in sorted(found)]


def _trimmed(fact: Fact, going: list[int]) -> TrimmedFact:
    return TrimmedFact(fact, [(sentence, at in going) for at, sentence in enumerate(sentences(fact.text))])
