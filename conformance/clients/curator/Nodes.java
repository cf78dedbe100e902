package curator;

import static curator.Scenario.PATIENCE;
import static curator.Scenario.eventually;
import static curator.Scenario.expect;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.api.transaction.CuratorTransactionResult;
import org.apache.curator.framework.api.transaction.TransactionOp;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.x.discovery.ServiceCache;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.data.Stat;

/** The recipes that keep or mirror nodes. */
final class Nodes {
    private Nodes() {}

    private static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    static void cache(Scenario s) throws Exception {
        CuratorFramework writer = s.client();
        writer.create().forPath("/tree", bytes("root"));
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        try (CuratorCache cache = CuratorCache.build(s.client(), "/tree")) {
            cache.listenable().addListener((type, old, now) -> {
                ChildData node = now == null ? old : now;
                events.add(type + " " + node.getPath() + " " + new String(node.getData(), UTF_8));
            });
            cache.start();
            expect("event", "NODE_CREATED /tree root", events.poll(PATIENCE, SECONDS));
            writer.create().forPath("/tree/a", bytes("1"));
            expect("event", "NODE_CREATED /tree/a 1", events.poll(PATIENCE, SECONDS));
            s.crash();
            writer.create().forPath("/tree/a/b", bytes("2"));
            expect("event", "NODE_CREATED /tree/a/b 2", events.poll(PATIENCE, SECONDS));
            Stat stat = writer.setData().forPath("/tree/a/b", bytes("3"));
            expect("event", "NODE_CHANGED /tree/a/b 3", events.poll(PATIENCE, SECONDS));
            expect("cached Stat", stat, cache.get("/tree/a/b").orElseThrow().getStat());
            writer.delete().forPath("/tree/a/b");
            expect("event", "NODE_DELETED /tree/a/b 3", events.poll(PATIENCE, SECONDS));
        }
    }

    static void persistentNode(Scenario s) throws Exception {
        CuratorFramework owner = s.client();
        CuratorFramework other = s.client();
        try (PersistentNode node = new PersistentNode(owner, CreateMode.EPHEMERAL, false, "/alive", bytes("here"))) {
            node.start();
            expect("created", true, node.waitForInitialCreate(PATIENCE, SECONDS));
            other.sync().forPath("/alive");
            long czxid = other.checkExists().forPath("/alive").getCzxid();
            s.crash();
            expect("czxid", czxid, other.checkExists().forPath("/alive").getCzxid());
            other.delete().forPath("/alive");
            eventually("made again", true, () -> other.checkExists().forPath("/alive") != null);
            expect("owner", Scenario.session(owner), other.checkExists().forPath("/alive").getEphemeralOwner());
            expect("data", "here", new String(other.getData().forPath("/alive"), UTF_8));
        }
        eventually("node after close", null, () -> other.checkExists().forPath("/alive"));
    }

    static void transactions(Scenario s) throws Exception {
        CuratorFramework client = s.client();
        TransactionOp op = client.transactionOp();
        List<CuratorTransactionResult> results = client.transaction().forOperations(
            op.create().forPath("/account", bytes("10")),
            op.create().withMode(CreateMode.PERSISTENT_SEQUENTIAL).forPath("/account/entry-"),
            op.setData().withVersion(0).forPath("/account", bytes("20")));
        expect("sequential name", "/account/entry-0000000000", results.get(1).getResultPath());
        try {
            client.transaction().forOperations(
                op.delete().forPath("/account/entry-0000000000"),
                op.check().withVersion(0).forPath("/account"),
                op.setData().forPath("/account", bytes("30")));
            throw new AssertionError("a stale check passed");
        } catch (KeeperException.BadVersionException e) {
            expect("codes", List.of(0, -103, -2), e.getResults().stream().map(r -> ((OpResult.ErrorResult) r).getErr()).toList());
        }
        s.crash();
        expect("Stat", results.get(2).getResultStat(), client.checkExists().forPath("/account"));
        client.transaction().forOperations(
            op.check().withVersion(1).forPath("/account"),
            op.delete().forPath("/account/entry-0000000000"),
            op.delete().forPath("/account"));
        expect("account", null, client.checkExists().forPath("/account"));
    }

    private static ServiceDiscovery<Void> discoveryOn(CuratorFramework client) throws Exception {
        ServiceDiscovery<Void> discovery = ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath("/services").build();
        discovery.start();
        return discovery;
    }

    private static ServiceInstance<Void> instance(String id) throws Exception {
        return ServiceInstance.<Void>builder().name("web").id(id).address("127.0.0.1").build();
    }

    private static List<String> ids(ServiceCache<Void> cache) {
        return cache.getInstances().stream().map(ServiceInstance::getId).sorted().toList();
    }

    static void discovery(Scenario s) throws Exception {
        CuratorFramework doomed = s.client();
        discoveryOn(doomed).registerService(instance("a"));
        try (ServiceDiscovery<Void> provider = discoveryOn(s.client());
             ServiceDiscovery<Void> consumer = discoveryOn(s.client());
             ServiceCache<Void> cache = consumer.serviceCacheBuilder().name("web").build()) {
            cache.start();
            provider.registerService(instance("b"));
            eventually("instances", List.of("a", "b"), () -> ids(cache));
            s.crash();
            // On reconnecting, Curator deletes each instance and creates it again.
            eventually("instances on the server", 2, () -> consumer.queryForInstances("web").size());
            provider.registerService(instance("c"));
            s.drop(doomed);
            eventually("instances", List.of("b", "c"), () -> ids(cache));
        }
    }
}
