"""A stand-in for GCS, OSS and COS: one bucket, whose put-if-absent is the header that the test names."""

import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest


class Objects(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/lake").removeprefix("/")

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        headers |= {"Content-Length": len(body), "ETag": '"1"', "Last-Modified": formatdate(usegmt=True)}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_PUT(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if "If-None-Match" in self.headers:
            return self.answer(501)
        with server.lock:
            if server.condition in self.headers and self.key() in server.objects:
                return self.answer(412 if "goog" in server.condition else 409)
            server.objects[self.key()] = body
            server.written.append(self.key())
        return self.answer(200)

    def do_DELETE(self):
        self.server.objects.pop(self.key(), None)
        self.answer(204)

    def listing(self, prefix="", delimiter="", **more):
        after, entries = more.get("start-after", ""), {}
        for key, body in sorted(self.server.objects.copy().items()):
            folder, is_below, _ = key.removeprefix(prefix).partition(delimiter or "\0")
            entry = f"<Key>{escape(key)}</Key><Size>{len(body)}</Size><LastModified>2026-01-05T00:00:00Z</LastModified>"
            if key.startswith(prefix) and key > after:
                common = f"<CommonPrefixes><Prefix>{escape(prefix + folder)}/</Prefix></CommonPrefixes>"
                entries[common if is_below else f"<Contents>{entry}</Contents>"] = None
        return f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>".encode()

    def do_GET(self):
        query = {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}
        body = self.listing(**query) if "list-type" in query else self.server.objects.get(self.key())
        if body is None or "Range" not in self.headers:
            return self.answer(404) if body is None else self.answer(200, body)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        places = range(len(body))[int(first) : int(last or len(body)) + 1] if first else range(len(body))[-int(last) :]
        span = f"bytes {places.start}-{places.stop - 1}/{len(body)}"
        return self.answer(206, body[places.start : places.stop], Content_Range=span)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def cloud():
    with ThreadingHTTPServer(("127.0.0.1", 0), Objects) as server:
        server.url, server.lock = f"http://127.0.0.1:{server.server_port}", threading.Lock()
        server.objects, server.written, server.condition = {}, [], "none"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
