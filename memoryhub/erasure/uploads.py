"""Uploads that wait to be imported are files and not rows. An erasure leaves them, and its receipt counts them."""

from contextlib import suppress

from django.db.models import QuerySet

from memoryhub.core.errors import HubError
from memoryhub.exchange import files, uploads
from memoryhub.exchange.models import Import
from memoryhub.memory.forgetting.sieve import Sieve


def waiting_for(owner_key: str, *, named: bool = False) -> QuerySet[Import]:
    """The uploads for this owner. Unless `named`, also those whose files say whose they are."""
    keys = [owner_key] if named else [owner_key, ""]
    return Import.objects.filter(uploaded=True, status__in=uploads.OPEN, owner_key__in=keys)


def count_with_wording(owner_key: str, sieve: Sieve) -> int:
    if not sieve:
        return 0
    return sum(_has_wording(record, sieve) for record in waiting_for(owner_key))


def _has_wording(record: Import, sieve: Sieve) -> bool:
    # An upload can be deleted at any moment, or be unreadable.
    with suppress(HubError, OSError), files.opened(uploads.path_of(record)) as tree:
        for file in tree.files:
            with suppress(HubError):
                if any(sieve.catches([line])[0] for _, line in file.raw_lines()):
                    return True
    return False
