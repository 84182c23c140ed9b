"""The snippets of the Connect page are those of the manual. `make test-adapters` runs them."""

from pathlib import Path

import pytest

from memoryhub.web.presenters.snippets import SNIPPETS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("snippet", SNIPPETS, ids=lambda snippet: snippet.name)
def test_a_snippet_stands_in_the_manual(snippet):
    manual = (DOCS / "connecting.md").read_text() + (DOCS / "adapters.md").read_text()
    assert snippet.text(url="http://127.0.0.1:8000", token="TOKEN", owner=None) in manual
