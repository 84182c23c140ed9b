"""The samples in docs/samples: two web processes and a worker behind nginx, with TLS."""

import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.live import PASSWORD, Installation, eventually, post_form
from tests.scripted_model import Reply, ScriptedModel
from tests.servers import free_port
from tests.support import missing

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "docs/samples"
VENDOR_KEY = "sk-zebra-0123456789abcdef"


def command_of(unit, instance=""):
    return (
        re.search(r"ExecStart=\S+ (.+)", (SAMPLES / unit).read_text())[1].replace("%i", str(instance)).split()
    )


def write_nginx_conf(folder, port, upstreams):
    site = (SAMPLES / "nginx.conf").read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
    site = re.sub(r"/etc/ssl/memoryhub|/var/log/nginx", str(folder), site)
    site = re.sub(r":800([12]);", lambda match: f":{upstreams[int(match[1]) - 1]};", site)
    scratch = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch}\n{site}}}")
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *certificate.split(), *names], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, models):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or missing(
        "nginx is not installed."
    )
    folder, port, upstreams = tmp_path_factory.mktemp("deployed"), free_port(), [free_port(), free_port()]
    write_nginx_conf(folder, port, upstreams)
    sample = dict(
        re.findall(
            r"^(MEMORYHUB_(?:PUBLIC_URL|LOG_LEVEL))=(.*)", (SAMPLES / "memoryhub.env").read_text(), re.M
        )
    )
    url = sample["MEMORYHUB_PUBLIC_URL"].replace("memory.example.com", f"127.0.0.1:{port}")
    # As vendors do, it quotes the key that it refuses.
    model = ScriptedModel(lambda request: Reply(f"Incorrect API key: {VENDOR_KEY}", status=401))
    env = sample | model.environ() | {"MEMORYHUB_PUBLIC_URL": url, "MEMORYHUB_LLM_API_KEY": VENDOR_KEY}
    with model, Installation(folder, **env) as hub:
        for upstream in upstreams:
            hub.spawn(*command_of("memoryhub-web@.service", upstream))
        hub.spawn(*command_of("memoryhub-worker@.service"))
        hub.processes.append(
            subprocess.Popen(
                [nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], start_new_session=True
            )
        )
        hub.url, hub.upstreams = url, upstreams
        hub.admin()
        eventually(lambda: all(hub.is_ready(f"http://127.0.0.1:{upstream}") for upstream in upstreams), 180)
        yield hub


def visitor(hub, address="127.0.0.1", **headers):
    trust = ssl.create_default_context(cafile=hub.folder / "fullchain.pem")
    transport = httpx.HTTPTransport(verify=trust, local_address=address)
    return httpx.Client(base_url=hub.url, transport=transport, headers=headers, timeout=60)


def sign_in(client, name, password):
    return post_form(client, f"{client.base_url}/accounts/login/", login=name, password=password)


def test_the_deployment_checks_are_clean(deployed):
    assert "no issues (0 silenced)" in deployed.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_pages_have_secure_cookies_a_strict_policy_and_csrf_protection(deployed):
    browser = visitor(deployed)
    assert sign_in(browser, "admin", PASSWORD).status_code == 302
    assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
    headers = browser.get("/").raise_for_status().headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"] and headers["Strict-Transport-Security"]
    assert browser.post("/people", data={"do": "create"}).status_code == 403
    assert browser.get("/accounts/signup/").status_code == 404
    assert browser.get("/", headers={"Host": "elsewhere.example"}).status_code == 400


def test_guessing_one_persons_password_is_throttled_across_processes_and_addresses(deployed):
    deployed.admin("target")
    for guess in range(5):
        assert "not correct" in sign_in(visitor(deployed, f"127.0.1.{guess + 1}"), "target", "a guess").text
    assert "Too many failed" in sign_in(visitor(deployed, "127.0.1.9"), "target", PASSWORD).text


def test_one_address_is_throttled_whatever_it_claims_and_others_behind_the_proxy_are_not(deployed):
    for guess in range(11):
        last = sign_in(
            visitor(deployed, "127.0.2.1", **{"X-Forwarded-For": f"127.9.9.{guess}"}), f"n{guess}", "a guess"
        )
    assert "Too many failed" in last.text
    assert sign_in(visitor(deployed, "127.0.2.2"), "admin", PASSWORD).status_code == 302


def test_no_key_token_or_memory_reaches_a_log_and_no_key_or_token_a_page(deployed):
    token = deployed.token(owner="alice")
    api, browser = visitor(deployed, Authorization=f"Bearer {token}"), visitor(deployed)
    api.post("/api/v1/facts", json={"topic": "Pets", "text": "Keeps a zebrafish."}).raise_for_status()
    assert api.get("/api/v1/search?q=zebrafish").json()["items"]
    malformed = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": ["zebrafish"]}}
    over_mcp = api.post("/mcp", json=malformed, headers={"Accept": "application/json, text/event-stream"})
    job = api.post("/api/v1/consolidations", json={}).json()["id"]
    error = eventually(lambda: api.get(f"/api/v1/jobs/{job}").json()["error"])

    sign_in(browser, "admin", PASSWORD)
    pages = [
        browser.get(path).raise_for_status().text for path in ("/jobs/", "/models", "/connect/", "/activity")
    ]
    pages += [error, post_form(browser, f"{deployed.url}/models").text]
    logs = "".join(path.read_text() for path in deployed.folder.glob("*.log"))
    assert deployed.log.read_text().count(over_mcp.headers["X-Request-ID"]) and job in logs
    assert "zebrafish" not in logs
    assert not [secret for secret in (VENDOR_KEY, token, PASSWORD) if secret in logs + "".join(pages)]
