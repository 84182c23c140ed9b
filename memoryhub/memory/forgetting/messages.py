"""The sieve for stored messages. It follows the links of forgotten facts, masks secrets, and then judges the text."""

import math
from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from memoryhub import sensitive
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.lineage import Echoes, Lineage, facts_behind
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.forgetting.strings import is_prose
from memoryhub.memory.models import Message, Session, Source, Status, Suspect
from memoryhub.owners.scope import Scope


class _EchoSieve(Sieve):
    """Within a linked turn, this also catches what echoes the fact."""

    def __init__(self, sieve: Sieve, echoes: Echoes) -> None:
        super().__init__(sieve.tombstones, of_messages=True)
        self._echoes = echoes

    def caught_among(self, texts: set[str]) -> set[str]:
        caught = super().caught_among(texts)
        return caught | {text for text in texts - caught if is_prose(text) and self._echoes.is_echo(text)}


class _ClosedSieve(Sieve):
    """For a message that is withheld whole."""

    def caught_among(self, texts: set[str]) -> set[str]:
        return {text for text in texts if text.strip()}


class MessageSieve:
    """Make one for the messages that are about to be given out."""

    def __init__(
        self,
        scope: Scope,
        sieve: Sieve,
        messages: Sequence[Message],
        sources: QuerySet[Source] | None = None,
        *,
        unmasked_from: float = math.inf,
    ):
        """`sources` are those whose links to follow: by default, those of every forgotten fact.

        Secrets are masked in the messages whose numbers are below `unmasked_from`.
        """
        self.sieve = Sieve(sieve.tombstones, of_messages=True)
        self._unmasked_from = unmasked_from
        self._for_users = Sieve(sieve.tombstones, said=True, of_messages=True)
        self._lineage = None
        self._suspects: Collection[str] = ()
        if sieve and messages:
            sessions = Session.objects.filter(pk__in={message.session_id for message in messages})
            if sources is None:
                sweeping.hold_copies_among(scope, facts_behind(scope, messages))
                sources = sources_of_forgotten(scope)
                suspects = scope.rows(Suspect).filter(row_id__in=[message.id for message in messages])
                self._suspects = set(suspects.values_list("row_id", flat=True))
            sources = sources.filter(session__in=sessions.values("key"))
            self._lineage = Lineage(scope, sources, sieve.tombstones.models)

    def sieve_for(self, message: Message) -> Sieve:
        """The sieve for this message's calls and lines. In a linked turn it also catches echoes."""
        if message.id in self._suspects:
            return _ClosedSieve(self.sieve.tombstones)
        if message.role == Message.Role.USER:
            return self._for_users
        links = self._lineage.links_answered_by(message.session_id, message.number) if self._lineage else []
        if not links:
            return self.sieve
        return _EchoSieve(self.sieve, Echoes(links, self.sieve.tombstones.storing_models))

    def arguments(self, message: Message, value: object) -> object:
        """The arguments of one of the message's calls, as a model may read them."""
        sifted = self.sieve_for(message).value(value)
        return sensitive.masked_value(sifted) if message.number < self._unmasked_from else sifted

    def unlinked_text(self, message: Message) -> str:
        """The message's text without its secrets, and without what its links withhold."""
        text = self._without_linked(message)
        return sensitive.masked(text) if message.number < self._unmasked_from else text

    def _without_linked(self, message: Message) -> str:
        """A link withholds the sentences that state its fact where they are known, and else all."""
        if message.id in self._suspects and message.text:
            return WITHHELD
        text = message.text
        for link in self._lineage.links_to(message) if self._lineage else []:
            if not link.stating_sentences:
                return WITHHELD if text else text
            for sentence in link.stating_sentences:
                text = text.replace(sentence, WITHHELD)
        is_reply = (
            message.role == Message.Role.ASSISTANT and (sieve := self.sieve_for(message)) is not self.sieve
        )
        if is_reply and sieve.catches([text])[0]:
            return WITHHELD
        return text

    def texts(self, messages: Sequence[Message]) -> list[str]:
        """Each message's text as a model may read it. One that still states something forgotten is withheld whole."""
        texts = [self.unlinked_text(message) for message in messages]
        sieves = [self.sieve_for(message) for message in messages]
        # Judging many texts in one call is quicker, and the sieves remember their answers.
        for shared in (self.sieve, self._for_users):
            shared.catches([text for text, sieve in zip(texts, sieves, strict=True) if sieve is shared])
        return [sieve.texts([text])[0] for text, sieve in zip(texts, sieves, strict=True)]


def sources_of_forgotten(scope: Scope) -> QuerySet[Source]:
    """The sources of the facts that have a tombstone, and of the copies that one holds."""
    forgotten = Q(fact__status=Status.FORGOTTEN) & ~Q(fact__tombstone="")
    held_copy = Q(fact__status=Status.HELD, fact__held_by__gt="", fact__unsure=False)
    return scope.rows(Source).filter(forgotten | held_copy)
