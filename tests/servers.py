"""PostgreSQL and Redis servers of the tests' own, on loopback, gone when the block ends.

`python -m tests.servers COMMAND...` runs a command with TEST_DATABASE_URL and TEST_REDIS_URL set to a pair.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_folder():
    """Debian keeps PostgreSQL's programs off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Server:
    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.folder = Path(tempfile.mkdtemp(prefix="memoryhub-server-"))
        self.log = self.folder / "log"
        self.process = None

    def launch(self, *command, **options):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*map(str, command)],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                start_new_session=True,
                **options,
            )
        deadline = time.monotonic() + 120
        while True:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            with suppress(psycopg.OperationalError, redis.ConnectionError, httpx.HTTPError):
                return self.ping()
            time.sleep(0.05)

    def crash(self):
        """Stop at once, saving nothing."""
        if self.process:
            self.process.send_signal(self.crash_signal)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(Server):
    # Its "immediate" shutdown: every backend quits, and the next start recovers from the log.
    crash_signal = signal.SIGQUIT

    def __init__(self, *, durable=True):
        super().__init__()
        self.durable = durable
        self.url = f"postgresql://memoryhub:{self.password}@127.0.0.1:{self.port}/postgres"

    def start(self):
        programs, data = postgres_folder(), self.folder / "data"
        assert programs, "PostgreSQL is not installed."
        # It refuses to run as root.
        account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if not data.exists():
            (secret := self.folder / "password").write_text(self.password)
            for path in (self.folder, secret) if account else ():
                shutil.chown(path, "nobody")
            options = [
                "-U",
                "memoryhub",
                "-A",
                "scram-sha-256",
                "--pwfile",
                secret,
                "-E",
                "UTF8",
                "--no-sync",
            ]
            # Not the C locale, since few real servers sort that way.
            options += ["--locale", "C", "--locale-provider", "icu", "--icu-locale", "en-US"]
            subprocess.run(
                [programs / "initdb", data, *options],
                check=True,
                stdout=subprocess.DEVNULL,
                cwd=self.folder,
                **account,
            )
        options = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-N", 300, *([] if self.durable else ["-F"])]
        self.launch(programs / "postgres", "-D", data, *options, **account)

    def ping(self):
        psycopg.connect(self.url).close()


class Redis(Server):
    crash_signal = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--requirepass", self.password, "--save", ""]
        self.launch("redis-server", *options)

    def ping(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Postgres(durable=False) as database, Redis() as broker:
        urls = {"TEST_DATABASE_URL": database.url, "TEST_REDIS_URL": broker.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
