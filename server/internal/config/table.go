package config

import (
	"math"
	"slices"
	"strconv"
	"time"
)

const (
	prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
	defaultProvider    = "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"
	nullProvider       = "org.apache.zookeeper.metrics.impl.NullMetricsProvider"
	authPackage        = "org.apache.zookeeper.server.auth."
)

// table returns every setting that ZabKeeper knows, with a setter that stores into l's fields. A
// setting's variable and flag follow from its name. "Where a change goes" in
// docs/internals/architecture.md lists the other places that a new setting needs.
func (l *loader) table() []setting {
	return slices.Concat(
		l.clientSettings(), l.storageSettings(), l.treeSettings(), l.authSettings(),
		l.saslSettings(), l.tlsSettings(), l.limitSettings(),
		l.ensembleSettings(), l.monitoringSettings(), l.adminSettings(),
		refusedSettings(), tuningSettings())
}

func row(name string, from scope, byDefault string, set setter) setting {
	return setting{name: name, scope: from, byDefault: byDefault, set: set}
}

func (l *loader) clientSettings() []setting {
	c, s := &l.Client, &l.Session
	return []setting{
		row("clientPort", fileOnly, "", port(&l.clientPort)),
		row("clientPortAddress", fileOnly, "0.0.0.0", host(&l.clientHost)),
		row("clientPortListenBacklog", fileOnly, "-1", count(&c.Backlog, decimal, anyNegative)),
		row("java.net.preferIPv4Stack", propertyOnly, "false", boolean(&c.IPv4Only)),
		row("maxClientCnxns", fileOnly, "60", count(&c.MaxClientCnxns, decimal, anyNegative)),
		row("maxCnxns", fileOrProperty, "0", count(&c.MaxCnxns, decoded, anyNegative)),
		row("clientTcpKeepAlive", fileOrProperty, "false", boolean(&c.KeepAlive)),
		row("nio.sessionlessCnxnTimeout", fileOrProperty, "10000", millis(&c.SessionlessTimeout, decoded, 1)),
		row("globalOutstandingLimit", fileOrProperty, "1000", count(&c.OutstandingLimit, decoded, anyNegative)),
		row("jute.maxbuffer", propertyOnly, "1048575", count(&c.MaxBuffer, decoded, 1)),
		row("jute.maxbuffer.extrasize", fileOrProperty, "", count(&c.MaxBufferExtra, decoded, anyNegative)),
		row("tickTime", fileOnly, "3000", number(&l.TickTime, decimal, time.Millisecond, 1, math.MaxInt32/20)),
		row("minSessionTimeout", fileOnly, "", sessionTimeout(&s.MinTimeout)),
		row("maxSessionTimeout", fileOnly, "", sessionTimeout(&s.MaxTimeout)),
		row("localSessionsEnabled", fileOnly, "false", boolean(&s.Local)),
		row("localSessionsUpgradingEnabled", fileOnly, "false", boolean(&s.LocalUpgrading)),
		row("zabkeeper.sessionPasswords", fileOrProperty, "secret",
			choice(&s.SecretPasswords, "secret or apache", map[string]bool{"secret": true, "apache": false})),
	}
}

func (l *loader) storageSettings() []setting {
	s := &l.Storage
	methods := map[string]string{"": "", "none": "", "gz": "gz", "snappy": "snappy"}
	return []setting{
		row("dataDir", fileOnly, "", path(&s.DataDir)),
		row("dataLogDir", fileOnly, "", path(&s.DataLogDir)),
		row("datadir.autocreate", fileOrProperty, "true", boolean(&s.CreateDirs)),
		row("db.autocreate", fileOrProperty, "true", boolean(&s.CreateDB)),
		row("forceSync", fileOrProperty, "yes", onlyWord(&s.ForceSync, "no")),
		row("fsync.warningthresholdms", fileOrProperty, "1000", span(&s.FsyncWarning, decoded, time.Millisecond, 0)),
		row("preAllocSize", fileOrProperty, "65536", number(&s.PreAllocSize, decimal, 1024, anyNegative, math.MaxInt32)),
		row("txnLogSizeLimitInKb", fileOrProperty, "-1", kibibytes(&s.LogSizeLimit, anyNegative)),
		row("snapCount", fileOrProperty, strconv.Itoa(defaultSnapCount), count(&s.SnapCount, decoded, anyNegative)),
		row("snapSizeLimitInKb", fileOrProperty, strconv.Itoa(defaultSnapSizeInKb), kibibytes(&s.SnapSizeLimit, anyNegative)),
		row("snapshot.compression.method", fileOrProperty, "none", choice(&s.Compression, "gz, snappy or none", methods)),
		row("snapshot.trust.empty", fileOrProperty, "false", boolean(&s.TrustEmptySnapshot)),
		row("autopurge.purgeInterval", fileOnly, "", span(&s.PurgeInterval, decimal, time.Hour, anyNegative)),
		row("autopurge.snapRetainCount", fileOnly, "3", count(&s.SnapRetainCount, decimal, anyNegative)),
	}
}

