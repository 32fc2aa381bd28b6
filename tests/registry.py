"""A stand-in for Confluent's Schema Registry, with the routes that its serializers and lakegate use."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest


class Routes(BaseHTTPRequestHandler):
    def answer(self, found, status=None):
        body = json.dumps(found or {"error_code": 40403, "message": "not found"}).encode()
        self.send_response(status or (200 if found else 404))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def parts(self):
        return [unquote(part) for part in self.path.partition("?")[0].strip("/").split("/")]

    def do_POST(self):
        sent, schemas = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.schemas
        sent["subject"] = self.parts()[1]
        found = next((it for it in schemas if (it["subject"], it["schema"]) == (sent["subject"], sent["schema"])), None)
        if not found:
            version = 1 + sum(it["subject"] == sent["subject"] for it in schemas)
            schemas.append(found := sent | {"id": len(schemas) + 1, "guid": str(uuid.uuid4()), "version": version})
        self.answer(found)

    def do_GET(self):
        self.server.signatures.append(self.headers["Authorization"])
        match self.parts():
            case _ if self.server.failures:
                return self.answer({"error_code": 50001}, self.server.failures.pop())
            case ["schemas", kind, name]:
                found = (it for it in self.server.schemas if str(it[kind[:-1]]) == name)
            case ["subjects", subject, "versions", version]:
                found = (it for it in self.server.schemas if (it["subject"], str(it["version"])) == (subject, version))
            case _:
                return self.answer({"error_code": 404}, 404)
        return self.answer(next(found, None))

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Routes) as server:
        server.url, server.schemas = f"http://127.0.0.1:{server.server_port}", []
        server.failures, server.signatures = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
