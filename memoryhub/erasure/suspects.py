"""The texts that an erasure left on a model's guess. A person erases or keeps each one."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from memoryhub.core.errors import Conflict
from memoryhub.erasure import requests
from memoryhub.erasure.guesses import Guesses, lines_of
from memoryhub.erasure.places import CHAINED, MESSAGES, PLACES
from memoryhub.jobs.models import Job
from memoryhub.memory import digests
from memoryhub.memory.models import Message, Suspect
from memoryhub.memory.revisions import invalidate_caches
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Scope, owner_transaction

PLACE_BY_LABEL = {place.label: place for place in (*PLACES, *CHAINED)}


@dataclass(frozen=True)
class Shown:
    """A suspect with its text, for a person to read."""

    suspect: Suspect
    # The text is empty if its row has changed or gone since.
    text: str
    message: Message | None = None


def of_guesses(owner_id: str, receipt_id: str, guesses: Guesses) -> list[Suspect]:
    """Unsaved rows for the guessed messages and texts."""
    found = [
        Suspect(place=MESSAGES.label, row_id=message_id, fingerprint=fingerprint)
        for message_id, fingerprint in sorted(guesses.messages.items())
    ]
    found += [
        Suspect(place=where.place, row_id=where.row_id, fingerprint=fingerprint)
        for fingerprint, where in guesses.texts.items()
    ]
    for suspect in found:
        suspect.owner_id = owner_id
        suspect.receipt_id = receipt_id
    return found


def show(suspects: Iterable[Suspect]) -> list[Shown]:
    """Read the suspects' texts, with one query for each place."""
    suspects = list(suspects)
    secrets = dict(
        Owner.objects.filter(pk__in={each.owner_id for each in suspects}).values_list("id", "secret")
    )
    rows = {}
    for label in {suspect.place for suspect in suspects}:
        rows[label] = PLACE_BY_LABEL[label].model._default_manager.in_bulk(
            [suspect.row_id for suspect in suspects if suspect.place == label]
        )
    shown = []
    for suspect in suspects:
        row = rows[suspect.place].get(suspect.row_id)
        if row is None or (isinstance(row, Message) and row.erased):
            shown.append(Shown(suspect, ""))
        elif isinstance(row, Message):
            shown.append(Shown(suspect, row.text or json.dumps(row.calls, ensure_ascii=False), row))
        else:
            lines = lines_of(PLACE_BY_LABEL[suspect.place], row)
            by_fingerprint = {digests.fingerprint(secrets[suspect.owner_id], line): line for line in lines}
            shown.append(Shown(suspect, by_fingerprint.get(suspect.fingerprint, "")))
    return shown


def store(scope: Scope, suspects: list[Suspect]) -> None:
    """Add those that no earlier erasure has left, and drop every suspect whose text has gone."""
    known = {suspect.key for suspect in scope.rows(Suspect)}
    Suspect.objects.bulk_create(suspect for suspect in suspects if suspect.key not in known)
    gone = [shown.suspect.id for shown in show(scope.rows(Suspect)) if not shown.text]
    Suspect.objects.filter(pk__in=gone).delete()


def keep(scope: Scope, suspect_id: str) -> None:
    """The text is innocent, so models may read it again."""
    scope.require_person()
    with owner_transaction(scope.owner.id):
        suspect = _undecided(scope, suspect_id)
        scope.record("suspect.kept", receipt=suspect.receipt_id, place=suspect.place)
        suspect.delete()
        invalidate_caches(scope)


def erase(scope: Scope, suspect_id: str) -> Job:
    scope.require_person()
    with owner_transaction(scope.owner.id):
        suspect = _undecided(scope, suspect_id)
        suspect.erasing = True
        suspect.save(update_fields=["erasing"])
        return requests.erase_suspect(scope, suspect)


def _undecided(scope: Scope, suspect_id: str) -> Suspect:
    suspect = scope.get(Suspect, suspect_id)
    if suspect.erasing:
        raise Conflict("This text is being erased already.")
    return suspect
