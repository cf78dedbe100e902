package curator;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Runs every scenario at once, around one crash of the server. runScenarios in scenarios_test.go reads the output. */
public final class Main {
    private interface Body {
        void run(Scenario s) throws Exception;
    }

    private Main() {}

    public static void main(String[] args) throws Exception {
        Map<String, Body> bodies = new TreeMap<>();
        bodies.put("Mutex", Locks::mutex);
        bodies.put("ContendedMutex", Locks::contendedMutex);
        bodies.put("ReadWriteLock", Locks::readWriteLock);
        bodies.put("Semaphore", Locks::semaphore);
        bodies.put("LeaderLatch", Locks::leaderLatch);
        bodies.put("LeaderSelector", Locks::leaderSelector);
        bodies.put("Barrier", Locks::barrier);
        bodies.put("DoubleBarrier", Locks::doubleBarrier);
        bodies.put("CuratorCache", Nodes::cache);
        bodies.put("PersistentNode", Nodes::persistentNode);
        bodies.put("Transactions", Nodes::transactions);
        bodies.put("Discovery", Nodes::discovery);
        bodies.put("Queue", Shared::queue);
        bodies.put("PriorityQueue", Shared::priorityQueue);
        bodies.put("AtomicLong", Shared::atomicLong);
        bodies.put("SharedCount", Shared::sharedCount);
        System.out.println("PLAN " + String.join(" ", bodies.keySet()));

        CountDownLatch ready = new CountDownLatch(bodies.size());
        CountDownLatch restarted = new CountDownLatch(1);
        CountDownLatch done = new CountDownLatch(bodies.size());
        bodies.forEach((name, body) -> new Thread(() -> {
            try (Scenario s = new Scenario(args[0], name, ready, restarted)) {
                body.run(s);
                s.checkSessions();
                System.out.println("PASS " + name);
            } catch (Throwable e) {
                synchronized (System.err) {
                    System.err.print(name + " failed: ");
                    e.printStackTrace();
                }
            }
            done.countDown();
        }).start());

        ready.await(2 * Scenario.PATIENCE, TimeUnit.SECONDS);
        System.out.println("CRASH");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        restarted.countDown();
        System.exit(done.await(2 * Scenario.PATIENCE, TimeUnit.SECONDS) ? 0 : 1);
    }
}
