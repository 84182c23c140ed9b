"""Every column that can hold text is listed here, as scrubbed or as harmless. A test keeps it so."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import F, QuerySet

from memoryhub.approvals.models import Approval, Effect, Rule, RuleVersion
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.erasure import harness_places, note_places
from memoryhub.erasure.scrubbing import Place, leaves, lines, whole
from memoryhub.exchange.models import OwnerImport
from memoryhub.jobs.models import Job
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.forgetting.strings import strings
from memoryhub.memory.models import Change, FactVersion, Message, Source, TopicVersion, fact_fields
from memoryhub.memory.models.fact_fields import Content
from memoryhub.memory.transcripts import without_arguments
from memoryhub.owners.models import Instructions, Reply


def _sides(sides: list[dict[str, Any]], sieve: Sieve | None) -> list[dict[str, Any]]:
    scrubbed = [side | {"text": whole(side["text"], sieve)} for side in sides]
    for side in scrubbed:
        if "section" in side:
            side["section"] = leaves(side["section"], sieve)
    return scrubbed


def _calls(calls: list[dict[str, Any]], sieve: Sieve | None) -> list[dict[str, Any]]:
    return without_arguments(calls)


def _conditions(conditions: list[dict[str, Any]], sieve: Sieve | None) -> list[dict[str, Any]]:
    return [each | {"value": leaves(each["value"], sieve)} for each in conditions]


def _kept(value: Any, sieve: Sieve | None) -> Any:
    return value and leaves(value, sieve)


def _skips(skipped: list[list[str]], sieve: Sieve | None) -> list[list[str]]:
    return [
        [whole(place, sieve) or ERASED, cause, *(whole(text, sieve) for text in quoted)]
        for place, cause, *quoted in skipped
    ]


class _Reports(Place):
    def said(self, row: Any) -> list[Any]:
        return [[place, *quoted] for place, _, *quoted in row.skipped]


def _without_details(body: Any) -> Any:
    """In an answer, a fact whose text has been erased also loses its section and its metadata."""
    if isinstance(body, list):
        return [_without_details(item) for item in body]
    if not isinstance(body, dict):
        return body
    if body.get("text") == ERASED and "metadata" in body:
        return body | {"section": [], "metadata": {}}
    return {key: _without_details(item) for key, item in body.items()}


def _reply(body: Any, sieve: Sieve | None) -> Any:
    return _without_details(_kept(body, sieve))


class _Replies(Place):
    def of_sessions(self, rows: QuerySet[Any], keys: Collection[str]) -> Iterator[Any]:
        """Those that name one. A reply about a file does not say whose it is, so each of them counts."""
        for batch in self.batches(rows):
            yield from (row for row in batch if not {"path", *keys}.isdisjoint(strings(row.body)))


class RulePlace(Place):
    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        """Erasing must never allow more: an allow is revoked, and a deny that now might match asks."""
        if not (changed := super().scrubbed(row, sieve)):
            return changed
        if row.effect == Effect.ALLOW:
            return changed | {"status": Rule.Status.REVOKED, "version": F("version") + 1}
        intact = [condition for condition in changed["conditions"] if condition in row.conditions]
        return {"conditions": intact, "effect": Effect.ASK, "version": F("version") + 1}


MESSAGES = Place(
    "messages",
    Message,
    {"text": whole, "folded": whole, "calls": _calls, "metadata": leaves},
    searched=("text", "calls"),
    together=True,
    marks={"erased": True, "unextracted": False},
    session="session__key",
)
QUOTES = Place("source quotes", Source, {"quote": whole, "ref": whole}, session="session")

PLACES = (
    _Reports("import reports", OwnerImport, {"skipped": _skips}),
    Place("proposal hunks", Hunk, {"before": _sides, "after": _sides}),
    Place("proposal comments", Proposal, {"comment": whole}),
    Place(
        "approvals",
        Approval,
        {"arguments": leaves, "edited_arguments": _kept, "message": whole},
        marks={"erased": True},
        session="session",
    ),
    RulePlace("rules", Rule, {"conditions": _conditions}),
    Place("rule versions", RuleVersion, {"conditions": _conditions}),
    Place("extraction instructions", Instructions, {"text": lines}),
    Place("job results", Job, {"result": _kept, "error": whole}),
    _Replies("stored replies", Reply, {"body": _reply}),
    *harness_places.PLACES,
    *note_places.PLACES,
    # These come last, since an interrupted erasure finds the copies elsewhere by their texts.
    QUOTES,
    Place("message metadata", Message, {"metadata": leaves}),
    MESSAGES,
)

FACT_VERSIONS = Place("fact versions", FactVersion, {"text": whole})
TOPIC_VERSIONS = Place("topic versions", TopicVersion, {"title": whole, "summary": whole})
# A fact that stays loses only the heading, or the key or value of its metadata, that has the erased words.
SECTIONS = Place("fact sections and metadata", FactVersion, {"section": leaves, "metadata": leaves})

# The chain covers these, so they are scrubbed in one transaction with the change that says so.
CHAINED = (
    FACT_VERSIONS,
    TOPIC_VERSIONS,
    Place("change reasons", Change, {"reason": whole}),
    SECTIONS,
)

# These go through the write path, in that same change.
CURRENT = {"memory.Fact": fact_fields.holding(Content.TEXT), "memory.Topic": ("title", "summary")}

# An erasure deletes these rows.
DELETED = {"erasure.ExtraWord": ("text",), "memory.TextVector": ("vector",), **harness_places.DELETED}

WITH_TEXT = {*(place.model._meta.label for place in (*PLACES, *CHAINED)), *CURRENT, *DELETED}

# Ids, keys, names that people or programs chose for themselves, digests and counts. All go with their owner.
HARMLESS = {
    "approvals.Approval": ("action", "session", "agent", "call_id", "actor", "decider", "then"),
    "approvals.Rule": ("action", "session", "agent"),
    "approvals.RuleVersion": ("action", "session", "agent", "actor"),
    "consolidation.Hunk": ("decided_by",),
    "consolidation.Proposal": ("actor",),
    "erasure.Receipt": (
        "actor",
        "counts",
        "checked",
        "spared",
        "held",
        "renamed",
        "returning",
        "rewritten_tables",
    ),
    "exchange.Import": ("name", "formats", "actor", "owner_key", "skipped", "error"),
    "jobs.Job": ("waiting_for", "name", "arguments", "key", "actor"),
    "jobs.LastRun": ("name",),
    "jobs.Worker": ("slots",),
    "memory.Change": ("actor", "session", "detail"),
    "memory.Delivery": ("session",),
    "memory.Fact": fact_fields.holding(Content.IDS),
    "memory.FactVersion": fact_fields.holding(Content.IDS, versioned=True),
    "memory.Recall": ("session", "actor", "facts"),
    "memory.Session": ("key",),
    "memory.Source": ("actor", "session", "other_messages"),
    "memory.TopicVersion": ("detail",),
    "memory.TopicSession": ("session",),
    # The installation's instructions are about no one owner.
    "owners.Defaults": ("instructions",),
    "owners.EndUserLink": ("name",),
    "owners.Event": ("actor", "detail"),
    "owners.Invitation": ("invited_by",),
    "owners.Owner": ("key", "totals"),
    "owners.Share": ("reader_key",),
    # An answer is encrypted with a key that the server does not keep.
    "owners.Submission": ("answer",),
    "owners.Token": ("name", "owner_key", "created_by"),
    **harness_places.HARMLESS,
    **note_places.HARMLESS,
}
