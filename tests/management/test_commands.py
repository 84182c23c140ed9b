import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO

import pytest
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from memoryhub.memory.models import Fact
from memoryhub.owners import tokens
from tests.live import PASSWORD, Installation
from tests.servers import free_port
from tests.support import write

pytestmark = pytest.mark.slow


@pytest.fixture
def command(db, monkeypatch):
    def run(line, stdin=PASSWORD):
        monkeypatch.setattr("sys.stdin", StringIO(stdin))
        call_command(*line.split(), stdout=(out := StringIO()))
        return out.getvalue()

    return run


def test_a_person_is_created_given_a_role_and_a_new_password(command):
    command("user create dana --password-stdin")
    command("user grant dana --owner alice --role viewer")
    command("user password dana --password-stdin", "another long one\n")
    dana = authenticate(username="dana", password="another long one")
    assert not dana.is_superuser and [member.role for member in dana.memberships.all()] == ["viewer"]


def test_a_token_is_printed_alone(command):
    (secret,) = command("token create --name bot --role agent --owner alice").splitlines()
    assert tokens.authenticate(f"Bearer {secret}").owner_key == "alice"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("user create DANA --password-stdin", "already exists"),
        ("user create eve", "Use --password-stdin"),
        ("user password nobody --password-stdin", "no person named 'nobody'"),
        ("user password dana --admin --password-stdin", "--admin goes with create"),
        ("user password \udcff --password-stdin", "not valid Unicode"),
        ("user grant dana", "An owner is required"),
        ("token create --name bot --role agent --owner ../bob", "'..' segment"),
        ("token create --name bot --role agent", "--owner --all-owners is required"),
        ("verify --owner nobody", "no owner 'nobody'"),
        ("export out.json --owner nobody", "no owner 'nobody'"),
        ("import /no/such/folder", "/no/such/folder"),
        ("serve --port 70000", "Cannot listen on 127.0.0.1:70000"),
        ("backup /", "already exists|Use pg_dump"),
    ],
)
def test_a_failure_is_one_clear_message(command, line, message):
    command("user create dana --password-stdin")
    with pytest.raises(CommandError, match=message) as failure:
        command(line)
    assert "\n" not in str(failure.value)


def test_a_weak_password_is_refused(command):
    with pytest.raises(CommandError, match="too common"):
        command("user create dana --password-stdin", "password")


def test_verify_notices_a_fact_that_was_changed_behind_its_back(command, alice):
    write(alice, "Keeps bees.")
    assert command("verify") == "Verified 1 changes of 1 owners.\n"
    Fact.objects.update(text="Keeps wasps.")
    with pytest.raises(CommandError, match="does not verify"):
        command("verify")


def test_a_database_from_a_newer_release_is_left_alone(command):
    MigrationRecorder(connection).record_applied("memory", "9999_future")
    with pytest.raises(CommandError, match="newer memoryhub"):
        command("verify")


def test_commands_that_start_together_share_one_new_private_installation(installation):
    with ThreadPoolExecutor() as pool:
        secrets = list(pool.map(lambda _: installation.token(), range(3)))
    assert len(set(secrets)) == 3
    data = installation.folder / "data"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (data, *data.iterdir())} == {0}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/db"),
        ("DATABASE_URL", "postgresql://me:hunter2/x@127.0.0.1/db"),
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1"),
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{closed}/db"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1/first"),
        ("DATA_DIR", "/dev/null/data"),
        ("WORKER_SLOTS", "many"),
        ("LOG_LEVEL", "loud"),
        ("TOOLS", "/no/such/tools.toml"),
    ],
)
def test_a_bad_setting_is_named_at_start_but_not_quoted(tmp_path, name, value):
    setting = {f"MEMORYHUB_{name}": value.format(closed=free_port())}
    done = Installation(tmp_path, sqlite=True, **setting).run("serve", "--port", 0, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and f"MEMORYHUB_{name}" in line and "hunter2" not in line


def test_a_backup_says_if_there_was_no_database_and_never_migrates_one(tmp_path):
    hub, copy = Installation(tmp_path / "hub", sqlite=True), tmp_path / "copy"
    assert (
        "no database" in Installation(tmp_path / "new", sqlite=True).run("backup", tmp_path / "empty").stderr
    )
    (hub.folder / "data").mkdir()
    with closing(sqlite3.connect(hub.folder / "data" / "memoryhub.sqlite3")) as older:
        older.execute("CREATE TABLE older (text)")
    hub.run("backup", copy)
    with closing(sqlite3.connect(copy / "memoryhub.sqlite3")) as copied:
        assert copied.execute("SELECT name FROM sqlite_master").fetchall() == [("older",)]
