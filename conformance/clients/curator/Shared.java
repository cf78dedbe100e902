package curator;

import static curator.Scenario.background;
import static curator.Scenario.eventually;
import static curator.Scenario.expect;
import static curator.Scenario.result;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.queue.DistributedPriorityQueue;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;

/** Queues and counters. */
final class Shared {
    private Shared() {}

    private static final class Inbox implements QueueConsumer<String> {
        final List<String> messages = new CopyOnWriteArrayList<>();

        @Override
        public void consumeMessage(String message) {
            messages.add(message);
        }

        @Override
        public void stateChanged(CuratorFramework client, ConnectionState state) {}
    }

    private static final class Text implements QueueSerializer<String> {
        @Override
        public byte[] serialize(String item) {
            return item.getBytes(UTF_8);
        }

        @Override
        public String deserialize(byte[] bytes) {
            return new String(bytes, UTF_8);
        }
    }

    /** With no inbox, the queue only produces. */
    private static QueueBuilder<String> builder(CuratorFramework client, Inbox inbox) {
        return QueueBuilder.builder(client, inbox, new Text(), "/queue").putInBackground(false);
    }

    /** The consumer's watch, set before the crash, has to bring it what is put afterwards. */
    static void queue(Scenario s) throws Exception {
        Inbox inbox = new Inbox();
        try (DistributedQueue<String> producer = builder(s.client(), null).buildQueue();
             DistributedQueue<String> consumer = builder(s.client(), inbox).buildQueue()) {
            producer.start();
            consumer.start();
            producer.put("a");
            producer.put("b");
            eventually("messages", List.of("a", "b"), () -> inbox.messages);
            s.crash();
            producer.put("c");
            producer.put("d");
            eventually("messages", List.of("a", "b", "c", "d"), () -> inbox.messages);
        }
    }

    /** Items wait on the server through the crash. */
    static void priorityQueue(Scenario s) throws Exception {
        Inbox inbox = new Inbox();
        try (DistributedPriorityQueue<String> producer = builder(s.client(), null).buildPriorityQueue(0);
             DistributedPriorityQueue<String> consumer = builder(s.client(), inbox).buildPriorityQueue(0)) {
            producer.start();
            producer.put("last", 9);
            producer.put("second", 5);
            s.crash();
            producer.put("third", 5);
            producer.put("first", 1);
            consumer.start();
            eventually("messages", List.of("first", "second", "third", "last"), () -> inbox.messages);
        }
    }

    private static void addTwentyEach(List<DistributedAtomicLong> counters) throws Exception {
        List<Future<Boolean>> workers = new ArrayList<>();
        for (DistributedAtomicLong counter : counters) {
            workers.add(background(() -> {
                for (int i = 0; i < 20; i++) {
                    expect("incremented", true, counter.increment().succeeded());
                }
                return true;
            }));
        }
        for (Future<Boolean> worker : workers) {
            result(worker);
        }
    }

    static void atomicLong(Scenario s) throws Exception {
        List<DistributedAtomicLong> counters = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            counters.add(new DistributedAtomicLong(s.client(), "/counter", new RetryNTimes(1000, 1)));
        }
        addTwentyEach(counters);
        s.crash();
        addTwentyEach(counters);
        expect("count", 120L, counters.get(0).add(0L).postValue());
    }

    static void sharedCount(Scenario s) throws Exception {
        try (SharedCount writer = new SharedCount(s.client(), "/count", 0);
             SharedCount reader = new SharedCount(s.client(), "/count", 0)) {
            writer.start();
            reader.start();
            var stale = reader.getVersionedValue();
            writer.setCount(1);
            eventually("count", 1, reader::getCount);
            s.crash();
            expect("set from a stale version", false, reader.trySetCount(stale, 9));
            expect("set from the current version", true, writer.trySetCount(writer.getVersionedValue(), 2));
            eventually("count", 2, reader::getCount);
        }
    }
}
