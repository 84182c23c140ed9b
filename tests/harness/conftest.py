import pytest

from tests.harness.support import Bench


@pytest.fixture
def bench(api, hosted):
    bench = Bench(api, hosted)
    yield bench
    # A newer Claude refuses thinking from before a compaction or a switch of mode, and pydantic-ai then waives that.
    assert [text for text in bench.model.refusals if "bound to a different conversation" not in text] == []
