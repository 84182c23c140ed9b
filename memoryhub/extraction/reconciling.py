"""From a model's finding to a fact to write: a new one, a known one said again, or a replacement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.text import shorten
from memoryhub.extraction.findings import Found
from memoryhub.extraction.reading import UserTurn
from memoryhub.meaning import dates, fidelity
from memoryhub.meaning.models import Models
from memoryhub.memory import validation
from memoryhub.memory.forgetting import phrases
from memoryhub.memory.index import Entry
from memoryhub.memory.models import RECALLED, Cause, Fact, Topic
from memoryhub.memory.write import NewFact, NewSource
from memoryhub.owners.scope import Scope


@dataclass(frozen=True)
class Shown:
    """What one call showed the model. A finding names these by their numbers."""

    turns: list[UserTurn]
    stored: list[Entry]


def fact_from(
    scope: Scope, models: Models | None, finding: Found, shown: Shown, session: str
) -> NewFact | None:
    quote = limits.checked(finding.quote, "quote", limits.FACT, required=False).strip()
    turns = shown.turns
    cited = turns[finding.message - 1] if 1 <= finding.message <= len(turns) else turns[-1]
    source = next((turn for turn in (cited, *turns) if fidelity.quoted(quote, turn.text)), None)
    if source is None and any(map(phrases.asks_to_forget, (quote, finding.text, cited.message.text))):
        return None
    message = (source or cited).message
    said_at = min(message.at, timezone.now())
    cited_source = NewSource(session=session, message_id=message.id, quote=quote)
    named = [shown.stored[number - 1] for number in finding.stored if 1 <= number <= len(shown.stored)]
    valid_from, valid_to = _period(finding, said_at)
    if finding.relation == "known" and not valid_to:
        for known in named:
            if _is_supported(models, quote, known.text, source):
                return _said_again(scope, known, cited_source, said_at)
    text = validation.valid_text(finding.text)
    supported = _is_supported(models, quote, text, source)
    replaced = []
    # A fact whose quote cannot be judged is let in as unchecked, but retires nothing.
    if finding.relation == "replacement" and supported is not None:
        # A conversation that is posted late does not overrule what has been learned since.
        replaced = [fact.id for fact in named if fact.observed_at <= said_at]
    return NewFact(
        topic=shorten(finding.topic, 80) or "General",
        text=text,
        metadata=message.metadata,
        sources=[replace(cited_source, unchecked=supported is None)],
        observed_at=said_at,
        valid_from=valid_from,
        valid_to=valid_to,
        replaces=replaced,
        hold=Cause.UNSUPPORTED if supported is False else "",
    )


def _is_supported(models: Models | None, quote: str, text: str, source: UserTurn | None) -> bool | None:
    """None is unsure."""
    if source is None or fidelity.quoted(quote, source.doubted):
        return False
    supported = fidelity.supports(models, quote, text, source.text)
    if supported is not False:
        return supported
    # The model was asked to work out a date where the user gave none, so the quote cannot have it.
    undated = dates.without_dates(text)
    if undated == text or dates.without_dates(quote) != quote:
        return False
    return bool(undated and fidelity.supports(models, quote, undated, source.text))


def _said_again(scope: Scope, known: Entry, source: NewSource, said_at: datetime) -> NewFact:
    """The write path finds this to be a duplicate, and so adds its source and renews the date."""
    return NewFact(
        topic=scope.get(Topic, known.topic_id),
        text=known.text,
        section=known.section,
        metadata=known.metadata,
        sources=[source],
        observed_at=said_at,
        valid_from=known.valid_from,
        valid_to=known.valid_to,
    )


def _period(finding: Found, said_at: datetime) -> tuple[datetime | None, datetime | None]:
    """A period must include the day of its message. Any other would keep the fact from ever being recalled."""
    start, last_day = _midnight(finding.valid_from), _midnight(finding.valid_to)
    end = last_day + timedelta(days=1) if last_day else None
    if start and start > said_at and finding.relation != "replacement":
        start = None
    if end and end <= max(said_at, start or said_at):
        end = None
    return start, end


def _midnight(day: str | None) -> datetime | None:
    try:
        return limits.valid_time(datetime.combine(date.fromisoformat((day or "")[:10]), time(), UTC))
    except ValueError:
        return None


def _can_replace(new: NewFact, old: Fact) -> bool:
    return old.status in RECALLED and old.metadata == new.metadata


def still_replaceable(scope: Scope, found: Sequence[NewFact]) -> list[NewFact]:
    """The facts, without those targets that went out of use while the model answered."""
    targets = scope.each(Fact, {fact_id for fact in found for fact_id in fact.replaces})
    return [
        replace(fact, replaces=[key for key in fact.replaces if _can_replace(fact, targets[key])])
        for fact in found
    ]
