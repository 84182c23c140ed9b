"""A real installation: the `memoryhub` program, in its own folder, in its own processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psycopg

PASSWORD = "correct horse battery"

# Unwind as on Ctrl-C, so that a run that is told to stop still stops the servers that it started.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def eventually(check, seconds=60):
    """The first true result of `check`."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (result := check()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(pause)
        pause = min(pause * 1.1, 0.3)
    return result


class Installation:
    """On SQLite, or in a new database on the servers that TEST_DATABASE_URL and TEST_REDIS_URL name."""

    def __init__(self, folder, *, sqlite=False, python=sys.executable, **env):
        self.folder = folder
        # With -P, what is installed runs, and not what the working folder holds.
        self.python = [python, "-P", "-m"]
        ours = ("MEMORYHUB_", "DJANGO_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env["MEMORYHUB_DATA_DIR"] = str(folder / "data")
        self.postgres = (
            not sqlite and "MEMORYHUB_DATABASE_URL" not in env and os.environ.get("TEST_DATABASE_URL")
        )
        if url := self.postgres:
            self.database = name = f"live_{uuid.uuid4().hex}"
            self._administer(f"CREATE DATABASE {name}")
            self.env["MEMORYHUB_DATABASE_URL"] = urlsplit(url)._replace(path=f"/{name}").geturl()
            self.env["MEMORYHUB_REDIS_URL"] = os.environ.get("TEST_REDIS_URL", "")
        self.env |= env
        self.log = folder / "server.log"
        self.processes = []
        self.url = None
        folder.mkdir(parents=True, exist_ok=True)

    def _administer(self, statement):
        with psycopg.connect(self.postgres, autocommit=True) as connection:
            connection.execute(statement)

    def run(self, *arguments, stdin="", check=True):
        command = [*self.python, "memoryhub", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True, timeout=180)
        assert not check or done.returncode == 0, done.stderr
        return done

    def spawn(self, *arguments, module="memoryhub"):
        with self.log.open("a") as log:
            command = [*self.python, module, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        self.processes.append(process)
        return process

    def serve(self, *options, ready=True):
        """Start the server; after a stop, on the same port."""
        earlier = len(self.log.read_text()) if self.log.exists() else 0
        self.server = self.spawn("serve", "--port", urlsplit(self.url).port if self.url else 0, *options)

        def address():
            assert self.server.poll() is None, self.log.read_text()
            return re.search(r"is at (http://\S+)/", self.log.read_text()[earlier:])

        self.url = eventually(address)[1]
        eventually(lambda: httpx.get(f"{self.url}/health", timeout=60).json()["ready"] or not ready, 600)
        return self

    @staticmethod
    def is_ready(url):
        try:
            return httpx.get(f"{url}/health", timeout=60).json()["ready"]
        except httpx.TransportError:
            return False

    def kill(self, process=None):
        """kill -9 a process and its children, or every process."""
        for each in [process] if process else self.processes.copy():
            with suppress(ProcessLookupError):
                os.killpg(each.pid, signal.SIGKILL)
            each.wait()
            self.processes.remove(each)

    def token(self, role="reviewer", owner=None):
        reach = ["--all-owners"] if owner is None else ["--owner", owner]
        return self.run("token", "create", "--name", role, "--role", role, *reach).stdout.strip()

    def api(self, token, owner=None):
        params = {} if owner is None else {"owner": owner}
        return Http(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            owner=params,
        )

    def admin(self, name="admin"):
        self.run("user", "create", name, "--admin", "--password-stdin", stdin=PASSWORD)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        if self.postgres:
            self._administer(f"DROP DATABASE {self.database} WITH (FORCE)")


class Http(httpx.Client):
    def __init__(self, *, owner, **options):
        super().__init__(params=owner, **options)

    def ok(self, method, path, /, body=None, **query):
        response = self.request(method, path, json=body, params=query or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def items(self, path, **query):
        """Every page."""
        page = self.ok("GET", path, **{"limit": 1000} | query)
        return page["items"] + (self.items(path, **query | {"cursor": page["next"]}) if page["next"] else [])

    def finished(self, job, seconds=60):
        return eventually(
            lambda: (now := self.ok("GET", f"/jobs/{job['id']}"))["status"] in ("done", "failed") and now,
            seconds,
        )


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def sign_in(page, url, name="admin"):
    page.goto(url)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in", exact=True).click()
    page.wait_for_selector("#main")


def post_form(client, url, **fields):
    """Open a page with an httpx client, and send its form."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(.+?)"', client.get(url).text)[1]
    return client.post(url, data=fields | {"csrfmiddlewaretoken": token}, headers={"Referer": url})
