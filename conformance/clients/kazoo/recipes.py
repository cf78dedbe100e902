"""kazoo's recipes."""

import threading
from datetime import timedelta

from kazoo.recipe.cache import TreeCache
from scenario import PATIENCE, Scenario, background, eventually, expect


def check_lock(s: Scenario) -> None:
    held, wanted = s.client().Lock("/lock", "first"), s.client().Lock("/lock", "second")
    held.acquire()
    waiter = background(wanted.acquire)
    eventually(held.contenders, ["first", "second"])
    s.crash()
    expect((held.contenders(), waiter.done()), (["first", "second"], False))
    held.release()
    expect(waiter.result(PATIENCE), True)


def check_read_write_lock(s: Scenario) -> None:
    readers = [s.client().ReadLock("/lock", name) for name in ("a", "b")]
    expect([reader.acquire(blocking=False) for reader in readers], [True, True])
    writer = s.client().WriteLock("/lock", "writer")
    s.crash()
    for reader in readers:
        expect(writer.acquire(blocking=False), False)
        reader.release()
    expect(writer.acquire(timeout=PATIENCE), True)


def check_semaphore(s: Scenario) -> None:
    doomed = s.client()
    first = doomed.Semaphore("/leases", "a", max_leases=2)
    second, third = (s.client().Semaphore("/leases", name, max_leases=2) for name in ("b", "c"))
    expect([semaphore.acquire(blocking=False) for semaphore in (first, second)], [True, True])
    s.crash()
    expect(third.acquire(blocking=False), False)
    waiter = background(third.acquire)
    s.drop(doomed)
    expect(waiter.result(PATIENCE), True)
    expect(sorted(third.lease_holders()), ["b", "c"])


def check_election(s: Scenario) -> None:
    terms: list[str] = []
    step_down = threading.Event()

    def lead(name: str) -> None:
        terms.append(name)
        step_down.wait()

    first, second = s.client().Election("/election", "a"), s.client().Election("/election", "b")
    runs = [background(first.run, lead, "a")]
    eventually(terms.copy, ["a"])
    runs.append(background(second.run, lead, "b"))
    eventually(first.contenders, ["a", "b"])
    s.crash()
    expect((terms, first.contenders()), (["a"], ["a", "b"]))
    step_down.set()
    for run in runs:
        run.result(PATIENCE)
    expect(terms, ["a", "b"])


def check_barrier(s: Scenario) -> None:
    gate, seen = s.client().Barrier("/gate"), s.client().Barrier("/gate")
    gate.create()
    s.crash()
    expect(seen.wait(0), False)
    waiter = background(seen.wait, PATIENCE)
    expect(gate.remove(), True)
    expect(waiter.result(PATIENCE), True)


def check_double_barrier(s: Scenario) -> None:
    observer = s.client()
    members = [s.client().DoubleBarrier("/round", 3) for _ in range(3)]
    for entered in [background(member.enter) for member in members]:
        entered.result(PATIENCE)
    s.crash()
    expect(len(observer.get_children("/round")), 4)  # the members and the ready node
    for left in [background(member.leave) for member in members]:
        left.result(PATIENCE)
    eventually(lambda: observer.get_children("/round"), [])


def check_counter(s: Scenario) -> None:
    clients = [s.client() for _ in range(3)]

    def add_ten(index: int) -> None:
        counter = clients[index].Counter("/counter")
        for _ in range(10):
            counter += 1

    def race() -> None:
        for worker in [background(add_ten, index) for index in range(3)]:
            worker.result(PATIENCE)

    race()
    s.crash()
    race()
    eventually(lambda: clients[0].Counter("/counter").value, 60)


def check_queue(s: Scenario) -> None:
    queue = s.client().Queue("/queue")
    queue.put(b"second")
    queue.put(b"first", priority=1)
    s.crash()
    queue.put(b"third")
    expect([queue.get() for _ in range(4)], [b"first", b"second", b"third", None])


def check_locking_queue(s: Scenario) -> None:
    doomed = s.client()
    first, second = doomed.LockingQueue("/queue"), s.client().LockingQueue("/queue")
    first.put_all([b"a", b"b"])
    expect(first.get(PATIENCE), b"a")
    s.crash()
    expect(first.holds_lock(), True)
    expect((second.get(PATIENCE), second.consume()), (b"b", True))
    s.drop(doomed)
    expect((second.get(PATIENCE), second.consume(), len(second)), (b"a", True, 0))


def check_party(s: Scenario) -> None:
    doomed, stays = s.client(), s.client()
    for name, client in (("a", doomed), ("b", stays)):
        client.Party("/party", name).join()
        client.ShallowParty("/shallow", name).join()
    s.crash()
    parties = [stays.Party("/party"), stays.ShallowParty("/shallow")]
    expect([sorted(party) for party in parties], [["a", "b"], ["a", "b"]])
    s.drop(doomed)
    eventually(lambda: [list(party) for party in parties], [["b"], ["b"]])


def check_lease(s: Scenario) -> None:
    first, second = s.client(), s.client()
    hour = timedelta(hours=1)
    expect(bool(first.NonBlockingLease("/lease", hour, "a")), True)
    s.crash()
    expect(bool(second.NonBlockingLease("/lease", hour, "b")), False)
    expect(bool(first.NonBlockingLease("/lease", hour, "a")), True)


def check_partitioner(s: Scenario) -> None:
    clients = [s.client(), s.client()]
    s.crash()  # A partitioner gives up for good on a lost connection.
    members = [
        zk.SetPartitioner("/work", range(4), identifier=str(i), time_boundary=0.2) for i, zk in enumerate(clients)
    ]

    def shares() -> list[list[int]]:
        for member in members:
            if member.release:
                member.release_set()
        return [list(member) for member in members if member.acquired]

    eventually(shares, [[0, 2], [1, 3]])
    members.pop().finish()
    eventually(shares, [[0, 1, 2, 3]])
    members.pop().finish()


def check_watchers(s: Scenario) -> None:
    zk, writer = s.client(), s.client()
    zk.create("/config", b"old")
    seen: dict[str, object] = {}
    zk.DataWatch("/config", lambda data, _stat: seen.update(data=data))
    zk.ChildrenWatch("/config", lambda children: seen.update(children=children))
    expect(seen, {"data": b"old", "children": []})
    s.crash()
    writer.set("/config", b"new")
    writer.create("/config/child")
    eventually(seen.copy, {"data": b"new", "children": ["child"]})


def check_tree_cache(s: Scenario) -> None:
    writer = s.client()
    writer.create("/tree/a/b", b"1", makepath=True)
    cache = TreeCache(s.client(), "/tree")
    cache.start()
    eventually(lambda: cache.get_children("/tree/a"), frozenset({"b"}))
    s.crash()
    writer.delete("/tree/a/b")
    _, stat = writer.create("/tree/a/c", b"2", include_data=True)
    eventually(lambda: cache.get_children("/tree/a"), frozenset({"c"}))
    eventually(lambda: cache.get_data("/tree/a/c"), ("/tree/a/c", b"2", stat))
    cache.close()
