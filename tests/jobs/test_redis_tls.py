"""With rediss://, the worker checks the broker's certificate."""

import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress

CONNECT = """
from memoryhub.jobs.celery import app
try:
    app.connection_for_write().ensure_connection(max_retries=0)
except Exception as error:
    print(error)
"""


def test_a_self_signed_certificate_is_refused(tmp_path):
    pem = tmp_path / "server.pem"
    signing = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*signing.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    def greet():
        with suppress(OSError):
            context.wrap_socket(listener.accept()[0], server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "memoryhub.settings",
            "MEMORYHUB_DATA_DIR": str(tmp_path),
            "MEMORYHUB_REDIS_URL": f"rediss://127.0.0.1:{listener.getsockname()[1]}/0",
        }
        done = subprocess.run(
            [sys.executable, "-c", CONNECT], env=env, capture_output=True, text=True, timeout=120
        )
    assert "CERTIFICATE_VERIFY_FAILED" in done.stdout, done.stderr
