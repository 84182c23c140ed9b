"""An MCP server that restarts forgets its sessions."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memoryhub.harness.sources import servers

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "bell", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "ring", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Rang."}]},
}


class Handler(BaseHTTPRequestHandler):
    """Sessions as in https://modelcontextprotocol.io/specification/2025-06-18/basic/transports."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, session = message["method"], self.headers["Mcp-Session-Id"]
        if method == "initialize":
            session = uuid.uuid4().hex
            self.server.sessions.add(session)
        if session not in self.server.sessions:
            error = {"code": -32600, "message": "Session not found"}
            self.reply(self.server.lost_status if session else 400, {"id": None, "error": error})
        elif "id" in message:
            self.server.rings += method == "tools/call"
            self.reply(200, {"id": message["id"], "result": RESULTS[method]}, session)
        else:
            self.reply(202, {})

    def reply(self, status, body, session=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0"} | body).encode())

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("status", [404, 400])
def test_a_call_after_a_servers_restart_is_made_once_in_a_new_session(bench, settings, tmp_path, status):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sessions, server.rings, server.lost_status = set(), 0, status
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings.TOOLS = str(tmp_path / "tools.toml")
        (tmp_path / "tools.toml").write_text(f'[bell]\nurl = "http://127.0.0.1:{server.server_port}/mcp"')
        try:
            bench.allow("bell__*")
            assert bench.results(("bell__ring", {})) == ["Rang."]
            server.sessions.clear()
            assert (bench.results(("bell__ring", {})), server.rings) == (["Rang."], 2)
        finally:
            for connection in servers._connections.values():
                connection.usable = False
            server.shutdown()
