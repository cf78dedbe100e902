import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.apache.kafka.common.serialization.IntegerSerializer;

/** Keeps numbered records flowing through two partitions to a consumer group, and administers topics meanwhile. */
public final class KafkaClient {
    private static final String FLOW = "flow";
    private static final int PARTITIONS = 2;
    private static final int MAX_RECORDS = 100_000;

    private final Map<String, Object> settings;
    private final Admin admin;
    private final KafkaProducer<Integer, Integer> producer;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final AtomicInteger acknowledged = new AtomicInteger();
    private final Set<Integer> consumed = ConcurrentHashMap.newKeySet();
    private volatile boolean stopping;
    private Future<?> producing;
    private int topics;

    public KafkaClient(String brokers) {
        settings = Map.of(
                "bootstrap.servers", brokers,
                "acks", "all",
                "auto.offset.reset", "earliest",
                "enable.metrics.push", false,
                "auto.include.jmx.reporter", false);
        admin = Admin.create(settings);
        producer = new KafkaProducer<>(settings, new IntegerSerializer(), new IntegerSerializer());
    }

    public void start() throws Exception {
        Driver.await("both brokers", () -> admin.describeCluster().nodes().get().size() == 2);
        admin.createTopics(List.of(new NewTopic(FLOW, PARTITIONS, (short) 2))).all().get();
        producing = threads.submit(() -> {
            for (int n = 0; !stopping && n < MAX_RECORDS; n++) {
                producer.send(new ProducerRecord<>(FLOW, n % PARTITIONS, null, n)).get();
                acknowledged.incrementAndGet();
                Thread.sleep(10);
            }
            return null;
        });
        threads.execute(() -> {
            KafkaConsumer<Integer, Integer> consumer = consumer(Map.of("group.id", "readers"));
            consumer.subscribe(List.of(FLOW));
            while (true) {
                consumer.poll(Duration.ofSeconds(1)).forEach(record -> consumed.add(record.value()));
            }
        });
    }

    /** Waits until the group has a record that is not yet sent. */
    public void awaitRecords() throws Exception {
        int later = acknowledged.get() + 50;
        Driver.await("record " + later, () -> producing.isDone() || consumed.contains(later));
        if (producing.isDone()) {
            producing.get();
            throw new AssertionError("no records are left to send");
        }
    }

    /** Waits until each partition has that many replicas in sync. */
    public void awaitInSync(String replicas) throws Exception {
        Driver.await(replicas + " replicas in sync", () -> admin.describeTopics(List.of(FLOW)).allTopicNames().get()
                .get(FLOW).partitions().stream().allMatch(p -> p.isr().size() == Integer.parseInt(replicas)));
    }

    /** Creates, uses, changes and deletes a topic. Brokers learn of each change through a watch. */
    public void useTopic(String replicas) throws Exception {
        String name = "topic-" + ++topics;
        admin.createTopics(List.of(new NewTopic(name, 1, Short.parseShort(replicas)))).all().get();
        producer.send(new ProducerRecord<>(name, topics)).get();
        Driver.expect(name, read(new TopicPartition(name, 0)), List.of(topics));

        ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, name);
        AlterConfigOp shrink = new AlterConfigOp(new ConfigEntry("max.message.bytes", "1"), AlterConfigOp.OpType.SET);
        admin.incrementalAlterConfigs(Map.of(topic, List.of(shrink))).all().get();
        Driver.await("the new limit of " + name, () -> {
            try {
                producer.send(new ProducerRecord<>(name, 0)).get();
                return false;
            } catch (ExecutionException e) {
                return e.getCause() instanceof RecordTooLargeException;
            }
        });

        admin.deleteTopics(List.of(name)).all().get();
        Driver.await("the end of " + name, () -> !admin.listTopics().names().get().contains(name));
    }

    /** Stops the flow, checks the topic against what was acknowledged, and returns how many records that is. */
    public int finish() throws Exception {
        stopping = true;
        producing.get();
        int count = acknowledged.get();
        for (int partition = 0; partition < PARTITIONS; partition++) {
            List<Integer> want = IntStream.iterate(partition, n -> n < count, n -> n + PARTITIONS).boxed().toList();
            Driver.expect("partition " + partition, read(new TopicPartition(FLOW, partition)), want);
        }
        Driver.await("the group to have every record", () -> consumed.size() == count);
        return count;
    }

    private List<Integer> read(TopicPartition partition) throws Exception {
        try (KafkaConsumer<Integer, Integer> consumer = consumer(Map.of())) {
            consumer.assign(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            List<Integer> values = new ArrayList<>();
            Driver.await("the end of " + partition, () -> {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> values.add(record.value()));
                return consumer.position(partition) >= end;
            });
            return values;
        }
    }

    private KafkaConsumer<Integer, Integer> consumer(Map<String, Object> more) {
        Map<String, Object> all = new HashMap<>(settings);
        all.putAll(more);
        return new KafkaConsumer<>(all, new IntegerDeserializer(), new IntegerDeserializer());
    }
}
