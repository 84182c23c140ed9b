"""SQL for the calls that agents make all the time. The ORM spends longer compiling these than running them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import Field, Model
from pydantic_core import from_json

M = TypeVar("M", bound=Model)

# The driver takes the values of these field types as they are.
_PLAIN_FIELDS = {
    models.BigIntegerField,
    models.BooleanField,
    models.CharField,
    models.IntegerField,
    models.PositiveBigIntegerField,
    models.PositiveIntegerField,
    models.PositiveSmallIntegerField,
    models.TextField,
}
# The values of these need only `get_db_prep_save`. Any other type, subclasses included, may need more of the ORM.
_PREPARED_FIELDS = {
    models.BinaryField,
    models.DateField,
    models.DateTimeField,
    models.FloatField,
    models.JSONField,
}


class _Column(NamedTuple):
    field: Field[Any, Any]
    is_plain: bool


class _Converter(NamedTuple):
    position: int
    convert: Callable[..., object]
    expression: object


def _fields(model: type[Model], names: tuple[str, ...]) -> list[Field[Any, Any]]:
    """The named fields, or all of the model's."""
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    return [by_name[name] for name in names or by_name]


@cache
def _columns_to_write(model: type[Model], names: tuple[str, ...] = ()) -> list[_Column]:
    return [_Column(field, _is_plain(field)) for field in _fields(model, names)]


def _is_plain(field: Field[Any, Any]) -> bool:
    """Whether the driver takes the field's values as they are. This refuses a field that would be stored wrongly."""
    if isinstance(field, models.ForeignKey):
        return isinstance(field.target_field, models.AutoField) or _is_plain(field.target_field)
    fills_itself = getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False)
    has_database_default = field.db_default is not models.NOT_PROVIDED
    if type(field) not in _PLAIN_FIELDS | _PREPARED_FIELDS or fills_itself or has_database_default:
        raise TypeError(f"core.sql cannot store the field {field}. Use the ORM for it.")
    return type(field) in _PLAIN_FIELDS


def _values_of(row: Model, columns: list[_Column]) -> list[object]:
    connection = connections[DEFAULT_DB_ALIAS]
    loaded = row.__dict__
    values = []
    for field, is_plain in columns:
        if field.attname not in loaded:
            raise ValueError(f"core.sql cannot store a row whose field {field} is deferred.")
        value = loaded[field.attname]
        if value is not None and not is_plain:
            value = field.get_db_prep_save(value, connection)
        values.append(value)
    return values


def _execute(sql: str, rows: Sequence[Model], columns: list[_Column]) -> None:
    parameters: list[Any] = [_values_of(row, columns) for row in rows]
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        if len(parameters) == 1:
            cursor.execute(sql, parameters[0])
        else:
            cursor.executemany(sql, parameters)


@cache
def _insert_sql(model: type[Model], skip_existing: bool) -> str:
    names = [f'"{column.field.column}"' for column in _columns_to_write(model)]
    placeholders = ", ".join(["%s"] * len(names))
    sql = f"INSERT INTO {model._meta.db_table} ({', '.join(names)}) VALUES ({placeholders})"
    return f"{sql} ON CONFLICT DO NOTHING" if skip_existing else sql


def insert(rows: Sequence[Model], *, skip_existing: bool = False) -> None:
    """Insert rows of one model, whose ids are already set."""
    if not rows:
        return
    model: Any = type(rows[0])
    _execute(_insert_sql(model, skip_existing), rows, _columns_to_write(model))
    for row in rows:
        row._state.adding = False
        row._state.db = DEFAULT_DB_ALIAS


def update(rows: Sequence[Model], names: tuple[str, ...]) -> None:
    """Save these columns of rows of one model."""
    if not rows:
        return
    model: Any = type(rows[0])
    columns = _columns_to_write(model, (*names, "id"))
    assignments = ", ".join(f'"{column.field.column}" = %s' for column in columns[:-1])
    _execute(f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", rows, columns)


@cache
def _select_sql(model: type[Model], names: tuple[str, ...]) -> tuple[str, list[_Converter]]:
    """The start of the query, and the converters that the ORM would apply."""
    connection, table = connections[DEFAULT_DB_ALIAS], model._meta.db_table
    fields = _fields(model, names)
    converters = []
    for position, field in enumerate(fields):
        expression = field.get_col(table)
        if isinstance(field, models.JSONField):
            # The standard library's parser would take a quarter of the time that an index needs to load.
            converters.append(_Converter(position, lambda text, *_: from_json(text), expression))
            continue
        for convert in connection.ops.get_db_converters(expression) + expression.get_db_converters(
            connection
        ):
            converters.append(_Converter(position, convert, expression))
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"SELECT {columns} FROM {table} WHERE ", converters


def values(model: Any, names: tuple[str, ...], where: str, *parameters: object) -> list[list[Any]]:
    """The named columns, or all. `where` is SQL with %s for each parameter; a list stands for its items."""
    start, converters = _select_sql(model, names)
    placeholders = []
    flat: list[Any] = []
    for parameter in parameters:
        items = parameter if isinstance(parameter, list) else [parameter]
        if not items:
            return []
        placeholders.append(", ".join(["%s"] * len(items)))
        flat += items
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        cursor.execute(start + where % tuple(placeholders), flat)
        rows = [list(row) for row in cursor.fetchall()]
    for position, convert, expression in converters:
        for row in rows:
            if row[position] is not None:
                row[position] = convert(row[position], expression, connection)
    return rows


def select(model: type[M], where: str, *parameters: object) -> list[M]:
    """Whole rows, chosen as for `values`."""
    return [model.from_db(DEFAULT_DB_ALIAS, (), row) for row in values(model, (), where, *parameters)]
