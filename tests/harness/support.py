import json

from memoryhub.harness import agents
from tests.harness.scripts import aside, calls, results
from tests.support import run_jobs


def define(name="assistant", **fields):
    agent = agents.built_in()
    for field, value in (fields | {"name": name}).items():
        setattr(agent, field, value)
    agent.save()
    return agent


class Bench:
    """Runs through the REST API and the worker's own runner, against a scripted model."""

    def __init__(self, api, hosted, wire=None):
        self.api, self.replies, self.script = api, [], None
        self.model = hosted(self._answer, wire)

    def _answer(self, request):
        if self.script:
            return self.script(request)
        if (other := aside(request)) is not None:
            return other
        reply = self.replies.pop(0) if self.replies else "Done."
        return reply() if callable(reply) else reply

    @property
    def requests(self):
        return [request for request in self.model.requests if aside(request) is None]

    @property
    def last(self):
        return self.requests[-1]

    def run(self, *replies, input="Go.", **body):
        self.replies += replies
        return self.settled(self.api.post("/runs", {"input": input, **body}))

    def settled(self, run):
        run_jobs(1000)
        return self.api.get(f"/runs/{run['id']}")

    def results(self, *each, mode="execute", **body):
        """What these calls return to the model, with JSON parsed."""
        run = self.run(calls(*each), mode=mode, **body)
        assert run["status"] == "done", run
        return [
            json.loads(text) if text[:2] in ('{"', "[{", "[]") else text
            for text in results(self.last)[-len(each) :]
        ]

    def pending(self):
        return self.api.items("/approvals", decision="pending")

    def decide(self, run, decision="allow", **body):
        self.api.post(f"/approvals/{self.pending()[0]['id']}/decision", {"decision": decision, **body})
        return self.settled(run)

    def allow(self, action="file_access_*"):
        self.api.post("/rules", {"action": action, "effect": "allow"})

    def shared(self):
        paths = [file["path"] for file in self.api.items("/files")]
        return {path: self.api.get("/files/content", path=path)["content"] for path in paths}
