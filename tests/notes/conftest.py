import pytest

from tests.notes.support import NOTE, Machine, client_for


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def machine(agent_api, tmp_path):
    """Makes a folder that syncs with an agent's token."""
    return lambda name, **options: Machine(tmp_path / name, client_for(agent_api), **options)


@pytest.fixture
def laptop(machine):
    return machine("laptop")


@pytest.fixture
def desktop(machine):
    return machine("desktop")


@pytest.fixture
def both(laptop, desktop):
    laptop.sync({"notes.md": NOTE})
    assert desktop.synced() == NOTE
