"""The snippets of the Connect page. The manual shows the same ones, and tests run them."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.template.loader import render_to_string
from django.urls import reverse

MODEL = "gpt-6.1-terra"
NEEDS_KEY = (
    "It needs OPENAI_API_KEY, or another model that can call tools. A fact is remembered when that model calls "
    "write_memory, or when this server has a model of its own to extract facts with."
)


@dataclass(frozen=True)
class Snippet:
    name: str
    label: str
    # What to install beside the client, or None if the snippet is no Python.
    packages: str | None = None
    hint: str = ""

    def install_line(self, url: str) -> str:
        if self.packages is None:
            return ""
        return f'pip install "{url}{reverse("client_archive")}" {self.packages}'.strip()

    def text(self, *, url: str, token: str, owner: str | None) -> str:
        """A token for every owner has to name one in each call."""
        address = urlsplit(url)
        context = {
            "url": url,
            "token": token,
            "owner": json.dumps(owner or "alice", ensure_ascii=False),
            "query": "" if owner else "?owner=alice",
            "model": MODEL,
            "is_plain_remote": address.scheme == "http"
            and address.hostname not in ("localhost", "127.0.0.1"),
        }
        return render_to_string(f"connect/{self.name}.txt", context).strip()


SNIPPETS = (
    Snippet("claude-code", "Claude Code"),
    Snippet(
        "claude-desktop",
        "Claude Desktop, and other MCP clients that only speak stdio",
        hint="Put this in claude_desktop_config.json, and restart the app. It needs Node.js.",
    ),
    Snippet("mcp", "MCP clients that speak HTTP"),
    Snippet("langchain", "LangChain", "langchain langchain-openai", NEEDS_KEY),
    Snippet("langgraph", "LangGraph", "langgraph langchain-openai", NEEDS_KEY),
    Snippet("openai-agents", "OpenAI Agents SDK", "openai-agents", NEEDS_KEY),
    Snippet("pydantic-ai", "pydantic-ai", '"pydantic-ai-slim[openai]"', NEEDS_KEY),
    Snippet("maf", "Microsoft Agent Framework", "agent-framework-core agent-framework-openai", NEEDS_KEY),
    Snippet(
        "own-loop",
        "Your own loop, with OpenAI's or Anthropic's messages",
        "openai",
        "It needs OPENAI_API_KEY. Facts are learned from the messages once this server has a hosted model.",
    ),
    Snippet("python", "Python", ""),
    Snippet("curl", "curl"),
)
