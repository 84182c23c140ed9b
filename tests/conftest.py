"""The cast: alice's memory has a reviewer, a viewer and an agent. Bob is another owner, and the outsider is his."""

import traceback
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import User
from django.db import connection
from hypothesis import HealthCheck, Phase, settings

from memoryhub.meaning.encoder import Encoder
from memoryhub.meaning.loader import Status
from memoryhub.memory.forgetting import tombstones
from memoryhub.memory.model_loader import loader
from memoryhub.owners.models import Member, Role
from tests.live import Installation, chromium_path
from tests.scripted_model import ScriptedModel
from tests.support import Api, PageClient, missing, scope_of

# Shrinking a failed history takes minutes, so a failure is reported as it was found.
settings.register_profile(
    "seeded",
    phases=[Phase.explicit, Phase.generate],
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "installation"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def is_read_only():
    """No writer waits for an export's snapshot. On SQLite that is no atomic block."""
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SHOW transaction_read_only")
        return cursor.fetchone()[0] == "on"


@pytest.fixture(autouse=True)
def no_model_runs_in_a_transaction(monkeypatch):
    """Every other writer would wait for it. Noted and not raised, since interfaces and jobs catch exceptions."""
    run, offences = Encoder.run, []

    def watched(encoder, inputs):
        in_transaction = not all(block._from_testcase for block in connection.atomic_blocks)
        if len(inputs) and in_transaction and not is_read_only():
            ours = (frame for frame in traceback.extract_stack() if "site-packages" not in frame.filename)
            offences.append("".join(traceback.format_list(list(ours))))
        return run(encoder, inputs)

    monkeypatch.setattr(Encoder, "run", watched)
    yield
    if offences:
        pytest.fail(f"A local model ran inside a transaction:\n{offences[0]}", pytrace=False)


@pytest.fixture(scope="session")
def models():
    return loader.wait() or missing(f"The model hub is not available. {loader.status.error}")


@pytest.fixture
def without_models(models, monkeypatch):
    """As while they download. Call the fixture's value to let them arrive."""
    embedder = loader.embedder
    monkeypatch.setattr(loader, "models", None)
    monkeypatch.setattr(loader, "embedder", None)
    monkeypatch.setattr(loader, "status", Status("downloading", 0.5))

    def arrive():
        loader.models, loader.embedder, loader.status = models, embedder, Status("ready")

    return arrive


@pytest.fixture
def alice(db, models):
    """A reviewer's scope."""
    return scope_of("alice")


@pytest.fixture
def agent(alice):
    return scope_of("alice", Role.AGENT)


@pytest.fixture
def bob(db, models):
    return scope_of("bob")


@pytest.fixture
def api(alice):
    """REST, with a reviewer's token for alice."""
    return Api("alice", "reviewer")


@pytest.fixture
def agent_api(alice):
    return Api("alice", "agent")


def signed_in(name, scope=None, role=None):
    user = User.objects.create_user(name, is_superuser=scope is None)
    if scope:
        Member.objects.create(owner=scope.owner, user=user, role=role)
    client = PageClient()
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture
def admin(db):
    """Django test clients, signed in. This one is an admin of the installation."""
    return signed_in("admin")


@pytest.fixture
def reviewer(alice):
    return signed_in("reviewer", alice, Role.REVIEWER)


@pytest.fixture
def viewer(alice):
    return signed_in("viewer", alice, Role.VIEWER)


@pytest.fixture
def outsider(bob):
    return signed_in("outsider", bob, Role.ADMIN)


@pytest.fixture
def installation(tmp_path, models):
    """An empty installation, not started. A start takes seconds, so prefer `server`."""
    with Installation(tmp_path / "installation") as fresh:
        yield fresh


@pytest.fixture(scope="session")
def server(tmp_path_factory, models):
    """A running server that tests share, each with owner keys of its own. `admin` can sign in."""
    with Installation(tmp_path_factory.mktemp("server")) as shared:
        shared.serve().admin()
        shared.reviewer_token, shared.agent_token = shared.token("reviewer"), shared.token("agent")
        yield shared


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = chromium_path()
    if not path:
        missing("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A Chromium page that fails its test on any script or CSP error."""
    errors = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.errors = errors
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    # htmx logs these two when a page drops a request that is under way. A request that fails logs a sendError too.
    assert not [error for error in errors if not error.startswith(("htmx:sendAbort", "htmx:afterRequest"))]


@pytest.fixture
def hosted(settings, monkeypatch):
    """Call it with a script, and this process's jobs use a scripted model server."""
    with ExitStack() as stack:

        def start(script, wire=None):
            model = stack.enter_context(ScriptedModel(script))
            for name, value in model.environ(wire).items():
                if name.startswith("MEMORYHUB_"):
                    setattr(settings, name.removeprefix("MEMORYHUB_"), value)
                else:
                    monkeypatch.setenv(name, value)
            return model

        yield start


@pytest.fixture
def meetings(monkeypatch):
    """Each text with each forgotten text that it has been judged against."""
    seen, original = [], tombstones.restatements

    def noting(models, forgotten, texts, *more, **options):
        seen.extend((text, each) for text in texts for each in forgotten.texts)
        return original(models, forgotten, texts, *more, **options)

    monkeypatch.setattr(tombstones, "restatements", noting)
    return seen