func (l *loader) treeSettings() []setting {
	t := &l.Tree
	return []setting{
		row("digest.enabled", fileOrProperty, "true", boolean(&t.Digest)),
		row("closeSessionTxn.enabled", fileOrProperty, "true", boolean(&t.CloseSessionTxn)),
		row("extendedTypesEnabled", fileOrProperty, "false", boolean(&t.ExtendedTypes)),
		row("emulate353TTLNodes", fileOrProperty, "false", boolean(&t.Emulate353TTL)),
		row("enforceQuota", fileOrProperty, "false", boolean(&t.EnforceQuota)),
		row("znode.container.checkIntervalMs", propertyOnly, "60000", millis(&t.ContainerCheckInterval, decoded, 1)),
		row("znode.container.maxPerMinute", propertyOnly, "10000", count(&t.ContainerMaxPerMinute, decoded, 1)),
		row("znode.container.maxNeverUsedIntervalMs", propertyOnly, "0", span(&t.ContainerMaxNeverUsed, decoded, time.Millisecond, 0)),
	}
}

func (l *loader) ensembleSettings() []setting {
	e := &l.Ensemble
	roles := map[string]string{"participant": "participant", "observer": "observer"}
	return []setting{
		row("initLimit", fileOnly, "", count(&e.InitLimit, decimal, anyNegative)),
		row("syncLimit", fileOnly, "", count(&e.SyncLimit, decimal, anyNegative)),
		row("connectToLearnerMasterLimit", fileOnly, "", count(&e.ConnectToLearnerMasterLimit, decimal, anyNegative)),
		row("zabkeeper.heartbeatMs", fileOrProperty, "50", heartbeat(&e.Heartbeat)),
		row("standaloneEnabled", fileOnly, "true", boolean(&e.StandaloneEnabled)),
		row("reconfigEnabled", fileOnly, "false", boolean(&e.ReconfigEnabled)),
		row("dynamicConfigFile", fileOnly, "", path(&l.dynamicFile)),
		row("peerType", fileOnly, "", choice(&l.peerType, "participant or observer", roles)),
		row("electionAlg", fileOnly, "3", choice(new(int), "3, the only algorithm", map[string]int{"3": 3})),
		row("leaderServes", fileOrProperty, "yes", onlyWord(&e.LeaderServes, "no")),
		row("readonlymode.enabled", propertyOnly, "false", boolean(&e.ReadOnlyMode)),
		row("observerMasterPort", fileOnly, "", number(&e.ObserverMasterPort, decimal, 1, anyNegative, math.MaxUint16)),
		row("quorumListenOnAllIPs", fileOnly, "false", boolean(&e.ListenOnAllIPs)),
		row("cnxTimeout", fileOrProperty, "5000", millis(&e.CnxTimeout, decimal, 0)),
		row("quorumCnxnTimeoutMs", fileOrProperty, "-1", millis(&e.QuorumCnxnTimeout, decoded, anyNegative)),
		row("electionPortBindRetry", fileOrProperty, "3", count(&e.BindRetries, decoded, 0)),
		row("tcpKeepAlive", fileOrProperty, "false", boolean(&e.KeepAlive)),
		row("multiAddress.enabled", fileOrProperty, "false", boolean(&e.MultiAddress)),
	}
}

func (l *loader) monitoringSettings() []setting {
	levels := map[string]string{"debug": "debug", "info": "info", "warn": "warn", "error": "error"}
	return []setting{
		row("4lw.commands.whitelist", fileOrProperty, "srvr", list(&l.Whitelist)),
		row("zabkeeper.logLevel", fileOrProperty, "", choice(&l.LogLevel, "debug, info, warn or error", levels)),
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
