"""Where the server is. The hook imports this module, so it uses only the standard library."""

import os
from urllib.parse import urlsplit

DEFAULT_URL = "http://127.0.0.1:8000"


def server_url(given: str | None = None) -> str:
    """Return the server's own address, also from that of its API or its MCP endpoint."""
    url = (given or "").strip() or os.environ.get("MEMORYHUB_URL", "").strip() or DEFAULT_URL
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise ValueError("The server's address, or MEMORYHUB_URL, must start with http:// or https://.")
    path = parts.path.rstrip("/").removesuffix("/api/v1").removesuffix("/mcp")
    return parts._replace(path=path).geturl()
