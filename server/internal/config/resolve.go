package config

import (
	"cmp"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// resolveSettings fills in the defaults that depend on other settings, and
// checks settings against each other.
func (l *loader) resolveSettings() {
	l.resolveStorage()
	l.resolveTimes()
	l.resolveWhitelist()
	l.resolveAdmin()
	l.resolveLimits()
	l.Metrics.Optional = l.File == "" && !l.has("metricsProvider.httpPort")
	l.raise("globalOutstandingLimit", &l.Client.OutstandingLimit, 1)
	if !l.has("jute.maxbuffer.extrasize") {
		l.Client.MaxBufferExtra = l.Client.MaxBuffer
	}
	l.Client.MaxBufferExtra = max(l.Client.MaxBufferExtra, 1024)
	if l.prometheus {
		l.turnOn(metricsPort)
		l.Metrics.Addr = net.JoinHostPort(l.metricsHost, strconv.Itoa(l.metricsPort))
	} else if l.has("metricsProvider.httpPort") {
		l.ignore(l.at("metricsProvider.httpPort"), "has no effect without metricsProvider.className=%s", prometheusProvider)
	}
}

func (l *loader) resolveStorage() {
	s := &l.Storage
	if s.DataDir == "" {
		l.fail(l.at("dataDir"), "not set%s", l.misspelt("dataDir"))
	}
	s.DataLogDir = cmp.Or(s.DataLogDir, s.DataDir)
	for _, name := range []string{"dataDir", "dataLogDir", "dynamicConfigFile"} {
		if e := l.at(name); surprise(e) != "" {
			l.warn(e, "the path is %q: as in Apache ZooKeeper, %s", e.value, surprise(e))
		}
	}
	s.NeverPurge = l.has("autopurge.purgeInterval") && s.PurgeInterval <= 0
	s.snapCountGiven, s.snapSizeGiven = l.has("snapCount"), l.has("snapSizeLimitInKb")
	l.raise("snapCount", &s.SnapCount, 2)
	l.raise("autopurge.snapRetainCount", &s.SnapRetainCount, 3)
}

// surprise says why a path is probably not what its writer meant, or returns "". The path is used
// all the same, because Apache reads it that way and has put the data there.
func surprise(e entry) string {
	switch path := e.value; {
	case strings.Contains(path, " #"), strings.Contains(path, "\t#"):
		return "a comment needs a line of its own"
	case strings.ContainsAny(path, `"'`):
		return "quotes are kept"
	case strings.Contains(path, "$"), strings.HasPrefix(path, "~"):
		return "nothing is expanded"
	case e.latin1:
		return `the file is read as ISO-8859-1, and other characters need \uXXXX`
	}
	return ""
}

// raise lifts a count to its minimum, as Apache does for snapCount (ZooKeeperServer.getSnapCount)
// and autopurge.snapRetainCount (QuorumPeerConfig).
func (l *loader) raise(name string, n *int, least int) {
	if *n < least {
		*n = least
		l.warn(l.at(name), "raised to its minimum, %d", least)
	}
}

func (l *loader) resolveTimes() {
	s, e := &l.Session, &l.Ensemble
	s.MinTimeout = cmp.Or(s.MinTimeout, 2*l.TickTime)
	s.MaxTimeout = cmp.Or(s.MaxTimeout, 20*l.TickTime)
	if s.MinTimeout > s.MaxTimeout {
		culprit := "minSessionTimeout"
		if !l.has(culprit) {
			culprit = "maxSessionTimeout"
		}
		l.fail(l.at(culprit), "the minimum session timeout, %d ms, is above the maximum, %d ms (by default they are 2 and 20 ticks)",
			s.MinTimeout.Milliseconds(), s.MaxTimeout.Milliseconds())
	}
	check := func(name string, ticks int) {
		if int64(ticks)*l.TickTime.Milliseconds() > math.MaxInt32 {
			l.fail(l.at(name), "%d ticks are more than the longest timeout, %d ms", ticks, math.MaxInt32)
		}
	}
	check("initLimit", e.InitLimit)
	check("syncLimit", e.SyncLimit)
	check("connectToLearnerMasterLimit", e.ConnectToLearnerMasterLimit)
	e.ConnectToLearnerMasterLimit = cmp.Or(e.ConnectToLearnerMasterLimit, e.InitLimit)
	e.QuorumCnxnTimeout = cmp.Or(e.QuorumCnxnTimeout, time.Duration(e.SyncLimit)*l.TickTime)
}

const fourLetterWords = "* conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs"

func (l *loader) resolveWhitelist() {
	for _, word := range l.Whitelist {
		if !slices.Contains(strings.Fields(fourLetterWords), word) {
			l.warn(l.at("4lw.commands.whitelist"), "%v, and is ignored", wrong(word, "a four-letter word of ZooKeeper's"))
		}
	}
	if !l.Whitelist.Allows("srvr") { // zkServer.sh status needs it. Apache's FourLetterCommands adds both words too.
		l.Whitelist = append(l.Whitelist, "srvr")
	}
	if l.Ensemble.ReadOnlyMode && !l.Whitelist.Allows("isro") { // Read-only clients need it to find a server that takes writes.
		l.Whitelist = append(l.Whitelist, "isro")
	}
}
