"""The messages that are linked to some facts: those that the facts came from, and the replies to those."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby

from django.db.models import QuerySet

from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import sentences
from memoryhub.meaning.words import key_terms
from memoryhub.memory import digests
from memoryhub.memory.citations import linking
from memoryhub.memory.forgetting.strings import is_prose, strings
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.models import RECALLED, Cause, Fact, Link, Message, Session, Source
from memoryhub.owners.scope import Scope

# A sentence of a reply echoes a fact if it has a word of the fact or its quote, or is this near in meaning.
ECHO_COSINE = 0.45
SENTENCES_COMPARED = 100


@dataclass
class LinkedMessage:
    """A message that a fact came from, or may have."""

    source: Source
    message: Message
    # The session has no other message of the user's.
    is_only_candidate: bool

    @cached_property
    def stating_sentences(self) -> list[str]:
        """The message's sentences that are known to state the fact. Empty if that is a guess."""
        wordings = [self.source.fact.text]
        if self.source.link == Link.GIVEN:
            wordings += sentences(self.source.quote)
        finder = Wordings(wordings[:1], anywhere=wordings[1:])
        return [sentence for sentence in sentences(self.message.text) if finder.stand_in(sentence)]

    @property
    def is_certain(self) -> bool:
        """Whether the link was recorded, or could not be otherwise."""
        is_recorded = self.source.link != Link.INFERRED and self.source.message_id == self.message.id
        return is_recorded or self.is_only_candidate or bool(self.stating_sentences)

    @property
    def cues(self) -> list[str]:
        """The texts that a reply would echo."""
        is_quoted = self.source.message_id == self.message.id
        return [text for text in (self.source.fact.text, self.source.quote if is_quoted else "") if text]

    def is_repeated_by(self, text: str, *, with_quote: bool = True) -> bool:
        """Whether a text has a word of the fact or its quote. A fact's first word is often just the person's name."""
        fact_text = self.source.fact.text
        own_words = set().union(*map(key_terms, self.cues if with_quote else [fact_text]))
        return bool(key_terms(text) & own_words - key_terms("".join(fact_text.split()[:1])))


class Lineage:
    def __init__(self, scope: Scope, sources: QuerySet[Source], models: Models | None) -> None:
        """`sources` are those of the facts to follow. Their links are completed first."""
        # An unsupported fact did not come from the message that its extractor named.
        sources = sources.exclude(fact__cause=Cause.UNSUPPORTED).select_related("fact").defer("fact__vector")
        found = list(sources)
        if models and any(source.needs_link for source in found):
            linking.complete(scope, sources, models)
            found = list(sources.all())
        cited = scope.each(Message, {key for source in found for key in _message_ids(source)})
        self._roles = _roles(cited.values())
        self._by_session: defaultdict[str, list[LinkedMessage]] = defaultdict(list)
        for source in found:
            for message in filter(None, map(cited.get, _message_ids(source))):
                roles = list(self._roles[message.session_id].values())
                only = message.role == Message.Role.USER and roles.count(Message.Role.USER) == 1
                self._by_session[message.session_id].append(LinkedMessage(source, message, only))

    def __iter__(self) -> Iterator[LinkedMessage]:
        return chain.from_iterable(self._by_session.values())

    def links_to(self, message: Message) -> list[LinkedMessage]:
        return [link for link in self._by_session[message.session_id] if link.message.id == message.id]

    def links_answered_by(self, session_id: str, number: int) -> list[LinkedMessage]:
        """The linked messages of the turn that this reply, tool call or result belongs to."""
        return [link for link in self._by_session[session_id] if number in self.replies_to(link.message)]

    def replies(self, link: LinkedMessage) -> QuerySet[Message]:
        numbers = self.replies_to(link.message)
        return Message.objects.filter(session_id=link.message.session_id, number__in=numbers)

    def replies_to(self, message: Message) -> list[int]:
        """The numbers of the messages that answer this one, up to the user's next turn."""
        numbers: list[int] = []
        roles = self._roles[message.session_id]
        number = message.number + 1
        while number in roles and not (numbers and roles[number] == Message.Role.USER):
            if roles[number] != Message.Role.USER:
                numbers.append(number)
            number += 1
        return numbers


def facts_behind(scope: Scope, messages: Sequence[Message]) -> Iterator[str]:
    """The ids of the facts that may have come from these messages, or from the ones that they answer."""
    wanted = {message.id for message in messages}
    sessions = Session.objects.filter(pk__in={message.session_id for message in messages})
    in_order = Message.objects.filter(session__in=sessions).order_by("session_id", "number")
    answered: list[str] = []
    for (_, is_user), run in groupby(
        in_order.values_list("session_id", "role", "id"), lambda row: (row[0], row[1] == Message.Role.USER)
    ):
        ids = [message_id for *_, message_id in run]
        if is_user:
            answered = ids
        elif not wanted.isdisjoint(ids):
            wanted.update(answered)
    sources = scope.rows(Source).filter(session__in=sessions.values("key"), fact__status__in=RECALLED)
    for source in sources.only("fact", "message_id", "other_messages", "needs_link"):
        if source.needs_link or not wanted.isdisjoint(_message_ids(source)):
            yield source.fact_id


def argument_values(message: Message) -> list[object]:
    """What a message's calls were given. The names of a call and of its arguments are the tool's own."""
    arguments = [call.get("arguments") for call in message.calls]
    return [list(each.values()) if isinstance(each, dict) else each for each in arguments]


def carried_lines(scope: Scope, sources: QuerySet[Source]) -> set[str]:
    """The fingerprints of the lines that repeat these facts, in the tool calls that answered their messages.

    A call may have stored such a line elsewhere, as a todo or in a file.
    """
    lineage = Lineage(scope, sources.filter(link=Link.NAMED), None)
    found = set()
    for link in lineage:
        calls = [argument_values(reply) for reply in lineage.replies(link).exclude(calls=[])]
        lines = {line for text in strings(calls) if is_prose(text) for line in text.splitlines()}
        found |= {
            digests.fingerprint(scope.owner.secret, line)
            for line in lines
            if len(key_terms(line)) > 1 and link.is_repeated_by(line, with_quote=False)
        }
    # Another fact of the same turn is judged by itself.
    return found - set(scope.rows(Fact).filter(fingerprint__in=found).values_list("fingerprint", flat=True))


def _message_ids(source: Source) -> list[str]:
    return [key for key in (source.message_id, *source.other_messages) if key]


def _roles(messages: Iterable[Message]) -> defaultdict[str, dict[int, str]]:
    """For the sessions of these messages, the role of each message by its number."""
    roles: defaultdict[str, dict[int, str]] = defaultdict(dict)
    rows = Message.objects.filter(session_id__in={message.session_id for message in messages})
    for session_id, number, role in rows.values_list("session_id", "number", "role"):
        roles[session_id][number] = role
    return roles


class Echoes:
    """Tells which texts of a turn echo the facts that came from it."""

    def __init__(self, links: Sequence[LinkedMessage], models: Models | None) -> None:
        self._cues = list(dict.fromkeys(cue for link in links for cue in link.cues))
        self._terms = set().union(*map(key_terms, self._cues))
        self._models = models

    def is_echo(self, text: str) -> bool:
        if key_terms(text) & self._terms or self._models is None:
            return True
        parts = [
            sentence
            for sentence in sentences(text)[:SENTENCES_COMPARED]
            if " " in sentence or not sentence.isascii()
        ]
        if not parts or not self._cues:
            return False
        cosines = self._models.embed_again(parts) @ self._models.embed_again(self._cues).T
        return bool(cosines.max() >= ECHO_COSINE)
