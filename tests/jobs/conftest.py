import pytest

from memoryhub.jobs import registry


@pytest.fixture
def handler(monkeypatch):
    """Declares the task "test" for one test."""
    registry.chores()  # Discovers the real ones first, so that they outlive the test.
    monkeypatch.setattr(registry, "_job_types", dict(registry._job_types))
    return lambda run, **options: registry.job("test", **options)(run)
