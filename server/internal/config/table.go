package config

import (
	"math"
	"slices"
	"time"
)

const (
	prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
	defaultProvider    = "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"
	nullProvider       = "org.apache.zookeeper.metrics.impl.NullMetricsProvider"
	authPackage        = "org.apache.zookeeper.server.auth."
)

// table returns every setting that ZabKeeper knows, bound to l's fields. A test
// holds docs/reference/configuration.md against it.
func (l *loader) table() []setting {
	return slices.Concat(
		l.clientSettings(), l.storageSettings(), l.treeSettings(), l.authSettings(),
		l.saslSettings(), l.tlsSettings(), l.limitSettings(),
		l.ensembleSettings(), l.monitoringSettings(), l.adminSettings(),
		refusedSettings(), tuningSettings())
}

func row(name string, from source, fallback string, set setter) setting {
	return setting{name: name, source: from, fallback: fallback, set: set}
}

func (l *loader) clientSettings() []setting {
	c, s := &l.Client, &l.Session
	return []setting{
		row("clientPort", fileOnly, "", port(&l.clientPort)),
		row("clientPortAddress", fileOnly, "0.0.0.0", host(&l.clientHost)),
		row("clientPortListenBacklog", fileOnly, "-1", count(&c.Backlog, decimal, anyNegative)),
		row("java.net.preferIPv4Stack", flagOnly, "false", boolean(&c.IPv4Only)),
		row("maxClientCnxns", fileOnly, "60", count(&c.MaxClientCnxns, decimal, anyNegative)),
		row("maxCnxns", fileOrFlag, "0", count(&c.MaxCnxns, decoded, anyNegative)),
		row("clientTcpKeepAlive", fileOrFlag, "false", boolean(&c.KeepAlive)),
		row("nio.sessionlessCnxnTimeout", fileOrFlag, "10000", millis(&c.SessionlessTimeout, decoded, 1)),
		row("globalOutstandingLimit", fileOrFlag, "1000", count(&c.OutstandingLimit, decoded, anyNegative)),
		row("jute.maxbuffer", flagOnly, "1048575", count(&c.MaxBuffer, decoded, 1)),
		row("jute.maxbuffer.extrasize", fileOrFlag, "", count(&c.MaxBufferExtra, decoded, anyNegative)),
		row("tickTime", fileOnly, "3000", number(&l.TickTime, decimal, time.Millisecond, 1, math.MaxInt32/20)),
		row("minSessionTimeout", fileOnly, "", sessionTimeout(&s.MinTimeout)),
		row("maxSessionTimeout", fileOnly, "", sessionTimeout(&s.MaxTimeout)),
		row("localSessionsEnabled", fileOnly, "false", boolean(&s.Local)),
		row("localSessionsUpgradingEnabled", fileOnly, "false", boolean(&s.LocalUpgrading)),
		row("zabkeeper.sessionPasswords", fileOrFlag, "secret",
			choice(&s.SecretPasswords, "secret or apache", map[string]bool{"secret": true, "apache": false})),
	}
}

func (l *loader) storageSettings() []setting {
	s := &l.Storage
	methods := map[string]string{"": "", "none": "", "gz": "gz", "snappy": "snappy"}
	return []setting{
		row("dataDir", fileOnly, "", path(&s.DataDir)),
		row("dataLogDir", fileOnly, "", path(&s.DataLogDir)),
		row("datadir.autocreate", fileOrFlag, "true", boolean(&s.CreateDirs)),
		row("db.autocreate", fileOrFlag, "true", boolean(&s.CreateDB)),
		row("forceSync", fileOrFlag, "yes", onlyWord(&s.ForceSync, "no")),
		row("fsync.warningthresholdms", fileOrFlag, "1000", span(&s.FsyncWarning, decoded, time.Millisecond, 0)),
		row("preAllocSize", fileOrFlag, "65536", number(&s.PreAllocSize, decimal, 1024, anyNegative, math.MaxInt32)),
		row("txnLogSizeLimitInKb", fileOrFlag, "-1", kibibytes(&s.LogSizeLimit, anyNegative)),
		row("snapCount", fileOrFlag, "100000", count(&s.SnapCount, decoded, anyNegative)),
		row("snapSizeLimitInKb", fileOrFlag, "4194304", kibibytes(&s.SnapSizeLimit, anyNegative)),
		row("snapshot.compression.method", fileOrFlag, "none", choice(&s.Compression, "gz, snappy or none", methods)),
		row("snapshot.trust.empty", fileOrFlag, "false", boolean(&s.TrustEmptySnapshot)),
		row("autopurge.purgeInterval", fileOnly, "", span(&s.PurgeInterval, decimal, time.Hour, anyNegative)),
		row("autopurge.snapRetainCount", fileOnly, "3", count(&s.SnapRetainCount, decimal, anyNegative)),
	}
}

