import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashSet;
import java.util.List;
import java.util.ArrayList;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;

/**
 * Writes with Apache's client until it is killed, and exits on any error but a lost connection. It answers each line of
 * its input with "ok": "open" opens one more session, and "check" checks every session and acknowledged write.
 */
public class Writer {
    // With SASL only the user may read or write, so a server that forgot the user would refuse the next write.
    static final List<ACL> RIGHTS = System.getProperty("java.security.auth.login.config") == null ? Ids.OPEN_ACL_UNSAFE : Ids.CREATOR_ALL_ACL;

    final ZooKeeper zk;
    final String path;
    final Set<String> acknowledged = ConcurrentHashMap.newKeySet();

    Writer(String servers, String path) throws Exception {
        this.zk = new ZooKeeper(servers, 120_000, event -> {});
        this.path = path;
        create(path, CreateMode.PERSISTENT);
        create(path + "/alive", CreateMode.EPHEMERAL);
        new Thread(() -> {
            try {
                while (true) {
                    acknowledged.add(retry(() -> zk.create(path + "/", new byte[100], RIGHTS, CreateMode.PERSISTENT_SEQUENTIAL)));
                    Thread.sleep(100);
                }
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }).start();
    }

    void create(String name, CreateMode mode) throws Exception {
        retry(() -> zk.exists(name, false) != null ? name : zk.create(name, null, RIGHTS, mode));
    }

    void check() throws Exception {
        for (int enough = acknowledged.size() + 10; acknowledged.size() < enough; ) {
            Thread.sleep(20);
        }
        Set<String> missing = new HashSet<>(acknowledged);
        retry(() -> zk.getChildren(path, false)).forEach(child -> missing.remove(path + "/" + child));
        if (!missing.isEmpty()) {
            throw new IllegalStateException("acknowledged writes are lost: " + missing);
        }
        if (retry(() -> zk.exists(path + "/alive", false)).getEphemeralOwner() != zk.getSessionId()) {
            throw new IllegalStateException("the ephemeral has another owner");
        }
    }

    static <T> T retry(Callable<T> request) throws Exception {
        while (true) {
            try {
                return request.call();
            } catch (KeeperException.ConnectionLossException e) {
                Thread.sleep(100);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        List<Writer> writers = new ArrayList<>();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; System.out.println("ok")) {
            if (line.equals("open")) {
                writers.add(new Writer(args[0], "/writer-" + writers.size()));
            }
            for (Writer writer : writers) {
                writer.check();
            }
        }
        System.exit(0);
    }
}
