package curator;

import static curator.Scenario.PATIENCE;
import static curator.Scenario.background;
import static curator.Scenario.eventually;
import static curator.Scenario.expect;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderLatchListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.WatchedEvent;

/**
 * Holds a lock and a leadership on one member while a rival waits for both on another, and writes and watches all the
 * time. continuity_test.go says how it is driven.
 */
public final class Holder {
    private final List<String> changes = new CopyOnWriteArrayList<>();
    private final AtomicInteger writes = new AtomicInteger();
    private final CuratorFramework client;
    private final InterProcessMutex lock;
    private final Future<Object> rivalsLock;
    private final LeaderLatch latch;
    private final LeaderLatch rivalsLatch;
    private final Future<Object> writer;

    private Holder(String name, String member, String rivalsMember) throws Exception {
        client = connect(name, member);
        CuratorFramework rival = connect(name, rivalsMember);

        lock = new InterProcessMutex(client, "/lock");
        lock.acquire();
        rivalsLock = background(() -> {
            new InterProcessMutex(rival, "/lock").acquire();
            return true;
        });
        latch = startLatch(client, "holder");
        eventually("changes", List.of("CONNECTED", "CONNECTED", "holder leads"), () -> changes);
        rivalsLatch = startLatch(rival, "rival");
        eventually("contenders", 2, () -> lock.getParticipantNodes().size());
        eventually("participants", 2, () -> latch.getParticipants().size());
        changes.clear();
        writer = background(writer());
    }

    public static void main(String[] args) {
        try {
            List<Holder> holders = new ArrayList<>();
            for (int i = 0; i < args.length; i++) {
                holders.add(new Holder("curator-" + i, args[i], args[(i + 1) % args.length]));
            }
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
            while (input.readLine() != null) {
                for (Holder holder : holders) {
                    holder.check();
                }
                System.out.println("OK");
            }
            for (Holder holder : holders) {
                holder.passOn();
            }
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** The client retries nothing, and has the default policy, under which SUSPENDED costs a leadership. */
    private CuratorFramework connect(String name, String member) throws Exception {
        CuratorFramework curator = CuratorFrameworkFactory.builder()
            .connectString(member)
            .ensembleTracker(false) // It would learn the other members' addresses.
            .namespace(name)
            .sessionTimeoutMs(10_000)
            .connectionTimeoutMs(10_000)
            .retryPolicy(new RetryNTimes(0, 0))
            .build();
        curator.getConnectionStateListenable().addListener((c, state) -> changes.add(state.name()));
        int before = changes.size();
        curator.start();
        eventually("changes", before + 1, changes::size);
        return curator;
    }

    private LeaderLatch startLatch(CuratorFramework curator, String id) throws Exception {
        LeaderLatch started = new LeaderLatch(curator, "/latch", id);
        started.addListener(new LeaderLatchListener() {
            @Override
            public void isLeader() {
                changes.add(id + " leads");
            }

            @Override
            public void notLeader() {
                changes.add(id + " no longer leads");
            }
        });
        started.start();
        return started;
    }

    /** Each write names the version that it expects, and must bring exactly its own event. */
    private Callable<Object> writer() throws Exception {
        BlockingQueue<WatchedEvent> events = new LinkedBlockingQueue<>();
        client.create().forPath("/counter");
        // Under a namespace, Curator's own watchers leave out an event's zxid.
        client.getZookeeperClient().getZooKeeper().addWatch("/" + client.getNamespace() + "/counter", events::add, AddWatchMode.PERSISTENT);
        return () -> {
            while (true) {
                long zxid = client.setData().withVersion(writes.get()).forPath("/counter").getMzxid();
                expect("the zxid of the event", zxid, events.poll(PATIENCE, SECONDS).getZxid());
                writes.incrementAndGet();
                Thread.sleep(2);
            }
        };
    }

    private void check() throws Exception {
        int goal = writes.get() + 2;
        eventually("more writes", true, () -> writes.get() >= goal || writer.isDone());
        expect("changes", List.of(), changes);
        if (writer.isDone()) {
            writer.get();
        }
        expect("leads", true, latch.hasLeadership());
        expect("contenders", 2, lock.getParticipantNodes().size());
        expect("the rival has stopped waiting", false, rivalsLock.isDone());
    }

    /** The rival's watches were set before the first loss, and must still work. */
    private void passOn() throws Exception {
        lock.release();
        Scenario.result(rivalsLock);
        latch.close();
        expect("the rival leads", true, rivalsLatch.await(PATIENCE, SECONDS));
    }
}
