package curator;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.framework.state.SessionConnectionStateErrorPolicy;
import org.apache.curator.retry.RetryUntilElapsed;

/** What one scenario works with: clients in a namespace of its own, the crash, and checks. */
final class Scenario implements AutoCloseable {
    /** Seconds, after which a wait has failed. */
    static final int PATIENCE = 60;

    private record Client(CuratorFramework curator, long session, CountDownLatch reconnected) {}

    private final String connect;
    private final String name;
    private final CountDownLatch ready;
    private final CountDownLatch restarted;
    private final List<Client> clients = new ArrayList<>();
    private boolean crashed;

    Scenario(String connect, String name, CountDownLatch ready, CountDownLatch restarted) {
        this.connect = connect;
        this.name = name;
        this.ready = ready;
        this.restarted = restarted;
    }

    /** Opens a session. Its recipes hold on to what they have for as long as it lives. */
    CuratorFramework client() throws Exception {
        CuratorFramework curator = CuratorFrameworkFactory.builder()
            .connectString(connect)
            .namespace(name)
            .sessionTimeoutMs(PATIENCE * 1000)
            .retryPolicy(new RetryUntilElapsed(PATIENCE * 1000, 50))
            .connectionStateErrorPolicy(new SessionConnectionStateErrorPolicy())
            .build();
        CountDownLatch reconnected = new CountDownLatch(1);
        curator.getConnectionStateListenable().addListener((c, state) -> {
            if (state == ConnectionState.RECONNECTED) {
                reconnected.countDown();
            }
        });
        curator.start();
        expect("connected", true, curator.blockUntilConnected(PATIENCE, TimeUnit.SECONDS));
        clients.add(new Client(curator, session(curator), reconnected));
        return curator;
    }

    /** Returns when the server has been killed and every client has found service again. */
    void crash() throws Exception {
        crashed = true;
        ready.countDown();
        restarted.await();
        for (Client client : clients) {
            expect("reconnected", true, client.reconnected().await(PATIENCE, TimeUnit.SECONDS));
        }
    }

    /** Ends a session without telling its recipes. */
    void drop(CuratorFramework curator) {
        clients.removeIf(client -> client.curator() == curator);
        curator.close();
    }

    /** Curator replaces a lost session quietly, and many recipes would then still pass. */
    void checkSessions() throws Exception {
        expect("crashed", true, crashed);
        for (Client client : clients) {
            expect("session", client.session(), session(client.curator()));
        }
    }

    @Override
    public void close() {
        if (!crashed) {
            ready.countDown();
        }
        clients.forEach(client -> client.curator().close());
    }

    static long session(CuratorFramework curator) throws Exception {
        return curator.getZookeeperClient().getZooKeeper().getSessionId();
    }

    static void expect(String what, Object want, Object got) {
        if (!Objects.equals(want, got)) {
            throw new AssertionError(what + ": got " + got + ", want " + want);
        }
    }

    static void eventually(String what, Object want, Callable<Object> get) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE);
        Object got = get.call();
        while (!Objects.equals(want, got) && System.nanoTime() < deadline) {
            Thread.sleep(20);
            got = get.call();
        }
        expect(what, want, got);
    }

    static <T> Future<T> background(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    static <T> T result(Future<T> future) throws Exception {
        return future.get(PATIENCE, TimeUnit.SECONDS);
    }
}
