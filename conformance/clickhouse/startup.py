"""Does the three steps of the start of ClickHouse's server that the embedded engine leaves out.

A replicated table stays read-only without an interserver address. A Replicated database needs a pool of threads to
create its tables, and takes none until replicated DDL is started. The library has neither a setting nor a symbol for
these, so this module writes the fields in this process's memory. It touches nothing of the ZooKeeper client.
"""

import ctypes
import struct
from pathlib import Path

# The library's build ID, which `readelf -n` shows, and where it is in the file.
BUILD_ID, BUILD_ID_AT = bytes.fromhex("d60279d8f4b1b6fa6f626f050dc6a4f99d8fc39f"), 0x2188C010

# These offsets hold only for that build. To find them in another, leave out a step, and disassemble the functions in
# the stack trace of the error that follows. The global Context is the static pointer that leads to the data
# directory's path.
GLOBAL_CONTEXT, DATABASE_CATALOG = 0x22861400, 0x228618F8  # pointers, from the start of the library
HOST, PORT, SCHEME, CREDENTIALS, PATH = 0x1F8, 0x210, 0x218, 0x258, 0x268  # in ContextSharedPart
REPLICATED_DDL_ENABLED = 0x910  # in DatabaseCatalog
CREATE_TABLES_POOL, BACKUPS_POOL = 0x2272A488, 0x2272A0D0  # pointers in two StaticThreadPools, from the same start

# Zeroes are an InterserverCredentials without a user.
NO_CREDENTIALS = ctypes.create_string_buffer(256)


def check_build(library: str) -> None:
    with Path(library).open("rb") as file:
        file.seek(BUILD_ID_AT)
        if file.read(len(BUILD_ID)) != BUILD_ID:
            raise SystemExit(f"startup.py knows only the pinned chdb-core for Linux on x86-64, and not {library}")


def complete(library: str, directory: str, host: str, port: int) -> None:
    maps = Path("/proc/self/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(str(Path(library).resolve())))
    shared = pointer(pointer(base + GLOBAL_CONTEXT).value).value  # A Context begins with this pointer.
    if ctypes.string_at(pointer(shared + PATH).value).decode() != directory + "/":
        raise SystemExit("the offsets in startup.py do not fit this version of chdb-core")

    set_short_string(shared + HOST, host)
    set_short_string(shared + SCHEME, "http")
    ctypes.c_uint16.from_address(shared + PORT).value = port
    pointer(shared + CREDENTIALS).value = ctypes.addressof(NO_CREDENTIALS)
    ctypes.c_bool.from_address(pointer(base + DATABASE_CATALOG).value + REPLICATED_DDL_ENABLED).value = True
    pointer(base + CREATE_TABLES_POOL).value = pointer(base + BACKUPS_POOL).value  # No test makes a backup.


def pointer(address: int) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(address)


def set_short_string(address: int, text: str) -> None:
    """Fills an empty std::string, which has room for a short text in itself and keeps the length in its last byte."""
    ctypes.memmove(address, struct.pack("23sB", text.encode(), len(text)), 24)
