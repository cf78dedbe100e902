"""Takes kazoo's recipes one contender after another, prints the sessions, and stays until it is killed."""

import sys
import threading
import time
from collections.abc import Callable

from kazoo.client import KazooClient

clients = [KazooClient(sys.argv[1], timeout=30) for _ in range(4)]
for client in clients:
    client.start()


def contend(acquire: Callable[[], object], parent: str, children: int) -> None:
    threading.Thread(target=acquire, daemon=True).start()
    while (stat := clients[0].exists(parent)) is None or stat.numChildren < children:
        time.sleep(0.005)


for i, client in enumerate(clients):
    contend(client.Lock("/kazoo/lock", f"worker {i}").acquire, "/kazoo/lock", i + 1)
    contend((client.WriteLock if i == 2 else client.ReadLock)("/kazoo/rw").acquire, "/kazoo/rw", i + 1)
    semaphore = client.Semaphore("/kazoo/semaphore", max_leases=2)
    if i < 2:
        semaphore.acquire()
    else:
        contend(semaphore.acquire, "/kazoo/semaphore-__lock__", i - 1)

print("sessions", *(hex(client.client_id[0]) for client in clients), "ready", flush=True)
threading.Event().wait()
