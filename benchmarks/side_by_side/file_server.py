"""Serve a folder on loopback, with ranges and sendfile as a real server would. Prints its port."""

import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, wanted = Path(sys.argv[1], self.path.lstrip("/")), self.headers["Range"]
        if ".." in path.parts or not path.is_file():
            return self.send_error(HTTPStatus.NOT_FOUND)
        size = path.stat().st_size
        first, last = map(int, re.findall(r"\d+", wanted)) if wanted else (0, size)
        length = min(last + 1, size) - first
        self.send_response(HTTPStatus.PARTIAL_CONTENT if wanted else HTTPStatus.OK)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        with path.open("rb") as file:
            self.connection.sendfile(file, first, length)
        return None

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    with Server(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
