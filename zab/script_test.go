package zab

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

var rewrite = flag.Bool("rewrite", false, "write what happens into the scripts; then read the diff")

// TestScripts plays the files in testdata. A script is commands, each followed by what the three
// voters do because of it, indented. A zxid is written epoch:counter. The commands are:
//
//	start ID ZXID...      starts a member on a log
//	heartbeat DURATION    gives heartbeats to the members that start later
//	keep N                has the members that start later keep so many applied txns in memory
//	disconnect ID         breaks a learner's connection to its leader
//	deliver FROM TO       hands over the messages that wait between two members
//	deliver-one FROM TO   hands over the first of those messages
//	complete-disk ID      finishes what a member's disk has been asked
//	settle ID...          does both of those among some members, until nothing is left
//	wait DURATION         moves the clock
//	propose ID            has a leader propose a txn
//	sync ID               has a leader answer a sync of its own client
//	transfer ID TO        asks a leader to hand over
//	forward ID            has a follower forward a write
//	vote FROM TO FOR      gives a member a vote, unbeatable and false, for some candidate
//	unreachable ID OTHER  tells a member that it could not dial another's election port
//	corrupt ID            changes a member's state behind its back
//	status ID             prints a member's role and zxids, and what it waits for
//	quietly COMMAND       prints nothing of what the command leads to
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			played := play(string(script))
			if *rewrite {
				if err := os.WriteFile(file, []byte(played), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if played != string(script) {
				t.Errorf("what happened differs from %s:\n%s", file, played)
			}
		})
	}
}

func newCluster() *cluster {
	return &cluster{members: map[quorum.ServerID]*member{}, links: map[linkEnd]linkEnd{}, keepBytes: 1 << 20}
}

// play returns the script with its results made anew.
func play(script string) string {
	c := newCluster()
	var played strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "    ") {
			continue
		}
		played.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			c.run(words[0], words[1:])
			for result := range strings.Lines(c.printed.String()) {
				played.WriteString("    " + result)
			}
			c.printed.Reset()
		}
	}
	return played.String()
}

func duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return d
}

func (c *cluster) run(command string, args []string) {
	var ids []quorum.ServerID
	var zxids []proto.Zxid
	for _, arg := range args {
		var epoch int64
		var counter uint32
		if id, err := strconv.Atoi(arg); err == nil {
			ids = append(ids, quorum.ServerID(id))
		} else if _, err := fmt.Sscanf(arg, "%d:%d", &epoch, &counter); err == nil {
			zxids = append(zxids, proto.NewZxid(epoch, counter))
		}
	}
	switch command {
	case "quietly":
		c.run(args[0], args[1:])
		c.printed.Reset()
	case "start":
		c.start(ids[0], zxids)
	case "deliver":
		c.deliver(ids[0], ids[1])
	case "deliver-one":
		i := slices.IndexFunc(c.messages, func(m message) bool { return m.from == ids[0] && m.to == ids[1] })
		first := c.messages[i]
		c.messages = slices.Delete(c.messages, i, i+1)
		c.step(c.members[first.to], first.deliver)
	case "complete-disk":
		c.completeDisk(ids[0])
	case "settle":
		c.settle(ids)
	case "heartbeat":
		c.heartbeat = duration(args[0])
	case "keep":
		c.keepBytes = int(ids[0]) * (len(txnAt(0).Bytes) + txnOverhead)
	case "disconnect":
		c.disconnect(ids[0])
	case "wait":
		c.wait(duration(args[0]))
	case "transfer":
		c.step(c.members[ids[0]], func(n *Node) {
			if err := n.Transfer(ids[1]); err != nil {
				c.print(c.members[ids[0]], "refuses: %v", err)
			}
		})
	case "propose":
		c.step(c.members[ids[0]], func(n *Node) { n.Propose(txnAt(n.LastProposed()+1), nil) })
	case "sync":
		c.step(c.members[ids[0]], func(n *Node) { n.Answer(Self, peer.Packet{Type: peer.Sync}, true) })
	case "forward":
		c.step(c.members[ids[0]], func(n *Node) { n.Forward(peer.Packet{Type: peer.Request}) })
	case "vote":
		vote := peer.Notification{Leader: int64(ids[2]), Zxid: proto.NewZxid(99, 1), PeerEpoch: 99, Round: 1}
		c.step(c.members[ids[1]], func(n *Node) { n.Notified(ids[0], vote) })
	case "unreachable":
		c.step(c.members[ids[0]], func(n *Node) { n.Unreachable(ids[1]) })
	case "corrupt":
		c.members[ids[0]].state.sum++
	case "status":
		s := c.members[ids[0]].node.Status()
		c.print(c.members[ids[0]], "%s", strings.TrimSpace(fmt.Sprintf("is %s, has logged %s and applied %s. %s",
			roleNames[s.Role], zxidText(s.Logged), zxidText(s.Applied), s.Waiting)))
	default:
		panic("unknown command " + command)
	}
}
