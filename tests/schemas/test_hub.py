"""The hub's own client, against a loopback server that answers as the hub or a mirror does."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from primschema._shared.pretrained.hub import hub_file
from primschema.errors import PrimError

BODY = b"{}"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": '"abc"', "Content-Length": len(BODY)}
        for name, value in (headers | self.server.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.headers, server.requests = 200, {}, 0
        url = f"http://127.0.0.1:{server.server_port}/lab/tiny/resolve/main/config.json"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
        for module in (huggingface_hub, huggingface_hub.file_download):
            monkeypatch.setattr(module, "hf_hub_url", lambda *_, **__: url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once(hub):
    assert hub_file("lab/tiny", "config.json").read_bytes() == BODY
    hub.status = 500
    assert hub_file("lab/tiny", "config.json").read_bytes() == BODY


def test_an_absent_file_is_remembered(hub):
    hub.status, hub.headers = 404, {"X-Error-Code": "EntryNotFound"}
    assert hub_file("lab/tiny", "config.json") is None
    hub.status, hub.headers = 500, {}
    assert hub_file("lab/tiny", "config.json") is None


def test_a_mirror_need_not_say_why_a_file_is_absent(hub):
    hub.status = 404
    assert hub_file("lab/tiny", "config.json") is None


@pytest.mark.parametrize(
    ("status", "headers"), [(404, {"X-Error-Code": "RepoNotFound"}), (503, {})]
)
def test_other_failures_are_reported_without_retrying(hub, status, headers):
    hub.status, hub.headers = status, headers
    with pytest.raises(PrimError, match="Cannot fetch lab/tiny"):
        hub_file("lab/tiny", "config.json")
    assert hub.requests == 1


def test_a_mirrors_refusal_is_not_remembered(hub):
    hub_file("lab/tiny", "config.json")
    hub.status = 404
    assert hub_file("lab/tiny", "model.safetensors") is None
    hub.status = 200
    assert hub_file("lab/tiny", "model.safetensors").read_bytes() == BODY


def test_offline_an_optional_file_is_absent_unless_it_is_cached(hub, monkeypatch):
    hub_file("lab/tiny", "config.json")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert hub_file("lab/tiny", "config.json", optional=True).read_bytes() == BODY
    assert hub_file("lab/tiny", "merges.txt", optional=True) is None
    with pytest.raises(PrimError, match="Cannot fetch"):
        hub_file("lab/tiny", "merges.txt")
