"""A webhook on loopback, and a server that watches the scratch folder's `lake/`."""

import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from services import eventually

URL_SECRET = "s3cr3t-in-the-url"
TOKENS = {"owner": (["admin"], ["*"]), "ods": (["read"], ["ods.*"]), "partner": ([], []), "rival": ([], [])}


@dataclass
class Posted:
    path: str
    headers: Message
    body: str
    accepted: bool
    time: float

    @property
    def json(self):
        return json.loads(self.body)


class Webhook(ThreadingHTTPServer):
    """Gives the answers in `script` first, and then accepts, unless it is down."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?access_token={URL_SECRET}"
        self.posts, self.script, self.down = [], [], False

    def alerts(self, kind=None):
        accepted = [alert for post in self.posts if post.accepted for alert in post.json["alerts"]]
        return [alert for alert in accepted if kind in (None, alert["kind"])]

    def wait_for(self, kind):
        return eventually(lambda: self.alerts(kind))[0]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        refusal = hook.script.pop(0) if hook.script else (503, {}, f"cannot POST {self.path}") if hook.down else None
        status, headers, answer = refusal or (200, {}, '{"errcode": 0, "code": 0}')
        hook.posts.append(Posted(self.path, self.headers, body, refusal is None, time.monotonic()))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


def secret(token):
    return f"{token}-0123456789abcdef"


def samples(text):
    """Metrics by their name and labels, as they are written."""
    return {name: float(value) for name, value in re.findall(r"^lakegate_(.+) (\S+)$", text, re.MULTILINE)}


class Watcher:
    def __init__(self, lake, webhook):
        self.lake, self.process = lake, None
        lake.path("lake").mkdir()
        lake.env |= {name.upper(): secret(name) for name in TOKENS} | {"HOOK": webhook.url}

    def configure(self, more="", alert="", warehouse="lake", watch='watch.interval = "100ms"'):
        tokens = "".join(
            f'[[tokens]]\nname = "{name}"\nsecret_env = "{name.upper()}"\nroles = {roles}\ntables = {tables}\n'
            for name, (roles, tables) in TOKENS.items()
        )
        start = f'listen = "127.0.0.1:0"\nwarehouse = "{warehouse}"\n{watch}\n'
        self.lake.write("server.toml", f'{start}{tokens}[[alerts]]\nurl_env = "HOOK"\n{alert}\n{more}')

    def start(self, *settings, **named):
        if settings or named or not self.lake.path("server.toml").exists():
            self.configure(*settings, **named)
        command = [self.lake.binary, "serve", "--config", "server.toml", "--json"]
        with self.lake.path("server.log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.lake.folder, env=self.lake.env, stdout=subprocess.PIPE, stderr=log
            )
        first_line = self.process.stdout.readline()
        assert first_line, self.log()
        self.url = json.loads(first_line)["url"]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def log(self):
        return self.lake.path("server.log").read_text()

    def call(self, path, token="owner", method="GET", headers=None, **options):
        headers = {"Authorization": f"Bearer {secret(token)}", **(headers or {})}
        return requests.request(method, self.url + path, headers=headers, timeout=60, **options)

    def metrics(self, token="owner"):
        return samples(self.call("/metrics", token).text)


@pytest.fixture
def webhook():
    with Webhook() as hook:
        threading.Thread(target=hook.serve_forever, args=[0.05], daemon=True).start()
        yield hook
        hook.shutdown()


@pytest.fixture
def watcher(lake, webhook):
    server = Watcher(lake, webhook)
    yield server
    server.kill()
