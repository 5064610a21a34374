import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from primprep.vision import find_region_extractor
from primschema.errors import PrimError
from tiny_models import write_tiny_resnet


@pytest.fixture(scope="session")
def tiny_spec(tmp_path_factory):
    return write_tiny_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture
def from_hub():
    """Finds a published model, or skips the test if the hub cannot be reached."""

    def find(spec, **options):
        try:
            return find_region_extractor(spec, **options)
        except PrimError as error:
            if "Cannot fetch" not in str(error):
                raise
            pytest.skip(str(error))

    return find


@pytest.fixture
def server(monkeypatch):
    """A loopback server that answers every request with its `status` and `body`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.server.body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.requests = 200, b"", 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
