"""An actor bound to one owner with a role. Every read and write takes a scope."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal, TypeVar

from django.db import connection
from django.db.models import Model, QuerySet

from memoryhub.core import ids, limits
from memoryhub.core.errors import Forbidden, Invalid, NotFound
from memoryhub.core.metadata import Metadata, valid_metadata
from memoryhub.core.paging import Page, paged
from memoryhub.core.sql import select
from memoryhub.core.transactions import writing
from memoryhub.owners.models import Defaults, Event, Owner, Role

M = TypeVar("M", bound=Model)
T = TypeVar("T")


class Can(Enum):
    RECALL = (Role.AGENT, Role.VIEWER, Role.REVIEWER, Role.ADMIN)
    WRITE = (Role.AGENT, Role.REVIEWER, Role.ADMIN)
    READ = (Role.VIEWER, Role.REVIEWER, Role.ADMIN)
    REVIEW = (Role.REVIEWER, Role.ADMIN)
    ADMINISTER = (Role.ADMIN,)
    MANAGE_OWN = (Role.END_USER,)


@dataclass(frozen=True)
class Actor:
    kind: Literal["person", "token", "command", "job", "rule", "agent"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @classmethod
    def parse(cls, label: str) -> "Actor":
        kind, _, name = label.partition(":")
        return cls(kind, name)  # type: ignore[arg-type]


class ScopeBreach(RuntimeError):
    """A query returned another owner's row. That is a bug, and nothing may be shown."""


def valid_key(key: str | None) -> str:
    if not key or not key.strip():
        raise Invalid("An owner is required.")
    if len(key) > limits.KEY:
        raise Invalid(f"The owner key is longer than the limit of {limits.KEY} characters.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", key):
        raise Invalid("The owner key contains a control character.")
    if re.match(r"[/\\]|[A-Za-z]:[/\\]", key) or ".." in re.split(r"[/\\]", key):
        raise Invalid("The owner key must not be an absolute path or have a '..' segment.")
    return limits.storable(key, "owner key")


def lock_owner_row(owner_id: str | None) -> None:
    """A transaction takes its owner's row before any other, so that two of them cannot deadlock."""
    if owner_id and connection.features.has_select_for_no_key_update and connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM owners_owner WHERE id = %s FOR NO KEY UPDATE", [owner_id])


@contextmanager
def owner_transaction(owner_id: str | None) -> Iterator[None]:
    """`writing()`, one at a time for an owner, as SQLite has it anyway. What it reads then stays true."""
    with writing():
        lock_owner_row(owner_id)
        yield


@dataclass
class Scope:
    actor: Actor
    # The owner is unsaved until its first write. Its id matches no row, so it reads as empty.
    owner: Owner
    role: Role
    # It marks the facts and messages that are written, and filters those that an agent reads.
    metadata: Metadata = field(default_factory=dict)

    @classmethod
    def of(cls, key: str | None, *, actor: Actor, role: Role) -> "Scope":
        """For callers that have already established that `actor` has `role` for this owner."""
        key = valid_key(key)
        found = select(Owner, "key = %s", key)
        return cls(actor, next(iter(found), None) or Owner(key=key), role)

    def within(self, metadata: Mapping[str, str] | None) -> "Scope":
        """The same scope with this metadata."""
        return replace(self, metadata=valid_metadata(metadata)) if metadata else self

    @property
    def exists(self) -> bool:
        return not self.owner._state.adding

    def lock_owner(self) -> None:
        """Call in a transaction before it writes for this owner. Creates the owner if need be, and locks it."""
        if not self.exists:
            with writing():
                # The owner keeps its id and secret, so that rows and fingerprints made beforehand stay valid.
                same = {"id": self.owner.id, "secret": self.owner.secret, "is_sample": self.owner.is_sample}
                policy = Defaults.current().policy
                self.owner = Owner.objects.get_or_create(key=self.owner.key, defaults=same | policy)[0]
        lock_owner_row(self.owner.id)

    def can(self, ability: Can) -> bool:
        return self.role in ability.value

    def require(self, ability: Can) -> None:
        if not self.can(ability):
            needed = " or ".join(role for role in ability.value if role != Role.ADMIN) or Role.ADMIN
            raise Forbidden(f"This needs the role {needed}; yours is {self.role}.")

    @property
    def speaks_for_person(self) -> bool:
        """Whether this is a person's own say. A rule or a job may hold a reviewer's role, but is not."""
        return self.can(Can.REVIEW) and self.actor.kind in ("person", "token", "command")

    def require_person(self) -> None:
        self.require(Can.REVIEW)
        if not self.speaks_for_person:
            raise Forbidden("This needs a person's own decision.")

    def rows(self, model: type[M]) -> QuerySet[M]:
        return model._default_manager.filter(owner_id=self.owner.id)

    def checked(self, rows: Iterable[T]) -> list[T]:
        """The last check before rows are returned."""
        found = list(rows)
        if any(row.owner_id != self.owner.id for row in found):  # type: ignore[attr-defined]
            raise ScopeBreach
        return found

    def get(self, source: type[M] | QuerySet[M], row_id: str) -> M:
        """One row. Another owner's id answers exactly as an unknown one."""
        rows = source if isinstance(source, QuerySet) else source._default_manager.all()
        if ids.PATTERN.fullmatch(row_id):
            for row in self.checked(rows.filter(owner_id=self.owner.id, pk=row_id)):
                return row
        raise NotFound(f"No such {rows.model._meta.verbose_name}.")

    def each(self, source: type[M] | QuerySet[M], row_ids: Iterable[str]) -> dict[str, M]:
        """This owner's rows among these ids. Checked afterwards: given both, SQLite would scan the owner's rows."""
        rows = source if isinstance(source, QuerySet) else source._default_manager.all()
        found = rows.in_bulk(list(row_ids))
        return {key: row for key, row in found.items() if row.owner_id == self.owner.id}  # type: ignore[attr-defined]

    def page(
        self, rows: QuerySet[M], *, order: str = "id", cursor: str | None = None, limit: int = 50
    ) -> Page[M]:
        page = paged(rows, order=order, cursor=cursor, limit=limit)
        self.checked(page.items)
        return page

    def record(self, kind: str, **detail: object) -> None:
        """Note an event for the activity page. Give ids and counts, never memory text."""
        record(self.actor, kind, owner=self.owner if self.exists else None, **detail)


def record(actor: Actor, kind: str, *, owner: Owner | None = None, **detail: object) -> None:
    with writing():
        Event.objects.create(owner=owner, actor=str(actor), kind=kind, detail=detail)
