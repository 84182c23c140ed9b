"""The importer in docs/architecture.md works as soon as its file is in the folder."""

import re
import sys
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command

from memoryhub.exchange import formats, importers
from tests.exchange.support import bring, folder, memory

PAGE = (Path(__file__).parents[2] / "docs/architecture.md").read_text()


@pytest.fixture(autouse=True)
def new_importer(db, models, tmp_path, monkeypatch):
    code = re.search(r"## Adding an importer.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
    added = folder(tmp_path / "importers", {"tsv.py": code})
    monkeypatch.setattr(importers, "__path__", [*importers.__path__, str(added)])
    formats.known.cache_clear()
    yield
    formats.known.cache_clear()
    sys.modules.pop(f"{importers.__name__}.tsv", None)


def test_its_files_are_recognised(tmp_path):
    record = bring(folder(tmp_path / "in", {"a.tsv": "Food\tLikes tea.\n"}), owner="ann")
    assert (record.formats, memory("ann")) == (["tsv"], {"Food": ["Likes tea."]})


def test_the_command_offers_it(tmp_path):
    path = folder(tmp_path, {"a.txt": "Food\tLikes tea.\n"}) / "a.txt"
    printed = StringIO()
    call_command("import", str(path), "--owner=ann", "--format=tsv", stdout=printed)
    assert "Format: Topics and facts, with tabs" in printed.getvalue()
    assert memory("ann") == {"Food": ["Likes tea."]}


def test_the_form_offers_it(admin_client):
    assert '<option value="tsv">Topics and facts, with tabs</option>' in admin_client.get("/import/").text
