"""Restoring a json export: the one way into memory that is not the write path."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, islice
from typing import Any, TypeVar, cast

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError
from django.db.models import Exists, JSONField, Model, OuterRef, Q

from memoryhub.approvals import lines, rules
from memoryhub.approvals.models import Rule
from memoryhub.approvals.presets import HOLD_AGENT_FACTS
from memoryhub.approvals.rulebook import restamp
from memoryhub.core.errors import Conflict, HubError, Invalid
from memoryhub.core.sql import insert
from memoryhub.exchange import tables
from memoryhub.exchange.files import File
from memoryhub.exchange.items import Skipped
from memoryhub.exchange.models import Import, OwnerImport
from memoryhub.exchange.parsing import json_input
from memoryhub.exchange.previewing import OwnerPreview, Preview
from memoryhub.exchange.staging import staged
from memoryhub.memory.model_loader import ask_for_recheck
from memoryhub.memory.models import RECALLED, Status
from memoryhub.memory.verifying import problems
from memoryhub.memory.write import Outcome
from memoryhub.owners.models import Owned, Owner, Role, is_owned
from memoryhub.owners.scope import Actor, Scope, valid_key

STEP = 500
REMOVE_SAMPLES = "To restore the exported one, first press Remove sample data in the inbox."

Row = TypeVar("Row", bound=Model)


class Restore:
    """Making one reads the export through and writes nothing. Only an installation admin may `run` it."""

    formats = ["json"]

    def __init__(self, file: File, *, owner: str | None = None) -> None:
        self.file = file
        self.takes_everything = owner is None
        try:
            self._check_header(json_input.outline(file))
            entries = list(json_input.streamed(file, "owners.item"))
            # The first release had a setting for what is now a rule.
            holds = [isinstance(values, dict) and values.pop("hold_agent_facts", False) for values in entries]
            listed = [_owner(values) for values in entries]
        except HubError as error:
            raise Invalid(f"{file}: {error}") from None
        # The owners to create, by the keys that they have in the export.
        self.owners = {each.key: each for each in listed if owner in (None, each.key) or len(listed) == 1}
        self.holding = {each.key for each, hold in zip(listed, holds, strict=True) if hold}
        self.listed = {each.key for each in listed}
        if owner is not None and not self.owners:
            raise Invalid(f"{file} has no owner {owner!r}.")
        for each in self.owners.values():
            each.key = valid_key(each.key if owner is None else owner)
        self.skipped: list[Skipped] = []
        self._check_keys_are_free()
        self.counts = Counter((key, model._meta.label_lower) for _, key, model, _ in self._entries())

    def _check_keys_are_free(self) -> None:
        """Two installations can have the same sample owners. Those are left out, and any other clash is refused."""
        for exported_key, owner in list(self.owners.items()):
            existing = Owner.objects.filter(key=owner.key).first()
            if existing is None:
                continue
            if existing.is_sample and owner.is_sample and len(self.owners) > 1:
                del self.owners[exported_key]
                self.skipped.append(
                    Skipped(owner.key, f"This sample owner is here already. {REMOVE_SAMPLES}")
                )
            elif existing.is_sample:
                raise Conflict(
                    f"The owner {owner.key!r} is sample data here. {REMOVE_SAMPLES} Nothing was restored."
                )
            else:
                raise Conflict(
                    f"The owner {owner.key!r} exists already, and a restore only creates owners. Nothing was restored."
                )

    @staticmethod
    def _check_header(top: dict[str, object]) -> None:
        if top.get("format") != tables.FORMAT or not {"owners", "rows"} <= top.keys():
            raise Invalid("It is not a memoryhub export.")
        if top.get("version") != tables.VERSION:
            raise Invalid(
                f"This memoryhub reads version {tables.VERSION} of the export format only. Upgrade it."
            )

    def _entries(self) -> Iterator[tuple[int, str | None, type[Model], object]]:
        for number, entry in enumerate(json_input.streamed(self.file, "rows.item"), 1):
            match entry:
                case {"table": str(table), "owner": str() | None as key, "values": values} if (
                    table in tables.carried() and (key is None or key in self.listed)
                ):
                    if key in self.owners or (key is None and self.takes_everything):
                        yield number, key, tables.carried()[table], values
                case _:
                    raise Invalid(f"{self.file}: row {number} is of no table or owner that is known here.")

    def _rows(self) -> Iterator[Model]:
        for number, key, model, values in self._entries():
            try:
                row = _built(model, values)
            except Invalid as error:
                raise Invalid(f"{self.file}, row {number}: {error} Nothing was restored.") from None
            if isinstance(row, Rule) and "needs_review" not in cast(dict[str, object], values):
                lines.upgrade(row)  # Only the first release's exports lack that column.
            if key is not None:
                cast(Owned, row).owner_id = self.owners[key].id
            yield row

    def run(self, record: Import) -> None:
        """Restore in one transaction, so that a failure or a kill leaves nothing."""
        record.skipped = [[item.place, item.cause] for item in self.skipped]
        try:
            with staged([Owner, *filter(is_owned, tables.carried().values())], self._fill):
                for row in self._of_the_installation:
                    # The installation's own rules and agents stay as they are.
                    insert([row], skip_existing=True)
                self._check_references()
                restamp(None)
                for key, owner in self.owners.items():
                    self._finish(record, key, owner)
                Import.objects.filter(pk=record.pk).update(status=Import.Status.DONE, skipped=record.skipped)
        except (IntegrityError, DataError, OverflowError):
            raise Conflict(
                f"{self.file} has rows that this installation has already, perhaps under another owner's key, "
                "or that do not fit together. Nothing was restored."
            ) from None

    def _fill(self) -> None:
        """Insert the owners with their rows, and verify their histories."""
        insert(list(self.owners.values()))
        self._of_the_installation: list[Model] = []
        kinds = groupby(self._rows(), lambda row: (type(row), getattr(row, "owner_id", None)))
        for (_, owner_id), rows in kinds:
            if owner_id is None:
                self._of_the_installation += rows
            while batch := list(islice(rows, STEP)):
                insert(batch)
        # A problem is raised only after the rows have been fitted together, which gives the plainer reasons.
        self._problems = {key: next(problems(owner), None) for key, owner in self.owners.items()}

    def _check_references(self) -> None:
        """A row may point only to its own owner's rows or the installation's. Other pointers are cleared."""
        owners = [owner.id for owner in self.owners.values()]
        for model in filter(is_owned, tables.carried().values()):
            for name, field in tables.columns(model).items():
                other: Any = field.related_model
                if other is None:
                    continue
                targets = other._default_manager.filter(pk=OuterRef(name))
                if is_owned(other):
                    targets = targets.filter(Q(owner_id=OuterRef("owner_id")) | Q(owner=None))
                for start in range(0, len(owners), STEP):
                    rows = model._default_manager.filter(
                        ~Exists(targets), owner__in=owners[start : start + STEP]
                    )
                    if field.null:
                        rows.exclude(**{name: None}).update(**{name: None})
                    elif rows.exists():
                        raise Invalid(
                            f"{self.file}: a row of {model._meta.label_lower} points to one that its owner "
                            "does not have. Nothing was restored."
                        )

    def _finish(self, record: Import, key: str, owner: Owner) -> None:
        if problem := self._problems[key]:
            raise Invalid(
                f"{self.file}: the history of {key!r} does not verify. {problem} Nothing was restored."
            )
        restamp(owner.id)
        scope = Scope(Actor.parse(record.actor), owner, Role.ADMIN)
        if key in self.holding:
            rules.save(Rule(owner=owner, **HOLD_AGENT_FACTS.terms), actor=scope.actor, kind="created")
        scope.record("restore", changes=owner.number)
        ask_for_recheck(scope)
        contents = self._contents(key)
        OwnerImport.objects.create(
            owner=owner, batch=record, topics=contents.topics, messages=contents.messages, **contents.outcomes
        )

    def preview(self) -> Preview:
        shared = sum(count for (key, _), count in self.counts.items() if key is None)
        return Preview(self.formats, list(map(self._contents, self.owners)), self.skipped, shared)

    def _contents(self, key: str) -> OwnerPreview:
        """Forgotten, erased and superseded facts are restored too, but as history, so they are not counted."""
        owner = self.owners[key]
        outcomes = {
            Outcome.STORED.value: sum(owner.totals.get(status, 0) for status in RECALLED),
            Outcome.HELD.value: owner.totals.get(Status.HELD, 0),
        }
        return OwnerPreview(
            owner.key, self.counts[key, "memory.topic"], self.counts[key, "memory.message"], outcomes
        )


def _owner(values: Any) -> Owner:
    owner = _built(Owner, values)
    if not re.fullmatch(r"[0-9a-f]{64}", str(values.get("secret"))):
        raise Invalid("An owner's secret is missing or damaged.")
    if not isinstance(owner.totals, dict) or not all(
        isinstance(total, int) for total in owner.totals.values()
    ):
        raise Invalid("An owner's totals are damaged.")
    return owner


def _built(model: type[Row], values: object) -> Row:
    columns = tables.columns(model)
    if not isinstance(values, dict) or not values.keys() <= columns.keys():
        raise Invalid("It has columns that this memoryhub does not know. Upgrade it.")
    fields = {}
    for name, value in values.items():
        field = columns[name]
        try:
            fields[name] = _with_floats(value) if isinstance(field, JSONField) else field.to_python(value)
        except (ValidationError, TypeError, ValueError):
            raise Invalid(f"The value of {name} is not valid.") from None
    return model(**fields)


def _with_floats(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_floats(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if isinstance(value, Decimal) else value
