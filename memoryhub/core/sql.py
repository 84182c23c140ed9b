"""SQL for the calls that agents make all the time. The ORM spends longer compiling these than running them."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import BooleanField, CharField, Field, ForeignKey, IntegerField, Model, TextField

M = TypeVar("M", bound=Model)

_AS_THEY_ARE = (BooleanField, CharField, ForeignKey, IntegerField, TextField)


@cache
def _fields(model: type[Model], names: tuple[str, ...] = ()) -> list[tuple[Field[Any, Any], bool]]:
    """The model's columns, or those named, each with whether the driver takes its values as they are."""
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    return [(by_name[name], isinstance(by_name[name], _AS_THEY_ARE)) for name in names or by_name]


def _run(sql: str, rows: Iterable[Model], fields: list[tuple[Field[Any, Any], bool]]) -> None:
    connection = connections[DEFAULT_DB_ALIAS]
    values = [
        [
            value
            if (value := row.__dict__[field.attname]) is None or plain
            else field.get_db_prep_save(value, connection)
            for field, plain in fields
        ]
        for row in rows
    ]
    with connection.cursor() as cursor:
        if len(values) == 1:
            cursor.execute(sql, values[0])
        else:
            cursor.executemany(sql, values)


@cache
def _insert_sql(model: type[Model], skip_existing: bool) -> str:
    columns = [f'"{field.column}"' for field, _ in _fields(model)]
    sql = f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
    return sql + " ON CONFLICT DO NOTHING" * skip_existing


def insert(rows: Sequence[Model], *, skip_existing: bool = False) -> None:
    """Insert rows of one model, whose ids are already set."""
    if rows:
        model: Any = type(rows[0])
        _run(_insert_sql(model, skip_existing), rows, _fields(model))
        for row in rows:
            row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(rows: Sequence[Model], names: tuple[str, ...]) -> None:
    """Save these columns of rows of one model."""
    if rows:
        model: Any = type(rows[0])
        fields = _fields(model, (*names, "id"))
        columns = ", ".join(f'"{field.column}" = %s' for field, _ in fields[:-1])
        _run(f"UPDATE {model._meta.db_table} SET {columns} WHERE id = %s", rows, fields)


@cache
def _reading(model: type[Model], names: tuple[str, ...]) -> tuple[str, list[tuple[int, Any, Any]]]:
    """The start of the query, and the converters that the ORM would apply."""
    connection, table = connections[DEFAULT_DB_ALIAS], model._meta.db_table
    fields = [field for field, _ in _fields(model, names)]
    converters = [
        (at, convert, column)
        for at, column in enumerate(field.get_col(table) for field in fields)
        for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
    ]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"SELECT {columns} FROM {table} WHERE ", converters


def values(model: Any, names: tuple[str, ...], where: str, *params: Any) -> list[list[Any]]:
    """The named columns, or all. `where` is SQL with %s for each parameter; a list stands for its items."""
    start, converters = _reading(model, names)
    if not all(param for param in params if isinstance(param, list)):
        return []
    places = tuple(", ".join(["%s"] * len(param)) if isinstance(param, list) else "%s" for param in params)
    flat = [value for param in params for value in (param if isinstance(param, list) else [param])]
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        cursor.execute(start + where % places, flat)
        rows = [list(row) for row in cursor.fetchall()]
    for at, convert, column in converters:
        for row in rows:
            if row[at] is not None:
                row[at] = convert(row[at], column, connection)
    return rows


def select(model: type[M], where: str, *params: Any) -> list[M]:
    """Whole rows, chosen as for `values`."""
    return [model.from_db(DEFAULT_DB_ALIAS, (), row) for row in values(model, (), where, *params)]