func (l *loader) treeSettings() []setting {
	t := &l.Tree
	return []setting{
		row("digest.enabled", fileOrFlag, "true", boolean(&t.Digest)),
		row("closeSessionTxn.enabled", fileOrFlag, "true", boolean(&t.CloseSessionTxn)),
		row("extendedTypesEnabled", fileOrFlag, "false", boolean(&t.ExtendedTypes)),
		row("emulate353TTLNodes", fileOrFlag, "false", boolean(&t.Emulate353TTL)),
		row("enforceQuota", fileOrFlag, "false", boolean(&t.EnforceQuota)),
		row("znode.container.checkIntervalMs", flagOnly, "60000", millis(&t.ContainerCheckInterval, decoded, 1)),
		row("znode.container.maxPerMinute", flagOnly, "10000", count(&t.ContainerMaxPerMinute, decoded, 1)),
		row("znode.container.maxNeverUsedIntervalMs", flagOnly, "0", span(&t.ContainerMaxNeverUsed, decoded, time.Millisecond, 0)),
	}
}

func (l *loader) ensembleSettings() []setting {
	e := &l.Ensemble
	roles := map[string]string{"participant": "participant", "observer": "observer"}
	return []setting{
		row("initLimit", fileOnly, "", count(&e.InitLimit, decimal, anyNegative)),
		row("syncLimit", fileOnly, "", count(&e.SyncLimit, decimal, anyNegative)),
		row("connectToLearnerMasterLimit", fileOnly, "", count(&e.ConnectToLearnerMasterLimit, decimal, anyNegative)),
		row("standaloneEnabled", fileOnly, "true", boolean(&e.StandaloneEnabled)),
		row("reconfigEnabled", fileOnly, "false", boolean(&e.ReconfigEnabled)),
		row("dynamicConfigFile", fileOnly, "", path(&l.dynamicFile)),
		row("peerType", fileOnly, "", choice(&l.peerType, "participant or observer", roles)),
		row("electionAlg", fileOnly, "3", choice(new(int), "3, the only algorithm", map[string]int{"3": 3})),
		row("leaderServes", fileOrFlag, "yes", onlyWord(&e.LeaderServes, "no")),
		row("readonlymode.enabled", flagOnly, "false", boolean(&e.ReadOnlyMode)),
		row("observerMasterPort", fileOnly, "", number(&e.ObserverMasterPort, decimal, 1, anyNegative, math.MaxUint16)),
		row("quorumListenOnAllIPs", fileOnly, "false", boolean(&e.ListenOnAllIPs)),
		row("cnxTimeout", fileOrFlag, "5000", millis(&e.CnxTimeout, decimal, 0)),
		row("quorumCnxnTimeoutMs", fileOrFlag, "-1", millis(&e.QuorumCnxnTimeout, decoded, anyNegative)),
		row("electionPortBindRetry", fileOrFlag, "3", count(&e.BindRetries, decoded, 0)),
		row("tcpKeepAlive", fileOrFlag, "false", boolean(&e.KeepAlive)),
		row("multiAddress.enabled", fileOrFlag, "false", boolean(&e.MultiAddress)),
	}
}

func (l *loader) monitoringSettings() []setting {
	return []setting{
		row("4lw.commands.whitelist", fileOrFlag, "srvr", list(&l.Whitelist)),
		row("metricsProvider.className", fileOnly, "", l.setMetricsProvider),
		row("metricsProvider.httpHost", fileOnly, "0.0.0.0", host(&l.metricsHost)),
		row("metricsProvider.httpPort", fileOnly, "7000", port(&l.metricsPort)),
	}
}

func (l *loader) setMetricsProvider(class string) error {
	l.prometheus = class == prometheusProvider
	if !l.prometheus && class != defaultProvider && class != nullProvider {
		return wrong(class, "one of Apache's providers; /metrics needs "+prometheusProvider)
	}
	return nil
}
