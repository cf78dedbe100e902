//go:build apps

package apps

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestKafka(t *testing.T) {
	k := startKafka(t, subject(), harness.Config{})
	k.withoutLeader(t, 2, func() { k.work(2) })

	old := k.controller(t)
	k.brokers[old].Kill()
	k.registered(t, 1)
	if k.controller(t) == old {
		t.Fatalf("broker %d is dead and still the controller", old)
	}
	k.work(1)

	k.brokers[old].start(t, k.jvm)
	k.registered(t, 2)
	k.work(2)
	k.finish(t)
}

// The controller keeps even its connection if it is a client of a follower. As a client of the leader, it has to resume
// its session on another member.
func TestKafkaKeepsItsController(t *testing.T) {
	k := startKafka(t, harness.ZabKeeper, harness.Administered(harness.Config{}))
	n := &harness.Network{Ensemble: k.Ensemble}
	controller, epoch := k.controller(t), k.controllerEpoch(t)
	session := k.registered(t, 2)[fmt.Sprint(controller)]
	for _, how := range []harness.Loss{harness.Killed, harness.Frozen} {
		for _, ofFollower := range []bool{true, false} {
			before, err := k.connectionOf(session)
			harness.Check(t, err)
			old := before.member
			if ofFollower {
				old = k.Without(old)[0]
			}
			harness.Check(t, k.Transfer(old.ID))

			harness.Check(t, n.Lose(old, how))
			survivors := ensemble{k.Without(old), k.conn, k.registry}
			survivors.leader(t)
			var after connection
			harness.Check(t, harness.Poll(func() error {
				after, err = survivors.connectionOf(session)
				return err
			}))
			harness.Equal(t, fmt.Sprint("the connection is kept through the ", how), after == before, ofFollower)
			k.work(2)
			harness.Check(t, n.Regain(old, how, harness.ZabKeeper))
			harness.Equal(t, "the controller", k.controller(t), controller)
			harness.Equal(t, "its epoch", k.controllerEpoch(t), epoch)
		}
	}
	k.finish(t)
}

// TestKafkaThroughASwap replaces Apache one server at a time, on the same directories, while records flow.
func TestKafkaThroughASwap(t *testing.T) {
	k := startKafka(t, harness.Apache39, harness.Config{})
	for _, s := range k.leaderLast(t) {
		k.expectNoDigestMismatch(t)
		k.keepingSessions(t, 2, func() {
			_, err := s.Stop()
			harness.Check(t, err)
			harness.Check(t, s.Start(subject()))
			k.leader(t)
		})
		k.work(2)
	}

	// This session was opened on Apache, and the watch on its znode was first set on Apache too.
	old := k.controller(t)
	k.brokers[old].Kill()
	k.registered(t, 1)
	k.work(1)
	k.finish(t)
}

// kafka is two brokers, and a client through which records flow from start to finish.
type kafka struct {
	ensemble
	jvm     jvm
	brokers [2]*node // by id
	call    func(string) string
}

func startKafka(t *testing.T, kind harness.Kind, cfg harness.Config) kafka {
	k := kafka{
		ensemble: serve(t, kind, cfg, "/kafka/brokers/ids"),
		jvm:      newJVM(t, "kafka", "-Dorg.slf4j.simpleLogger.showDateTime=true"),
	}
	for id := range k.brokers {
		b := newNode(t)
		b.args = []string{"kafka.Kafka", writeFile(t, "server.properties",
			fmt.Sprint("broker.id=", id),
			"listeners=PLAINTEXT://"+b.port.Addr(),
			"log.dirs="+t.TempDir(),
			"zookeeper.connect="+k.ConnectString()+"/kafka",
			"offsets.topic.replication.factor=2",
			"offsets.topic.num.partitions=2",
			"group.initial.rebalance.delay.ms=0",
			"auto.create.topics.enable=false",
			"log.cleaner.enable=false", // Its buffer is a quarter of the heap.
			"auto.include.jmx.reporter=false")}
		b.start(t, k.jvm)
		k.brokers[id] = b
	}
	k.registered(t, 2)
	k.call = k.jvm.drive(t, "KafkaClient", k.brokers[0].port.Addr()+","+k.brokers[1].port.Addr())
	k.call("start")
	k.work(2)
	return k
}

// work administers topics, because that needs ZooKeeper and passing records does not. Then it checks that records still
// flow.
func (k kafka) work(brokers int) {
	k.call(fmt.Sprint("awaitInSync ", brokers))
	k.call(fmt.Sprint("useTopic ", brokers))
	k.call("awaitRecords")
}

func (k kafka) controller(t *testing.T) int {
	var controller struct{ BrokerID int }
	harness.Check(t, harness.Poll(func() error {
		data, _, err := k.conn.Get("/kafka/controller")
		if err != nil {
			return fmt.Errorf("no controller: %w", err)
		}
		return json.Unmarshal(data, &controller)
	}))
	return controller.BrokerID
}

func (k kafka) controllerEpoch(t *testing.T) string {
	var epoch []byte
	harness.Check(t, harness.Poll(func() (err error) {
		epoch, _, err = k.conn.Get("/kafka/controller_epoch")
		return err
	}))
	return string(epoch)
}

func (k kafka) finish(t *testing.T) {
	t.Logf("%s records were acknowledged, and are there once each, in order", k.call("finish"))
	k.expectNoDigestMismatch(t)
}
