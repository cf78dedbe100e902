import java.util.concurrent.Callable;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.data.Stat;

/** Takes Curator's recipes one contender after another, prints the sessions, and stays until it is killed. */
public class Recipes {
    public static void main(String[] args) throws Exception {
        String sessions = "sessions";
        for (int i = 0; i < 4; i++) {
            CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(1));
            client.start();
            contend(client, acquiring(new InterProcessMutex(client, "/curator/lock")), "/curator/lock", i + 1);
            InterProcessReadWriteLock rw = new InterProcessReadWriteLock(client, "/curator/rw");
            contend(client, acquiring(i == 2 ? rw.writeLock() : rw.readLock()), "/curator/rw", i + 1);
            LeaderLatch latch = new LeaderLatch(client, "/curator/latch");
            contend(client, () -> { latch.start(); return null; }, "/curator/latch", i + 1);
            InterProcessSemaphoreV2 semaphore = new InterProcessSemaphoreV2(client, "/curator/semaphore", 2);
            if (i < 2) {
                semaphore.acquire();
            } else if (i == 2) {
                contend(client, semaphore::acquire, "/curator/semaphore/leases", 3);
            } else {
                contend(client, semaphore::acquire, "/curator/semaphore/locks", 2);
            }
            sessions += " 0x" + Long.toHexString(client.getZookeeperClient().getZooKeeper().getSessionId());
        }
        System.out.println(sessions + " ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    private static Callable<?> acquiring(InterProcessLock lock) {
        return () -> { lock.acquire(); return null; };
    }

    private static void contend(CuratorFramework client, Callable<?> acquire, String parent, int children) throws Exception {
        new Thread(new java.util.concurrent.FutureTask<>(acquire)).start();
        for (Stat stat = null; stat == null || stat.getNumChildren() < children; Thread.sleep(5)) {
            stat = client.checkExists().forPath(parent);
        }
    }
}
