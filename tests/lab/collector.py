"""An OpenTelemetry collector on loopback that keeps what it is sent, undecoded."""

import contextlib
import socketserver
import ssl
import threading
from pathlib import Path

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, RequestReceived, StreamEnded

EMPTY_MESSAGE = bytes(5)


class Collector(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, certificate: tuple[Path, Path] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            context.set_alpn_protocols(["h2"])
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.headers: dict[str, str] = {}
        self.received = bytearray()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def has_span(self, name: str) -> bool:
        """A span's name is its field 5."""
        return bytes([5 << 3 | 2, len(name)]) + name.encode() in self.received

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    server: Collector

    def handle(self) -> None:
        connection = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        connection.initiate_connection()
        with contextlib.suppress(OSError):
            while data := self.request.recv(1 << 16):
                for event in connection.receive_data(data):
                    self._answer(connection, event)
                self.request.sendall(connection.data_to_send())

    def _answer(self, connection: H2Connection, event: object) -> None:
        match event:
            case RequestReceived():
                self.server.headers = dict(event.headers)
            case DataReceived():
                self.server.received += event.data
                connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case StreamEnded():
                connection.send_headers(event.stream_id, [(":status", "200"), ("content-type", "application/grpc")])
                connection.send_data(event.stream_id, EMPTY_MESSAGE)
                connection.send_headers(event.stream_id, [("grpc-status", "0")], end_stream=True)
