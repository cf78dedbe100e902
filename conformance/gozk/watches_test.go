package gozk

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// watches holds the channel of each watch that has been set.
type watches map[watched]<-chan zk.Event

type watched struct {
	call, znode string
	want        zk.EventType
}

func setWatches(t *testing.T, c client, wanted ...watched) watches {
	t.Helper()
	set := watches{}
	for _, w := range wanted {
		var err error
		switch w.call {
		case "GetW":
			_, _, set[w], err = c.GetW(w.znode)
		case "ExistsW":
			_, _, set[w], err = c.ExistsW(w.znode)
		case "ChildrenW":
			_, _, set[w], err = c.ChildrenW(w.znode)
		}
		harness.Check(t, err)
	}
	return set
}

// watchEverything sets, under dir, a watch of each kind for each change that can
// fire it. It returns them with a function that makes the changes.
func watchEverything(t *testing.T, watcher, writer client, dir string) (watches, func()) {
	t.Helper()
	watcher.create(t, dir, dir+"/set", dir+"/deleted", dir+"/parent")
	set := setWatches(t, watcher,
		watched{"GetW", dir + "/set", zk.EventNodeDataChanged},
		watched{"GetW", dir + "/deleted", zk.EventNodeDeleted},
		watched{"ExistsW", dir + "/created", zk.EventNodeCreated},
		watched{"ExistsW", dir + "/set", zk.EventNodeDataChanged},
		watched{"ExistsW", dir + "/deleted", zk.EventNodeDeleted},
		watched{"ChildrenW", dir + "/parent", zk.EventNodeChildrenChanged},
		watched{"ChildrenW", dir + "/deleted", zk.EventNodeDeleted},
	)
	return set, func() {
		writer.catchUp(t)
		writer.create(t, dir+"/created", dir+"/parent/child")
		harness.Check(t, errOf(writer.Set(dir+"/set", nil, -1)))
		harness.Check(t, writer.Delete(dir+"/deleted", -1))
	}
}

func (ws watches) haveFired(t *testing.T, want bool) {
	t.Helper()
	for w, events := range ws {
		harness.Equal(t, w.call+" "+w.znode+" has fired", len(events) > 0, want)
	}
}

func (ws watches) fire(t *testing.T) {
	t.Helper()
	for w, events := range ws {
		harness.Equal(t, w.call, receive(t, events), zk.Event{Type: w.want, State: zk.StateSyncConnected, Path: w.znode})
	}
}

func TestWatchesFireBeforeTheChangeCanBeRead(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		set, change := watchEverything(t, c, s.connect(t), "/w")
		set.haveFired(t, false)
		change()
		c.catchUp(t)
		set.haveFired(t, true)
		set.fire(t)
	})
}

func TestWatchesAreSetAgainAndCaughtUp(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c, writer := s.connect(t), s.connect(t)
		before, changeBefore := watchEverything(t, c, writer, "/before")
		during, changeDuring := watchEverything(t, c, writer, "/during")
		after, changeAfter := watchEverything(t, c, writer, "/after")
		c.unplug()
		changeBefore()
		s.disrupt()
		changeDuring()
		c.plug()
		before.fire(t)
		during.fire(t)
		c.catchUp(t)
		after.haveFired(t, false)
		changeAfter()
		after.fire(t)
	})
}
