"""The real Claude Code CLI, with a home folder of its own, talking only to a scripted model on loopback."""

import json
import os
import subprocess
import uuid

from tests.scripted_model import Reply, ScriptedModel

OTHER_TRAFFIC_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


def streamed(text="", calls=()):
    """A reply as server-sent events, which is how the CLI asks for it."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
    for name, arguments in calls:
        start = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (start, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Reply(raw=body.encode(), headers={"Content-Type": "text/event-stream"})


class ClaudeCode:
    def __init__(self, program, root):
        self.program = program
        self.home, self.project = root / "home", root / "my shop"
        self.home.mkdir()
        self.project.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.defpath} | dict.fromkeys(OTHER_TRAFFIC_OFF, "1")

    def session(self, prompt, *calls, options=(), cwd=None):
        """Run one turn in which the model makes these tool calls. Returns the requests that the model got."""
        replies = [*(streamed(calls=[call]) for call in calls), streamed("Done.")]

        def script(request):
            # Requests without tools are the CLI's own, such as for a title.
            return replies.pop(0) if request.tools else streamed("Title")

        with ScriptedModel(script) as model:
            done = subprocess.run(
                [self.program, "-p", prompt, "--allowedTools", "Write,Bash", *options],
                cwd=cwd or self.project,
                env=self.env | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "sk-scripted"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
        assert (done.returncode, done.stdout.strip()) == (0, "Done."), done.stdout + done.stderr
        return [request for request in model.requests if request.tools]
