"""Clients that retry as a real one would, and note each effect that was acknowledged."""

import json
import subprocess
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

import httpx

from tests.harness.scripts import said, typed
from tests.live import eventually
from tests.scripted_model import Reply

PATIENCE_SECONDS = 900


def model(request):
    """It answers from the request alone, so that a repeated request gets the same reply."""
    if "response_format" in request.body:
        asked = json.loads(request.messages[-1]["content"])
        extracted = [
            {"message": each["id"], "quote": each["user"], "topic": "Heard", "text": each["user"]}
            for each in asked.get("messages", ())
            if each["user"].startswith("I own")
        ]
        unchanged = [{"text": fact["text"], "from": [fact["id"]]} for fact in asked.get("facts", ())]
        return Reply(json={"facts": extracted + unchanged, "summary": "Notes."}, delay=0.2)
    text = typed(said(request)[0])
    steps = [
        Reply(tool_calls=[("write_memory", {"topic": "Runs", "memory": f"{text} began."})], delay=0.3),
        # It waits for a person, and fails if it is done twice.
        Reply(tool_calls=[("file_access_write", {"file_name": f"{text}.txt", "content": text})], delay=0.3),
        Reply(f"{text} ended.", delay=0.3),
    ]
    return steps[sum(message["role"] == "assistant" for message in request.messages)]


class Client:
    def __init__(self, hub, api, name):
        self.hub, self.api, self.name = hub, api, name
        self.folder = hub.folder / api.params["owner"] / "notes"
        self.retries = self.erasures = 0
        # What must exist afterwards, by kind.
        self.expected = Counter()

    def call(self, method, path, body=None, **query):
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                response = self.api.request(method, path, json=body, headers=headers, params=query or None)
            except httpx.TransportError:
                pass
            else:
                if response.status_code != 503:
                    assert response.is_success, (method, path, response.status_code, response.text)
                    return response.json()
            self.retries += 1
            time.sleep(0.1)
        raise TimeoutError(path)

    def until(self, path, check, **query):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not check(found := self.call("GET", path, **query)):
            assert time.monotonic() < deadline and found.get("status") != "failed", found
            time.sleep(0.3)
        return found

    def store(self, topic, text):
        written = self.call("POST", "/facts", {"topic": topic, "text": text})
        # A retry that was carried out again would answer "duplicate".
        assert written["outcome"] == "stored", written
        return written["fact"]

    def write(self, label):
        fact = self.store("Orders", f"Placed order {label}.")
        self.call("PATCH", f"/facts/{fact['id']}", {"version": 1, "text": f"Paid for order {label}."})
        self.expected["fact", f"Paid for order {label}."] += 1

    def talk(self, label):
        text = f"I own parcel {label}."
        self.call("POST", "/messages", {"session": self.name, "messages": [{"role": "user", "text": text}]})
        self.expected.update([("message", text), ("fact", text)])

    def decide(self, label):
        topic_id = self.store(f"Review {label}", f"Drafted note {label}.")["topic_id"]
        rewrite = {"topic_id": topic_id, "version": 1, "facts": [f"Signed note {label}."]}
        proposal = self.call("POST", "/proposals", rewrite)
        accept = [hunk["id"] for hunk in proposal["hunks"]]
        self.call("POST", f"/proposals/{proposal['id']}/decision", {"accept": accept})
        self.expected.update([("fact", f"Signed note {label}."), ("proposal", proposal["id"])])
        job = self.call("POST", "/consolidations", {"topic_id": topic_id})
        self.expected["job", job["id"]] += 1

    def run(self, label):
        text = f"Run {label}"
        path = "/runs/" + self.call("POST", "/runs", {"input": text, "mode": "execute"})["id"]
        approval = self.until(path, lambda run: run["approval_id"])["approval_id"]
        self.call("POST", f"/approvals/{approval}/decision", {"decision": "allow"})
        self.until(path, lambda run: run["status"] == "done")
        self.expected.update(
            [
                ("run", f"{text} ended."),
                ("fact", f"{text} began."),
                ("approval", approval),
                ("file", f"{text}.txt"),
            ]
        )

    def sync(self, label):
        """The real sync command adds a line to a note. A sync that was cut off is run again."""
        self.folder.mkdir(parents=True, exist_ok=True)
        note, line = self.folder / "notes.md", f"Filed report {label}."
        with note.open("a") as file:
            file.write(f"- {line}\n")
        environment = {
            "HOME": str(self.folder.parent),
            "MEMORYHUB_TOKEN": self.api.headers["Authorization"].removeprefix("Bearer "),
            "MEMORYHUB_OWNER": self.api.params["owner"],
            "MEMORYHUB_URL": str(self.api.base_url).removesuffix("/api/v1/"),
        }
        command = [Path(sys.executable).with_name("memoryhub-sync"), self.folder, "--wait", "20"]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (done := subprocess.run(command, env=environment, capture_output=True, text=True)).returncode:
            assert time.monotonic() < deadline, done.stderr
            self.retries += 1
            time.sleep(0.5)
        assert note.read_text().count(line) == 1, note.read_text()
        self.expected["fact", line] += 1

    def erase(self, label):
        """A new owner's long proposal, forgetting and erasure, each of which ends in a job."""
        owner = {"owner": f"{self.api.params['owner']}-{label}"}
        books = [{"topic": "Books", "text": f"Has read book {number}."} for number in range(51)]
        home = [{"topic": "Home", "text": text} for text in ("Lives in Berlin.", "Is based in Berlin.")]
        written = [
            each["fact"]
            for each in self.call("POST", "/facts/batch", {"facts": home + books}, **owner)["items"]
        ]
        rewrite = {
            "topic_id": written[-1]["topic_id"],
            "version": 1,
            "facts": [f"Read book {n}." for n in range(51)],
        }
        proposal = self.call("POST", "/proposals", rewrite, **owner)
        self.call("POST", f"/facts/{written[0]['id']}/forget", **owner)
        self.until(
            "/facts",
            lambda held: [each["id"] for each in held["items"]] == [written[1]["id"]],
            status="held",
            **owner,
        )
        self.until(
            f"/proposals/{proposal['id']}", lambda checked: "unsure" not in str(checked["hunks"]), **owner
        )
        job = self.call("POST", f"/facts/{written[0]['id']}/erase", **owner)
        self.until(f"/jobs/{job['id']}", lambda erasure: erasure["status"] == "done", **owner)
        eventually(self.ask_for_rewrite, PATIENCE_SECONDS)
        self.until(
            "/receipts", lambda page: [each["stage"] for each in page["items"]] == ["off_disk"], **owner
        )
        self.erasures += 1

    def ask_for_rewrite(self):
        """Whether it was asked for. Another client's asking serves this erasure too."""
        asked = self.hub.run("rewrite", check=False)
        return asked.returncode == 0 or "No erasure waits" in asked.stderr


def stored(api, expected):
    """What exists, in the terms of `Client.expected`."""
    jobs = [api.ok("GET", f"/jobs/{name}") for kind, name in expected if kind == "job"]
    return Counter(
        [("fact", fact["text"]) for fact in api.items("/facts")]
        + [("message", message["text"]) for message in api.items("/messages/search", q="own parcel")]
        + [("proposal", proposal["id"]) for proposal in api.items("/proposals", status="applied")]
        + [("approval", approval["id"]) for approval in api.items("/approvals")]
        + [("run", run["output"]) for run in api.items("/runs")]
        + [("file", file["path"]) for file in api.items("/files") for _ in range(file["version"])]
        + [("job", job["id"]) for job in jobs if job["status"] == "done"]
    )
