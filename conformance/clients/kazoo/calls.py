"""The calls of KazooClient."""

from queue import Queue

from kazoo import exceptions
from kazoo.protocol.states import EventType, WatchedEvent
from kazoo.security import CREATOR_ALL_ACL, OPEN_ACL_UNSAFE, READ_ACL_UNSAFE, make_acl, make_digest_acl
from scenario import PATIENCE, Scenario, eventually, expect, raises


def check_nodes(s: Scenario) -> None:
    zk = s.client()
    path, created = zk.create("/a/größe", b"one", makepath=True, include_data=True)
    expect((path, created.version, created.dataLength), ("/a/größe", 0, 3))
    expect(zk.create("/a/n-", sequence=True), "/a/n-0000000001")
    zk.create("/null", None)
    zk.create("/big", bytes(1_000_000))
    changed = zk.set(path, b"two", version=0)
    expect((changed.version, changed.czxid), (1, created.czxid))
    with raises(exceptions.NodeExistsError):
        zk.create(path)
    with raises(exceptions.NoNodeError):
        zk.get("/missing")
    with raises(exceptions.BadVersionError):
        zk.set(path, b"stale", version=0)
    with raises(exceptions.NotEmptyError):
        zk.delete("/a")
    s.crash()
    expect(zk.sync("/a"), "/a")
    expect(zk.get(path), (b"two", changed))
    expect([zk.get(p)[0] for p in ("/null", "/a", "/big")], [None, b"", bytes(1_000_000)])
    children, parent = zk.get_children("/a", include_data=True)
    expect((sorted(children), parent.numChildren), (["größe", "n-0000000001"], 2))
    expect(zk.create("/a/n-", sequence=True), "/a/n-0000000002")
    zk.delete(path, version=1)
    zk.delete("/a", recursive=True)
    expect(zk.exists("/a"), None)


def check_ephemerals(s: Scenario) -> None:
    owner, other = s.client(), s.client()
    owner.create("/mine", ephemeral=True)
    with raises(exceptions.NoChildrenForEphemeralsError):
        owner.create("/mine/child")
    s.crash()
    expect(other.exists("/mine").ephemeralOwner, owner.client_id[0])
    s.drop(owner)
    eventually(lambda: other.exists("/mine"), None)


def check_pipelining(s: Scenario) -> None:
    zk = s.client()
    zk.create("/n")
    pairs = [(zk.set_async("/n", b"%d" % i), zk.get_async("/n")) for i in range(200)]
    for i, (write, read) in enumerate(pairs):
        expect(read.get(timeout=PATIENCE), (b"%d" % i, write.get(timeout=PATIENCE)))
    s.crash()
    expect(zk.exists("/n").version, 200)


def check_watches(s: Scenario) -> None:
    zk, other = s.client(), s.client()
    s.crash()  # kazoo forgets its plain watches when it loses a connection.
    events: Queue[WatchedEvent] = Queue()
    expect(zk.exists("/w", watch=events.put), None)
    other.create("/w")
    expect(events.get(timeout=PATIENCE).type, EventType.CREATED)
    zk.get("/w", watch=events.put)
    other.set("/w", b"x")
    expect(events.get(timeout=PATIENCE).type, EventType.CHANGED)
    zk.get_children("/w", watch=events.put)
    other.create("/w/child")
    expect(events.get(timeout=PATIENCE).type, EventType.CHILD)
    zk.get("/w/child", watch=events.put)
    other.delete("/w/child")
    expect(events.get(timeout=PATIENCE), WatchedEvent(EventType.DELETED, "CONNECTED", "/w/child"))


def check_acls(s: Scenario) -> None:
    alice, stranger = s.client(), s.client()
    alice.add_auth("digest", "alice:secret")
    alice.create("/hers", b"private", acl=CREATOR_ALL_ACL)
    alice.create("/local", b"near", acl=[make_acl("ip", "127.0.0.1", read=True)])
    with raises(exceptions.InvalidACLError):
        stranger.create("/nobodys", acl=CREATOR_ALL_ACL)
    s.crash()
    expect(alice.get_acls("/hers")[0], [make_digest_acl("alice", "secret", all=True)])
    expect(stranger.get("/local")[0], b"near")
    with raises(exceptions.NoAuthError):
        stranger.get("/hers")
    with raises(exceptions.BadVersionError):
        alice.set_acls("/hers", OPEN_ACL_UNSAFE, version=1)
    expect(alice.set_acls("/hers", READ_ACL_UNSAFE, version=0).aversion, 1)
    stranger.sync("/")
    expect(stranger.get("/hers")[0], b"private")
    with raises(exceptions.AuthFailedError):
        stranger.add_auth("nonsense", "who")


def check_transactions(s: Scenario) -> None:
    zk = s.client()
    good = zk.transaction()
    good.create("/t", b"1")
    good.create("/t/e", ephemeral=True)
    good.check("/t", 0)
    good.set_data("/t", b"2")
    *results, stat = good.commit()
    expect(results, ["/t", "/t/e", True])
    bad = zk.transaction()
    bad.delete("/t/e")
    bad.check("/t", 0)
    bad.set_data("/t", b"3")
    errors = [exceptions.RolledBackError, exceptions.BadVersionError, exceptions.RuntimeInconsistency]
    expect([type(result) for result in bad.commit()], errors)
    s.crash()
    expect(zk.get("/t"), (b"2", stat))


def check_server(s: Scenario) -> None:
    zk = s.client()
    expect(zk.command(b"ruok"), "imok")
    expect(zk.server_version(), (3, 9, 5))
    s.crash()
    expect(zk.command(b"isro"), "rw")
