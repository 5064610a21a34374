"""A loopback HTTP server of a folder, which honours ranges and fails on request."""

import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, wanted = self.server, self.headers["Range"]
        server.asked[self.path, wanted] += 1
        fault = server.fault(self.path, wanted, server.asked[self.path, wanted])
        if fault == "stall":
            return server.ended.wait()
        file = server.folder / self.path.lstrip("/")
        if isinstance(fault, int) or not file.is_file():
            return self.answer(fault if isinstance(fault, int) else 404)
        status, data = 200, file.read_bytes()
        if wanted and fault != "whole":
            first, last = map(int, re.findall(r"\d+", wanted))
            status, data = (206 if first < len(data) else 416), data[first : last + 1]
        if fault == "wrong":
            data = data[::-1]
        self.close_connection = fault == "hang up"
        sent = data[: len(data) // 2] if fault in ("short", "hang up") else data
        return self.answer(status, sent, len(data if fault == "hang up" else sent))

    def answer(self, status, data=b"", length=0):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.asked = folder, Counter()
        self.ended = threading.Event()
        self.fault = lambda path, wanted, attempt: None
        self.url = f"http://127.0.0.1:{self.server_port}/set"


@contextmanager
def serving(folder):
    """Its `url` is that of the dataset in `folder`/set."""
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
