"""The real Claude Code CLI, with a home folder of its own, talking only to a scripted model on loopback."""

import os
import subprocess

from tests.scripted_model import Reply, ScriptedModel

OTHER_TRAFFIC_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


class ClaudeCode:
    def __init__(self, program, root):
        self.program = program
        self.home, self.project = root / "home", root / "my shop"
        self.home.mkdir()
        self.project.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.defpath} | dict.fromkeys(OTHER_TRAFFIC_OFF, "1")

    def session(self, prompt, *calls, options=(), cwd=None):
        """Run one turn in which the model makes these tool calls. Returns the requests that the model got."""
        replies = [*(Reply(tool_calls=[call]) for call in calls), "Done."]

        def script(request):
            # Requests without tools are the CLI's own, such as for a title.
            return replies.pop(0) if request.tools else "Title"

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
