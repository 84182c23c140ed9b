"""The json export: one document, with one row a line. The same memory gives the same bytes."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import date

from django.db.models import Model, QuerySet

from memoryhub.exchange import tables
from memoryhub.memory.models import Fact, Status
from memoryhub.owners.models import Owner, is_owned
from memoryhub.owners.scope import Scope, ScopeBreach

MARK = f'{{"format": "{tables.FORMAT}"'
NOTE = (
    "This file holds forgotten text: in the rows marked forgotten, and wherever a transcript or another row "
    "repeats it. It also holds each owner's fingerprint secret. Keep it as safe as the database."
)


def _plain(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


# Keys are sorted, since PostgreSQL does not keep their order.
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=_plain).encode


def document(scopes: list[Scope], *, everything: bool) -> Iterator[str]:
    yield f'{MARK}, "version": {tables.VERSION},\n"note": {_encode(NOTE)},\n"owners": ['
    owners = (Owner.objects.values(*tables.columns(Owner)).get(pk=scope.owner.id) for scope in scopes)
    yield from _listed(map(_encode, owners))
    yield '],\n"rows": ['
    yield from _listed(_rows(scopes, everything))
    yield "]}\n"


def _listed(lines: Iterable[str]) -> Iterator[str]:
    for at, line in enumerate(lines):
        yield f",\n{line}" if at else f"\n{line}"
    yield "\n"


def _rows(scopes: list[Scope], everything: bool) -> Iterator[str]:
    if everything:
        for model in tables.carried().values():
            rows = model._default_manager.all()
            if is_owned(model):
                rows = rows.filter(owner=None)
            yield from _lines(rows, None, set())
    for scope in scopes:
        forgotten = set(scope.rows(Fact).filter(status=Status.FORGOTTEN).values_list("id", flat=True))
        for model in filter(is_owned, tables.carried().values()):
            yield from _lines(scope.rows(model), scope.owner, forgotten)


def _lines(rows: QuerySet[Model], owner: Owner | None, forgotten: set[str]) -> Iterator[str]:
    model = rows.model
    start = f'{{"table": "{model._meta.label_lower}", "owner": {_encode(owner and owner.key)}, '
    names = list(tables.columns(model))
    if owner:
        names.append("owner_id")
    for row in rows.order_by("pk").values(*names).iterator(200):
        if owner and row.pop("owner_id") != owner.id:
            raise ScopeBreach
        fact_id = row.get("id" if model is Fact else "fact_id")
        mark = '"forgotten": true, ' if fact_id in forgotten else ""
        yield f'{start}{mark}"values": {_encode(row)}}}'
