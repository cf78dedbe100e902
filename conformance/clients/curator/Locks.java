package curator;

import static curator.Scenario.PATIENCE;
import static curator.Scenario.background;
import static curator.Scenario.eventually;
import static curator.Scenario.expect;
import static curator.Scenario.result;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;

/** The recipes in which one client waits for another: locks, elections and barriers. */
final class Locks {
    private Locks() {}

    private static Future<Boolean> takeAndRelease(InterProcessLock lock) {
        return background(() -> {
            lock.acquire();
            lock.release();
            return true;
        });
    }

    static void mutex(Scenario s) throws Exception {
        CuratorFramework first = s.client();
        InterProcessMutex held = new InterProcessMutex(first, "/lock");
        held.acquire();
        Future<Boolean> waiter = takeAndRelease(new InterProcessMutex(s.client(), "/lock"));
        eventually("contenders", 2, () -> held.getParticipantNodes().size());
        s.crash();
        expect("contenders", 2, held.getParticipantNodes().size());
        expect("waiter got in", false, waiter.isDone());
        held.release();
        result(waiter);
        eventually("the lock's container", null, () -> first.checkExists().forPath("/lock"));
    }

    /** The lock changes hands all the time, so that the crash finds requests in flight. */
    static void contendedMutex(Scenario s) throws Exception {
        AtomicInteger inside = new AtomicInteger();
        AtomicInteger turns = new AtomicInteger();
        AtomicBoolean stop = new AtomicBoolean();
        List<Future<Boolean>> workers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            CuratorFramework client = s.client();
            InterProcessMutex lock = new InterProcessMutex(client, "/lock");
            workers.add(background(() -> {
                while (!stop.get()) {
                    lock.acquire();
                    expect("holders", 1, inside.incrementAndGet());
                    client.setData().forPath("/lock");
                    inside.decrementAndGet();
                    turns.incrementAndGet();
                    lock.release();
                }
                return true;
            }));
        }
        eventually("turns before the crash", true, () -> turns.get() > 10);
        s.crash();
        int before = turns.get();
        eventually("turns after the crash", true, () -> turns.get() > before + 10);
        stop.set(true);
        for (Future<Boolean> worker : workers) {
            result(worker);
        }
    }

    static void readWriteLock(Scenario s) throws Exception {
        CuratorFramework first = s.client();
        InterProcessMutex reader1 = new InterProcessReadWriteLock(first, "/lock").readLock();
        InterProcessMutex reader2 = new InterProcessReadWriteLock(s.client(), "/lock").readLock();
        expect("readers share", true, reader1.acquire(PATIENCE, SECONDS) && reader2.acquire(PATIENCE, SECONDS));
        Future<Boolean> writer = takeAndRelease(new InterProcessReadWriteLock(s.client(), "/lock").writeLock());
        eventually("contenders", 3, () -> first.getChildren().forPath("/lock").size());
        s.crash();
        reader1.release();
        expect("contenders", 2, first.getChildren().forPath("/lock").size());
        expect("writer got in", false, writer.isDone());
        reader2.release();
        result(writer);
    }

    static void semaphore(Scenario s) throws Exception {
        CuratorFramework owner = s.client();
        expect("leases", 2, new InterProcessSemaphoreV2(owner, "/leases", 2).acquire(2).size());
        InterProcessSemaphoreV2 other = new InterProcessSemaphoreV2(s.client(), "/leases", 2);
        Future<Lease> waiter = background(other::acquire);
        eventually("leases asked for", 3, () -> other.getParticipantNodes().size());
        s.crash();
        expect("waiter got in", false, waiter.isDone());
        s.drop(owner);
        result(waiter);
        expect("leases", 1, other.getParticipantNodes().size());
    }

    static void leaderLatch(Scenario s) throws Exception {
        CuratorFramework firstClient = s.client();
        LeaderLatch first = new LeaderLatch(firstClient, "/latch", "first");
        first.start();
        expect("first leads", true, first.await(PATIENCE, SECONDS));
        try (LeaderLatch second = new LeaderLatch(s.client(), "/latch", "second")) {
            second.start();
            eventually("participants", 2, () -> second.getParticipants().size());
            s.crash();
            expect("first still leads", true, first.await(PATIENCE, SECONDS));
            expect("leader", "first", second.getLeader().getId());
            expect("second leads", false, second.hasLeadership());
            s.drop(firstClient);
            expect("second takes over", true, second.await(PATIENCE, SECONDS));
        }
    }

    static void leaderSelector(Scenario s) throws Exception {
        List<String> terms = new CopyOnWriteArrayList<>();
        Semaphore stepDown = new Semaphore(0);
        List<LeaderSelector> selectors = new ArrayList<>();
        for (String id : List.of("a", "b", "c")) {
            LeaderSelector selector = new LeaderSelector(s.client(), "/selector", new LeaderSelectorListenerAdapter() {
                @Override
                public void takeLeadership(CuratorFramework client) throws InterruptedException {
                    terms.add(id + " leads");
                    stepDown.acquire();
                    terms.add(id + " leaves");
                }
            });
            selector.start();
            selectors.add(selector);
            eventually("participants", selectors.size(), () -> selector.getParticipants().size());
        }
        s.crash();
        expect("terms", List.of("a leads"), terms);
        stepDown.release(3);
        eventually("terms", List.of("a leads", "a leaves", "b leads", "b leaves", "c leads", "c leaves"), () -> terms);
        eventually("participants", 0, () -> selectors.get(0).getParticipants().size());
        selectors.forEach(LeaderSelector::close);
    }

    static void barrier(Scenario s) throws Exception {
        DistributedBarrier gate = new DistributedBarrier(s.client(), "/gate");
        gate.setBarrier();
        DistributedBarrier seen = new DistributedBarrier(s.client(), "/gate");
        Future<Boolean> waiter = background(() -> seen.waitOnBarrier(2 * PATIENCE, SECONDS));
        s.crash();
        expect("waiter got through", false, waiter.isDone());
        gate.removeBarrier();
        expect("waiter got through", true, result(waiter));
    }

    static void doubleBarrier(Scenario s) throws Exception {
        CuratorFramework observer = s.client();
        DistributedDoubleBarrier early = new DistributedDoubleBarrier(s.client(), "/round", 2);
        DistributedDoubleBarrier late = new DistributedDoubleBarrier(s.client(), "/round", 2);
        Future<Boolean> entered = background(() -> early.enter(PATIENCE, SECONDS));
        expect("both entered", true, late.enter(PATIENCE, SECONDS) && result(entered));
        s.crash();
        expect("two members and the ready node", 3, observer.getChildren().forPath("/round").size());
        Future<Boolean> left = background(() -> early.leave(PATIENCE, SECONDS));
        expect("both left", true, late.leave(PATIENCE, SECONDS) && result(left));
    }
}
