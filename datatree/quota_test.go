package datatree

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// quota returns the writes with which zkCli sets a quota.
func quota(path, limits string) []proto.Request {
	dir := "/zookeeper/quota" + path
	return []proto.Request{
		mkdir(dir),
		create(dir+"/zookeeper_limits", limits, proto.Persistent),
		create(dir+"/zookeeper_stats", "count=0,bytes=0", proto.Persistent),
	}
}

func (l *leader) used(path string) string {
	return string(l.node("/zookeeper/quota" + path + "/zookeeper_stats").Data())
}

func newEnforcingLeader(t *testing.T) (*leader, *[]QuotaExcess) {
	l, reports := newLeader(t, New(Options{})), new([]QuotaExcess)
	l.policy.OnQuotaExcess = func(e QuotaExcess) { *reports = append(*reports, e) }
	return l, reports
}

func TestSoftQuotaOnlyReports(t *testing.T) {
	l, reports := newEnforcingLeader(t)
	l.do(quota("/p", "count=1,bytes=3")...)
	l.do(create("/p", "abc", proto.Persistent), mkdir("/p/a"), setData("/p/a", "d"), mkdir("/pp"))
	equal(t, "reports", *reports, []QuotaExcess{{"/p", "count", 2, 1, false}, {"/p", "bytes", 4, 3, false}})
	equal(t, "stats", l.used("/p"), "count=2,bytes=4")
}

func TestHardQuotaRefuses(t *testing.T) {
	l, _ := newEnforcingLeader(t)
	l.do(quota("/p", "count=-1,bytes=-1=;byteHardLimit=3;countHardLimit=2")...)
	l.do(create("/p", "abc", proto.Persistent))
	stale := setData("/p", "abcd")
	stale.Version = 9
	l.expect(proto.QuotaExceeded, create("/p/a", "d", proto.Persistent), stale)

	// The applied totals count, so a multi overshoots.
	l.do(setData("/p", ""), multi(create("/p/a", "abc", proto.Persistent), create("/p/b", "abc", proto.Persistent)))
	equal(t, "stats", l.used("/p"), "count=3,bytes=6")
	l.expect(proto.QuotaExceeded, mkdir("/p/c"), setData("/p/a", "ab"))
	l.do(setData("/p/a", "xyz"), remove("/p/a"))
}

func TestOnlyTheNearestQuotaCounts(t *testing.T) {
	l, _ := newEnforcingLeader(t)
	l.do(mkdir("/p"), create("/zookeeper/quota/zookeeper_limits", "countHardLimit=0", proto.Persistent), mkdir("/other"))
	l.do(multi(quota("/p", "countHardLimit=1")...), multi(quota("/p/q", "count=9")...))
	l.do(create("/p/q", "ab", proto.Persistent))
	equal(t, "stats", []string{l.used("/p"), l.used("/p/q")}, []string{"count=1,bytes=0", "count=1,bytes=2"})
	l.expect(proto.QuotaExceeded, mkdir("/p/r"))
	l.do(remove("/zookeeper/quota/p/zookeeper_limits"), mkdir("/p/r"))
	equal(t, "stats without limits", l.used("/p"), "count=1,bytes=0")
}

func TestNonsenseInQuotaNodes(t *testing.T) {
	for _, text := range []string{"junk", "=", "count=", "count=x,bytes=1", "count=1;bytes=99999999999999999999", "\xff\x00"} {
		l, _ := newEnforcingLeader(t)
		l.do(create("/p", "abc", proto.Persistent), multi(quota("/p", text)...))
		l.do(setData("/zookeeper/quota/p/zookeeper_stats", text), create("/p/a", "d", proto.Persistent))
		equal(t, "stats after "+text, l.used("/p"), "count=2,bytes=4")
		l.do(remove("/zookeeper/quota/p/zookeeper_stats"), mkdir("/p/b"))
	}
}

func TestARecountInTheMiddleOfACloseCountsEachEphemeralOnce(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/p"), multi(quota("/p", "count=9")...), create("/p/a", "x", proto.Ephemeral), create("/p/b", "y", proto.Ephemeral))
	l.do(setData("/zookeeper/quota/p/zookeeper_stats", "junk"), closeSession())
	equal(t, "stats", l.used("/p"), "count=1,bytes=0")
}

func TestACloseChargesEachEphemeralToItsNearestQuota(t *testing.T) {
	for _, own := range []string{"/p/a", "/p/b", "/p/d"} {
		l := newLeader(t, New(Options{}))
		l.do(mkdir("/p"), multi(quota("/p", "count=9")...), multi(quota(own, "count=9")...))
		for _, path := range []string{"/p/a", "/p/b", "/p/c", "/p/d"} {
			l.do(create(path, "xy", proto.Ephemeral))
		}
		equal(t, "stats before", []string{l.used("/p"), l.used(own)}, []string{"count=4,bytes=6", "count=1,bytes=2"})
		l.do(closeSession())
		equal(t, "stats after", []string{l.used("/p"), l.used(own)}, []string{"count=1,bytes=0", "count=0,bytes=0"})
	}
}

func TestLoadingRecountsQuotas(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(multi(quota("/p", "countHardLimit=0")...), setData("/zookeeper/quota/p/zookeeper_stats", "count=7,bytes=7;other=1"))
	l.do(create("/p", "abc", proto.Persistent)) // Nothing is enforced.
	equal(t, "stats", l.used("/p"), "count=8,bytes=10=;other=1")
	equal(t, "stats loaded", newLeader(t, decode(t, encode(l.tree.Snapshot()), Options{})).used("/p"), "count=1,bytes=3")
}
