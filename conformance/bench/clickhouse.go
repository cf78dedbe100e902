package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// These rows take a clickHouseTree of any size through a server's life. They keep few files, so that the largest tree
// fits the disk: two to three times its snapshot, and more for the catch-up.

// clickHouse stands for that tree among those that a cluster has grown.
var clickHouse = tree{path: clickHouseRoot}

func (c *cluster) growClickHouse() (clickHouseTree, error) {
	t := newClickHouseTree(c.shrunk(c.clickHouseZnodes))
	if err := c.serve(); err != nil || c.znodes[clickHouse] > 0 {
		return t, err
	}
	c.znodes[clickHouse] = t.znodes
	return t, c.purging(func() error { return t.create(c.addrs()[0]) })
}

func measureClickHouseLoad(c *cluster) ([]figure, error) {
	if err := c.serve(); err != nil {
		return nil, err
	}
	var t clickHouseTree
	k, err := c.meter("", func() (err error) {
		t, err = c.growClickHouse()
		return err
	})
	if err != nil {
		return nil, err
	}
	return []figure{
		bytesEach(sprintf("resident memory just after creating %d znodes, per znode", t.znodes), k.grown(), t.znodes),
		mebibytes("peak resident memory", k.after.peak),
		k.rate("creates", t.znodes),
		seconds("the whole load", k.elapsed),
	}, t.check(c.addrs()[0])
}

// snapshotAtStart restarts the server with a low snapCount, so that it takes a snapshot at once. Provoking one would
// put a log larger than the tree on the disk.
func (c *cluster) snapshotAtStart() (start time.Duration, snapshot span, err error) {
	if err := errors.Join(c.grow(hot, hotZnodes), c.rest(), c.purge()); err != nil {
		return 0, snapshot, err
	}
	files, err := c.snapshotFiles()
	if err := errors.Join(err, c.write(freshTxns)); err != nil {
		return 0, snapshot, err
	}
	c.kill()
	if err := c.removeSnapshotsAfter(files[len(files)-1]); err != nil {
		return 0, snapshot, err
	}
	w, err := c.watchSnapshots()
	if err != nil {
		return 0, snapshot, err
	}
	defer w.close()
	if start, err = c.start(c.servers, "env", fmt.Sprint("ZABKEEPER_SNAP_COUNT=", freshTxns)); err != nil {
		return 0, snapshot, err
	}
	snapshot, err = await(w.ended, nil)
	return start, snapshot, errors.Join(err, c.purge())
}

func measureClickHouseSnapshot(c *cluster) ([]figure, error) {
	if _, err := c.growClickHouse(); err != nil {
		return nil, err
	}
	start, snapshot, err := c.snapshotAtStart()
	if err != nil {
		return nil, err
	}
	file, err := c.clickHouseSnapshot()
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	return []figure{
		seconds("start to first answer after kill -9, with the log that the load has left", start),
		seconds("an idle server's snapshot", snapshot.length()),
		mebibytes("its file", int(info.Size())),
	}, nil
}

// clickHouseSnapshot returns a snapshot of the whole tree.
func (c *cluster) clickHouseSnapshot() (string, error) {
	for {
		files, err := c.snapshotFiles()
		if err != nil {
			return "", err
		}
		// The txns that created the tree are the server's first, but for a few.
		if newest := files[len(files)-1]; zxidOf(newest) >= int64(c.znodes[clickHouse]+freshTxns) {
			return newest, nil
		}
		if _, _, err := c.snapshotAtStart(); err != nil {
			return "", err
		}
	}
}

func measureClickHouseRestart(c *cluster) ([]figure, error) {
	t, err := c.growClickHouse()
	if err != nil {
		return nil, err
	}
	if _, err := c.clickHouseSnapshot(); err != nil {
		return nil, err
	}
	took, err := c.restart()
	if err != nil {
		return nil, err
	}
	u, err := c.usage()
	return []figure{
		bytesEach("resident memory after a start from a snapshot, per znode", u.resident, t.znodes),
		mebibytes("peak resident memory", u.peak),
		seconds("start to first answer after kill -9", took),
	}, errors.Join(err, t.check(c.addrs()[0]))
}

func measureClickHouseCatchUp(c *cluster) ([]figure, error) {
	t, err := c.growClickHouse()
	if err != nil {
		return nil, err
	}
	snapshot, err := c.clickHouseSnapshot()
	if err != nil {
		return nil, err
	}
	k, err := c.catchUp(snapshot, t.check)
	return []figure{
		seconds("an empty follower's start to first answer", k.elapsed),
		mebibytes("resident memory of the other two before", k.before.resident),
		mebibytes("the peaks of all three together", k.after.peak),
	}, err
}
