"""Checking an owner's change chain, and the current state against it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import F, OuterRef, Q, Subquery

from memoryhub.memory import chain, digests
from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.models import (
    TOPIC_STATE,
    Change,
    ChangeKind,
    Fact,
    FactVersion,
    Status,
    Topic,
    TopicVersion,
    fact_fields,
)
from memoryhub.owners.models import Owner

CHANGES_AT_ONCE = 200

HistoryRow = Change | FactVersion | TopicVersion
Row = TypeVar("Row", Change, FactVersion, TopicVersion)


def problems(owner: Owner) -> Iterator[str]:
    """What is wrong, with ids and numbers but no text. This is safe to run while others write."""
    yield from _chain_problems(owner)
    yield from _state_problems(owner, Fact, FactVersion, "fact", fact_fields.VERSIONED)
    yield from _state_problems(
        owner, Topic, TopicVersion, "topic", (*TOPIC_STATE, "key", "version", "number")
    )


def _by_number(model: type[Row], owner: Owner, numbers: range) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in model.objects.filter(owner=owner, number__range=(numbers[0], numbers[-1])):
        found[row.number].append(row)
    return found


def _chain_problems(owner: Owner) -> Iterator[str]:
    previous_hash = ""
    altered: list[HistoryRow] = []
    for start in range(1, owner.number + 1, CHANGES_AT_ONCE):
        numbers = range(start, min(start + CHANGES_AT_ONCE, owner.number + 1))
        changes = _by_number(Change, owner, numbers)
        facts = _by_number(FactVersion, owner, numbers)
        topics = _by_number(TopicVersion, owner, numbers)
        for number in numbers:
            if not changes[number]:
                yield f"Change {number} is missing."
                return
            change = changes[number][0]
            if change.format > chain.FORMAT:
                yield f"Change {number} was written by a later memoryhub. Upgrade this one."
            elif change.hash != chain.link(
                owner.secret, previous_hash, change, facts[number], topics[number]
            ):
                yield f"Change {number} does not match its hash: it was edited or moved."
            previous_hash = change.hash
            rows: list[HistoryRow] = [*facts[number], *topics[number], change]
            altered += [row for row in rows if not _matches_digest(owner.secret, row)]
    if previous_hash != owner.head:
        yield "The last change is not the one that the owner's record names."
    if Change.objects.filter(owner=owner, number__gt=F("owner__number")).exists():
        yield "There are changes beyond the end of the chain."
    yield from _unexplained(owner, altered)


def _matches_digest(secret: str, row: HistoryRow) -> bool:
    if isinstance(row, FactVersion):
        return _text_matches(secret, row) and _section_matches(secret, row) and _metadata_matches(secret, row)
    if isinstance(row, TopicVersion):
        return row.digest == chain.topic_digest(secret, row)
    return row.reason_digest == digests.digest(secret, row.reason)


def _text_matches(secret: str, version: FactVersion) -> bool:
    return version.digest == digests.digest(secret, version.text)


def _section_matches(secret: str, version: FactVersion) -> bool:
    return version.section_digest == digests.section_digest(secret, version.section)


def _metadata_matches(secret: str, version: FactVersion) -> bool:
    return version.metadata_digest == digests.metadata_digest(secret, version.metadata)


def _only_lost_text(secret: str, version: FactVersion) -> bool:
    """Whether each field that differs from its digest looks as an erasure leaves it."""
    text_is_fine = not version.text or _text_matches(secret, version)
    section_is_fine = not version.section or ERASED in version.section or _section_matches(secret, version)
    was_scrubbed = not version.metadata or any(ERASED in pair for pair in version.metadata.items())
    return text_is_fine and section_is_fine and (was_scrubbed or _metadata_matches(secret, version))


def _unexplained(owner: Owner, altered: list[HistoryRow]) -> Iterator[str]:
    """Text may differ from its digest only by being blank, and only where an erasure in the chain says so."""
    erasures = Change.objects.filter(owner=owner, kind=ChangeKind.ERASE)
    scrubbed = {row_id for change in erasures for row_id in change.detail.get("scrubbed", ())}
    erased_versions = FactVersion.objects.filter(owner=owner, status=Status.ERASED)
    erased_facts = set(erased_versions.values_list("fact_id", flat=True))
    for row in altered:
        if isinstance(row, FactVersion):
            is_in_an_erasure = row.id in scrubbed or row.fact_id in erased_facts
            explained = is_in_an_erasure and _only_lost_text(owner.secret, row)
        elif isinstance(row, TopicVersion):
            explained = row.id in scrubbed and not (row.title and row.summary)
        else:
            explained = row.id in scrubbed and not row.reason
        if not explained:
            yield f"Text in change {row.number} was edited."


def _state_problems(
    owner: Owner, model: Any, version_model: Any, name: str, fields: tuple[str, ...]
) -> Iterator[str]:
    """Each fact or topic must equal its latest version, and each version must have a change and a row."""
    newest_first = version_model.objects.filter(**{name: OuterRef("pk")}).order_by("-version")
    rows = model.objects.filter(owner=owner)
    with_latest = rows.annotate(latest=Subquery(newest_first.values("id")[:1])).order_by("id")
    last_id = ""
    while batch := list(with_latest.filter(id__gt=last_id)[:1000]):
        latest = version_model.objects.in_bulk([row.latest for row in batch if row.latest])
        for row in batch:
            version = latest.get(row.latest)
            matches = version and all(getattr(row, field) == getattr(version, field) for field in fields)
            if model is Fact and row.text:
                matches = matches and row.fingerprint == digests.fingerprint(owner.secret, row.text)
            if not matches:
                yield f"The {name} {row.id} differs from its latest version."
        last_id = batch[-1].id
    versions = version_model.objects.filter(owner=owner)
    if versions.filter(Q(number__gt=F("owner__number")) | Q(number__lt=1)).exists():
        yield f"There is a {name} version that belongs to no change."
    if versions.exclude(**{f"{name}_id__in": rows.values("id")}).exists():
        yield f"A {name} that the history names is missing."
