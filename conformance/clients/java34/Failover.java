import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.zookeeper.ZooDefs.Ids.CREATOR_ALL_ACL;
import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.ZooKeeper;

/** Takes the 3.4 client through one crash of the servers. runScenarios in scenarios_test.go reads the output. */
public final class Failover {
    private interface Step {
        void run() throws Exception;
    }

    /** A session, and all that it has been told. */
    private static final class Client {
        final BlockingQueue<String> events = new LinkedBlockingQueue<>();
        final ZooKeeper zk;

        Client(String hosts) throws Exception {
            zk = new ZooKeeper(hosts, 40_000, this::onEvent);
            expectEvents("SyncConnected");
        }

        private void onEvent(WatchedEvent e) {
            events.add(e.getPath() == null ? e.getState().toString() : e.getType() + " " + e.getPath());
        }

        void expectEvents(String... wanted) throws InterruptedException {
            for (String want : wanted) {
                expect(events.poll(1, TimeUnit.MINUTES), want);
            }
        }

        String create(String path, CreateMode mode) throws Exception {
            return zk.create(path, null, OPEN_ACL_UNSAFE, mode);
        }

        String text(String path) throws Exception {
            return new String(zk.getData(path, false, null), UTF_8);
        }
    }

    private static String hosts;
    private static Client own;
    private static Client other;
    private static long session;

    private Failover() {}

    public static void main(String[] args) throws Exception {
        hosts = args[0];
        System.out.println("PLAN calls multi same_session digest watches ephemeral");
        step("calls", Failover::calls);
        step("multi", Failover::multi);
        step("same_session", Failover::sameSession);
        step("digest", Failover::digest);
        step("watches", Failover::watches);
        step("ephemeral", Failover::ephemeral);
    }

    private static void calls() throws Exception {
        own = new Client(hosts);
        own.create("/app", CreateMode.PERSISTENT);
        refused(() -> own.create("/app", CreateMode.PERSISTENT), Code.NODEEXISTS);
        expect(own.create("/app/job-", CreateMode.PERSISTENT_SEQUENTIAL), "/app/job-0000000000");
        expect(own.zk.setData("/app", "one".getBytes(UTF_8), 0).getNumChildren(), 1);
        refused(() -> own.zk.setData("/app", null, 0), Code.BADVERSION);
        refused(() -> own.zk.delete("/app", -1), Code.NOTEMPTY);
        expect(own.zk.getChildren("/app", false), List.of("job-0000000000"));
        expect(own.text("/app"), "one");
    }

    private static void multi() throws Exception {
        List<Op> ops = List.of(
                Op.setData("/app", "two".getBytes(UTF_8), -1), Op.check("/app", 2), Op.delete("/app/job-0000000000", 0));
        expect(((OpResult.SetDataResult) own.zk.multi(ops).get(0)).getStat().getVersion(), 2);
        refused(() -> own.zk.multi(ops), Code.BADVERSION);
    }

    private static void sameSession() throws Exception {
        session = own.zk.getSessionId();
        own.create("/alive", CreateMode.EPHEMERAL);
        own.zk.addAuthInfo("digest", "alice:secret".getBytes(UTF_8));
        own.zk.create("/private", "hers".getBytes(UTF_8), CREATOR_ALL_ACL, CreateMode.PERSISTENT);
        own.zk.getData("/app", true, null);
        own.zk.getChildren("/app", true);
        expect(own.zk.exists("/app/late", true), null);

        System.out.println("CRASH");
        expect(System.in.read(), (int) '\n');
        own.expectEvents("Disconnected", "SyncConnected");
        expect(own.zk.getSessionId(), session);
        expect(own.text("/app"), "two");
        expect(own.zk.exists("/app", false).getVersion(), 2);
    }

    private static void digest() throws Exception {
        other = new Client(hosts);
        expect(own.text("/private"), "hers");
        refused(() -> other.text("/private"), Code.NOAUTH);
    }

    private static void watches() throws Exception {
        expect(own.events.stream().filter(event -> event.startsWith("Node")).toList(), List.of());
        own.events.clear();
        other.zk.setData("/app", null, 2);
        other.create("/app/late", CreateMode.PERSISTENT);
        own.expectEvents("NodeDataChanged /app", "NodeCreated /app/late", "NodeChildrenChanged /app");
    }

    private static void ephemeral() throws Exception {
        expect(other.zk.exists("/alive", true).getEphemeralOwner(), session);
        own.zk.close();
        other.expectEvents("NodeDeleted /alive");
        other.zk.close();
    }

    private static void step(String name, Step step) throws Exception {
        step.run();
        System.out.println("PASS " + name);
    }

    private static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    private static void refused(Step call, Code want) throws Exception {
        Code got = Code.OK;
        try {
            call.run();
        } catch (KeeperException e) {
            got = e.code();
        }
        expect(got, want);
    }
}
