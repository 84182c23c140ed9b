import signal
import socket
import subprocess
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import uvicorn
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.urls import reverse

from memoryhub.core.protocol import LongQueries
from memoryhub.exchange import samples
from memoryhub.management import base
from memoryhub.memory import flushing
from memoryhub.owners import people

ALL_INTERFACES = ("0.0.0.0", "::")


class Command(base.Command):
    help = "Start the dashboard, the API, the MCP server and a worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--demo", action="store_true", help="load sample owners into an empty database")
        parser.add_argument("--no-worker", action="store_true", help="leave jobs to `memoryhub worker`")

    def handle(self, *, host: str, port: int, demo: bool, no_worker: bool, **options: object) -> None:
        self.check()
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
            )
        except (OSError, OverflowError) as error:
            raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another --port.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = _name_in_urls(host)
        settings.ALLOWED_HOSTS.append(name)
        address = settings.PUBLIC_URL or f"http://{name}:{listener.getsockname()[1]}"

        if demo:
            samples.load_once()
        with nullcontext() if no_worker else supervised_worker():
            config = uvicorn.Config(
                "memoryhub.asgi:application",
                http=LongQueries,
                log_config=None,
                access_log=False,
                forwarded_allow_ips=settings.TRUSTED_PROXIES,
                server_header=False,
                lifespan="on",
                timeout_graceful_shutdown=5,
                timeout_keep_alive=75,
            )
            config.load()
            self.stdout.write(
                f"memoryhub is at {address}/ (Ctrl-C stops it). Its data is in {settings.DATA_DIR}."
            )
            if secret := people.invite_first_admin():
                self.stdout.write(
                    f"Create the admin with this one-time link: {address}{reverse('join', args=[secret])}"
                )
            self.stdout.flush()
            connection.close()
            # uvicorn raises the signal again once it has stopped; both then end here.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run(sockets=[listener])
        flushing.flush_all()


def _name_in_urls(host: str) -> str:
    if host in ALL_INTERFACES:
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host


@contextmanager
def supervised_worker() -> Iterator[None]:
    """The worker is a child process, so that a busy job does not slow the requests. It is started again if it dies."""
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            command = [sys.executable, "-P", "-m", "memoryhub", "worker", "--supervised"]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
                while child.poll() is None and not stopping.wait(0.5):
                    pass
            stopping.wait(1)

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(10)
