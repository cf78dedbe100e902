"""Holds a lock on one member while a rival waits on another, and writes and watches. continuity_test.go drives it."""

import logging
import queue
import sys
import time

from kazoo.client import KazooClient
from kazoo.protocol.states import EventType, WatchedEvent
from scenario import PATIENCE, background, eventually, expect


class Holder:
    def __init__(self, root: str, member: str, rivals_member: str) -> None:
        self._changes: list[str] = []
        self._writes = 0
        self._client = self._connect(member)
        self._lock = self._client.Lock(f"{root}/lock", "holder")
        self._lock.acquire()
        self._rival = background(self._connect(rivals_member).Lock(f"{root}/lock", "rival").acquire)
        eventually(self._lock.contenders, ["holder", "rival"])
        self._writer = background(self._write, self._client.create(f"{root}/counter"))

    def _connect(self, member: str) -> KazooClient:
        client = KazooClient(member, timeout=10)
        client.start(PATIENCE)
        client.add_listener(self._changes.append)
        return client

    def _write(self, path: str) -> None:
        events: queue.Queue[WatchedEvent] = queue.Queue()
        while True:
            expect(self._client.exists(path, watch=events.put).version, self._writes)
            self._client.set(path, b"", version=self._writes)
            expect(events.get(timeout=PATIENCE).type, EventType.CHANGED)
            self._writes += 1
            time.sleep(0.002)

    def check(self) -> None:
        goal = self._writes + 2
        eventually(lambda: self._writes >= goal or self._writer.done(), True)
        expect(self._changes, [])
        if self._writer.done():
            self._writer.result()
        expect(self._lock.contenders(), ["holder", "rival"])
        expect(self._rival.done(), False)

    def pass_on(self) -> None:
        """The rival's watch was set before the first loss, and must still work."""
        self._lock.release()
        expect(self._rival.result(PATIENCE), True)


def main(members: list[str]) -> None:
    logging.basicConfig(level=logging.WARNING)
    holders = [Holder(f"/kazoo-{i}", member, members[i - 1]) for i, member in enumerate(members)]
    for _ in sys.stdin:
        for holder in holders:
            holder.check()
        print("OK", flush=True)
    for holder in holders:
        holder.pass_on()


if __name__ == "__main__":
    main(sys.argv[1:])
