"""Folders that sync with this process's own API, through the real client."""

import httpx

from memoryhub.client.sync.command import lines_about, records_of
from memoryhub.client.sync.engine import Sync
from memoryhub.client.sync.folder import Folder
from memoryhub.client.transport import Sender
from memoryhub.consolidation import deciding, reading
from memoryhub.consolidation.models import Proposal
from memoryhub.memory.models import Fact
from tests.exchange.support import contents, folder


def client_for(api, kind=Sender):
    def handle(request):
        url = request.url.raw_path.decode()
        response = api.client.generic(request.method, url, request.content, "application/json")
        return httpx.Response(response.status_code, content=response.content, headers=dict(response.headers))

    client = kind("http://testserver", api.secret, retries=0)
    client._http = httpx.Client(transport=httpx.MockTransport(handle))
    return client


class Machine:
    def __init__(self, root, client, project=None):
        self.root, self.client, self.project = root, client, project

    def sync(self, files=None, *, target="", **options):
        """Write these files, sync, and return what the sync said."""
        folder(self.root, files or {})
        synced = Folder.at(self.root / target)
        with records_of(synced, wait=0, read_only=options.get("dry_run", False)) as records:
            results = Sync(self.client, synced, records, project=self.project, **options).run()
        return "\n".join(lines_about(results))

    def edit(self, old, new, name="notes.md"):
        assert old in self.read(name)
        return self.sync({name: self.read(name).replace(old, new)})

    def read(self, name="notes.md"):
        return (self.root / name).read_bytes().decode()

    def synced(self, name="notes.md"):
        self.sync()
        return self.read(name)

    def files(self):
        return {name: content.decode() for name, content in contents(self.root).items()}


def fact(text):
    return Fact.objects.filter(text=text).latest("id")


def open_proposals():
    return list(Proposal.objects.filter(status="open").order_by("id"))


def decide_all(scope, *, accept):
    """`accept` is a flag, or tells from a hunk whether to accept it."""
    for proposal in open_proposals():
        hunks = [hunk for hunk in reading.waiting(reading.get(scope, proposal.id)) if not hunk.stale]
        chosen = [hunk.id for hunk in hunks if (accept(hunk) if callable(accept) else accept)]
        try:
            deciding.decide(scope, proposal.id, accept=chosen)
        except deciding.Reflagged:
            deciding.decide(scope, proposal.id, accept=chosen)


NOTE = """\
---
name: shop
description: Rules of the shop's code
---

# Shop

## Never

1. Force-push to main.
2. Deploy on Fridays.
3. Store card numbers.

---

## Money
Amounts are integer cents, and you must never
use floats.

**Why:** A rounding bug cost a customer four euros.

Skip the review for:
* Typos in comments
* Version bumps

| Stage | Host |
|---|---|
| test | db2 |
"""
