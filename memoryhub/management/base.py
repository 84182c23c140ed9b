"""What every command does: migrate first, and fail with one clear message."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from memoryhub.core.errors import HubError, NotFound
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope

MIGRATION_LOCK = 0x6D656D6F


class Command(BaseCommand):
    requires_system_checks: Any = []
    migrates = True
    suppressed_base_arguments = {
        "--version",
        "-v",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.migrates:
                prepare_database()
            return super().execute(*args, **options)
        except (HubError, OSError) as error:
            raise CommandError(error) from error
        except (DatabaseError, InterfaceError) as error:
            place = settings.DATA_DIR if connection.vendor == "sqlite" else "MEMORYHUB_DATABASE_URL"
            cause = str(error).partition("\n")[0]
            raise CommandError(f"The database ({place}) failed: {cause}") from error
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None

    @property
    def actor(self) -> Actor:
        return Actor("command", getpass.getuser())

    def scope(self, key: str, *, existing: bool = False) -> Scope:
        """Whoever can run commands holds the database, so they are an admin of every owner."""
        scope = Scope.of(key, actor=self.actor, role=Role.ADMIN)
        if existing and not scope.exists:
            raise NotFound(f"There is no owner {key!r}.")
        return scope


@contextmanager
def _migration_lock() -> Iterator[None]:
    """Processes that start together must not migrate together."""
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        if cursor.fetchone()[0] != "UTF8":
            raise CommandError("The database that MEMORYHUB_DATABASE_URL names must have the encoding UTF8.")
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])


def prepare_database() -> None:
    with _migration_lock():
        executor = MigrationExecutor(connection)
        graph = executor.loader.graph
        applied = {
            key for key in executor.loader.applied_migrations if key[0] in executor.loader.migrated_apps
        }
        squashed = {old for new in executor.loader.replacements.values() for old in new.replaces}
        if applied - graph.nodes.keys() - squashed:
            raise CommandError("This database was written by a newer memoryhub. Upgrade before you open it.")
        if executor.migration_plan(graph.leaf_nodes()):
            # Migrating is all or nothing. By itself Django records a migration only after it has committed it.
            with connection.constraint_checks_disabled(), transaction.atomic():
                call_command("migrate", verbosity=0, interactive=False)
        call_command("createcachetable", verbosity=0)
