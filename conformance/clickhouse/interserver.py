"""Stands in for the port from which other replicas fetch parts, which only ClickHouse's server has."""

import ctypes
import struct
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from clickhouse_cityhash import cityhash

Query = Callable[[str], str]

HASH_BLOCK = 2048


class Hash(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


# This is the C++ function CityHash128WithSeed. The package's Python function of that name ignores the seed.
hash_with_seed = ctypes.CFUNCTYPE(Hash, ctypes.c_char_p, ctypes.c_size_t, Hash)(
    ("_Z19CityHash128WithSeedPKcmSt4pairImmE", ctypes.CDLL(cityhash.__file__))
)


def serve(query: Query) -> tuple[str, int]:
    """Serves the files of the engine's parts in the background, and returns the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = dict(parse_qsl(urlsplit(self.path).query))
            replica = asked["endpoint"].rpartition(":")[2]
            part = query(
                f"SELECT path FROM system.parts WHERE name = '{asked['part']}' AND (database, table) IN"
                f" (SELECT database, table FROM system.replicas WHERE replica_path = '{replica}')"
            )
            body = encode_part(Path(part)) if part else b"No such part."
            self.send_response(200 if part else 500)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address


def encode_part(part: Path) -> bytes:
    """Encodes a part in the oldest form of the exchange, which a replica assumes when the reply names no version."""
    files = sorted(part.iterdir())
    body = struct.pack("<Q", len(files))
    for file in files:
        data = file.read_bytes()
        state = Hash()
        for start in range(0, len(data), HASH_BLOCK):
            block = data[start : start + HASH_BLOCK]
            state = hash_with_seed(block, len(block), state)
        body += bytes([len(file.name)]) + file.name.encode() + struct.pack("<Q", len(data)) + data + bytes(state)
    return body
