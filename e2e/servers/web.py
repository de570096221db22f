"""The web server that the proxy's tests reach: an API, and a TLS front for the package indexes.

It appends each request to FOLDER/requests, as a line of JSON, before it answers. A test steers it with
two files: the indexes are down while FOLDER/outage exists, and drips go on while FOLDER/hold does.
"""

import argparse
import json
import socket
import ssl
import subprocess
import sys
import threading
import time
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

MIB = 1 << 20
DRIP_SECONDS = 0.2
# Headers that describe one connection, or that this server writes itself.
NOT_FORWARDED = {"connection", "keep-alive", "transfer-encoding", "content-length", "date", "server"}


class Server(ThreadingHTTPServer):
    # The benchmark opens hundreds of connections at once.
    request_queue_size = 256

    def __init__(self, address: str, tls: ssl.SSLContext | None, folder: Path, indexes: dict[str, str]):
        host, port = address.split(":")
        super().__init__((host, int(port)), Handler)
        self.folder = folder
        self.indexes = indexes
        if tls:
            # The handshake is left to the connection's own thread.
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def server_bind(self) -> None:
        """HTTPServer's own would look up the address's name, and the cluster has no resolver for that."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients that hang up, or that do not trust the certificate, are part of the tests."""
        if not isinstance(sys.exception(), OSError):
            sys.excepthook(*sys.exc_info())


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        host = self.headers.get("Host", "").split(":")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"host": host, "method": self.command, "target": self.path, "headers": headers}
        with open(self.server.folder / "requests", "ab", buffering=0) as log:
            log.write(json.dumps(seen).encode() + b"\n")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if host in self.server.indexes:
            self.forward(self.server.indexes[host], body)
        else:
            self.serve_api(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def forward(self, address: str, body: bytes) -> None:
        if (self.server.folder / "outage").exists():
            self.close_connection = True
            return
        index = HTTPConnection(address)
        index.request(self.command, self.path, body or None, {**self.headers, "X-Forwarded-Proto": "https"})
        reply = index.getresponse()
        headers = {name: value for name, value in reply.getheaders() if name.lower() not in NOT_FORWARDED}
        self.send(reply.status, reply.read(), headers)
        index.close()

    def serve_api(self, body: bytes) -> None:
        target = urlsplit(self.path)
        match target.path.rpartition("/")[2]:
            case "redirect":
                self.send(HTTPStatus.FOUND, b"", {"Location": dict(parse_qsl(target.query))["to"]})
            case "large":
                self.send_large()
            case "drip":
                self.drip()
            case "refs":
                listing = b"001e# service=git-upload-pack\n0000" + self.upload_pack(b"", "--advertise-refs")
                content_type = "application/x-git-upload-pack-advertisement"
                self.send(HTTPStatus.OK, listing, {"Content-Type": content_type})
            case "git-upload-pack":
                content_type = "application/x-git-upload-pack-result"
                self.send(HTTPStatus.OK, self.upload_pack(body), {"Content-Type": content_type})
            case _:
                self.send(HTTPStatus.OK, body or b"hello", {})

    def send_large(self) -> None:
        """100 MiB. Each MiB is its own number over and over, so a lost or misplaced stretch shows."""
        self.start(HTTPStatus.OK, {"Content-Length": str(100 * MIB)})
        for number in range(100):
            self.wfile.write(bytes([number]) * MIB)

    def drip(self) -> None:
        """A MiB at full speed, a dot at a time for as long as the test holds it, and then `end`."""
        self.start(HTTPStatus.OK, {"Transfer-Encoding": "chunked"})
        self.send_chunk(bytes(MIB))
        while (self.server.folder / "hold").exists():
            self.send_chunk(b".")
            time.sleep(DRIP_SECONDS)
        self.send_chunk(b"end")
        self.send_chunk(b"")

    def upload_pack(self, request: bytes, *flags: str) -> bytes:
        # The repository belongs to the test's user, and this server runs as root.
        git = ["git", "-c", "safe.directory=*", "upload-pack", "--stateless-rpc", *flags]
        return subprocess.check_output([*git, self.server.folder / "repository"], input=request)

    def start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.start(status, {**headers, "Content-Length": str(len(body))})
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, format: str, *args: object) -> None:
        """The file of requests is the log."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--identity", required=True, help="a PEM file with the key and the certificate")
    parser.add_argument("--http", action="append", default=[], metavar="ADDRESS:PORT")
    parser.add_argument("--https", action="append", default=[], metavar="ADDRESS:PORT")
    parser.add_argument("--index", action="append", default=[], metavar="HOST=ADDRESS:PORT")
    options = parser.parse_args()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(options.identity)
    indexes = dict(index.split("=") for index in options.index)
    servers = [Server(address, None, options.folder, indexes) for address in options.http]
    servers += [Server(address, tls, options.folder, indexes) for address in options.https]
    for server in servers:
        threading.Thread(target=server.serve_forever).start()


if __name__ == "__main__":
    main()
