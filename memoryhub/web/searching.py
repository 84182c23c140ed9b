"""Filters that no index serves."""

import json
from typing import Any

from django.db.models import Q, QuerySet

from memoryhub.core.paging import position_of

SCANNED = 10_000


def contains(field: str, words: str, *, in_json: bool = False) -> Q:
    # SQLite folds only ASCII, so other scripts are tried in their usual cases.
    forms = {words}
    if not words.isascii():
        forms |= {words.lower(), words.capitalize(), words.title(), words.upper()}
    if in_json:
        # JSON escapes quotes, and on SQLite also every character that is not ASCII.
        forms = {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
    return Q(*((f"{field}__icontains", form) for form in sorted(forms)), _connector=Q.OR)


def oldest_scanned(rows: QuerySet[Any], cursor: str | None = None) -> str:
    """The oldest id that one request reads of these rows, newest first. Empty if that is all of them."""
    ids = rows.order_by("-id").values_list("id", flat=True)
    if cursor:
        ids = ids.filter(id__lt=position_of(cursor, "-id"))
    return next(iter(ids[SCANNED : SCANNED + 1]), "")
