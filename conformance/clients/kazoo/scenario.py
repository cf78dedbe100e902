"""What one scenario works with: clients under a chroot of its own, the crash, and checks."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from kazoo.client import KazooClient, KazooState

PATIENCE = 60  # seconds, after which a wait has failed

T = TypeVar("T")


class Scenario:
    def __init__(self, connect: str, name: str, restarted: threading.Event) -> None:
        self.ready = threading.Event()
        self._hosts = f"{connect}/{name}"
        self._restarted = restarted
        self._states: dict[KazooClient, list[str]] = {}

    def client(self) -> KazooClient:
        retry = {"max_tries": -1, "delay": 0.05, "max_delay": 0.2}
        client = KazooClient(self._hosts, timeout=PATIENCE, connection_retry=retry, command_retry=retry)
        client.start(PATIENCE)
        client.ensure_path("/")
        self._states[client] = []
        client.add_listener(self._states[client].append)
        return client

    def crash(self) -> None:
        """Returns when the server has been killed and every client has its session again."""
        self.ready.set()
        self._restarted.wait()
        for states in self._states.values():
            eventually(states.copy, [KazooState.SUSPENDED, KazooState.CONNECTED])

    def drop(self, client: KazooClient) -> None:
        """Ends a session without telling its recipes."""
        del self._states[client]
        client.stop()
        client.close()

    def close(self) -> None:
        self.ready.set()
        for client in list(self._states):
            self.drop(client)


def expect(got: T, want: T) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def eventually(get: Callable[[], T], want: T) -> None:
    deadline = time.monotonic() + PATIENCE
    while (got := get()) != want and time.monotonic() < deadline:
        time.sleep(0.02)
    expect(got, want)


@contextmanager
def raises(error: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error:
        return
    raise AssertionError(f"no {error.__name__}")


def background(work: Callable[..., T], *args: object) -> Future[T]:
    """Runs work on a thread that does not keep a failed program alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*args))
        except Exception as e:  # noqa: BLE001 (the caller gets it from the future)
            future.set_exception(e)

    threading.Thread(target=run, daemon=True).start()
    return future
