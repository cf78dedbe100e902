package config

import (
	"slices"
	"strings"
)

// rows makes a setting of each of the names, which are separated by blanks.
func rows(c class, from scope, set setter, names string) []setting {
	var out []setting
	for name := range strings.FieldsSeq(names) {
		out = append(out, setting{name: name, scope: from, set: set, class: c})
	}
	return out
}

// refusedSettings decide who may connect or what a quorum is, and ZabKeeper does not implement
// them. Ignoring them could let a stranger in, so they stop the start.
func refusedSettings() []setting {
	var out []setting
	refuse := func(feature string, from scope, names string, harmless ...string) {
		out = append(out, rows(refused, from, unsupported(feature, harmless...), names)...)
	}
	refuse("revocation checks", fileOrProperty, "ssl.crl ssl.ocsp ssl.quorum.crl ssl.quorum.ocsp", "false")
	refuse("revocation checks", propertyOnly, "com.sun.net.ssl.checkRevocation", "false")
	refuse("Java classes", fileOrProperty, "ssl.context.supplier.class ssl.quorum.context.supplier.class")
	refuse("Java classes", fileOrProperty, "ssl.authProvider", "x509")
	refuse("Java classes", fileOrProperty, "audit.impl.class", "org.apache.zookeeper.audit.Slf4jAuditLogger")
	refuse("TLS on the metrics port", fileOnly, "metricsProvider.httpsPort metricsProvider.ssl.*")
	refuse("looking up the names in principals", fileOrProperty, "kerberos.canonicalizeHostNames", "false")
	refuse("naming the realm apart from krb5.conf", fileOrProperty, "server.realm")
	refuse("naming the realm apart from krb5.conf", propertyOnly, "java.security.krb5.realm java.security.krb5.kdc")
	refuse("the system's GSSAPI library", propertyOnly, "sun.security.jgss.native", "false")
	refuse("identities from X-Forwarded-For", fileOrProperty, "IPAuthenticationProvider.usexforwardedfor", "false")
	refuse("oracle quorums", fileOnly, "oraclePath")
	return out
}

// tuningSettings adjust parts of Apache's implementation that ZabKeeper does not
// have. Their values are not checked.
func tuningSettings() []setting {
	return slices.Concat(
		rows(tuning, fileOrProperty, nil, `
			serverCnxnFactory nio.numSelectorThreads nio.numWorkerThreads nio.directBufferBytes nio.shutdownTimeout
			netty.* ssl.sslProvider admin.httpVersion
			commitProcessor.* flushDelay maxWriteQueuePollTime maxBatchSize intBufferStartingSizeBytes
			maxResponseCacheSize maxGetChildrenResponseCacheSize
			request_throttle* request_stale_* throttled_op_wait_time largeRequestMaxBytes largeRequestThreshold
			connection_throttle_*
			commitLogCount snapshotSizeFactor forceSnapshotSync leader.maxConcurrentSnapSyncs leader.maxConcurrentDiffSyncs
			leader.maxTimeToWaitForEpoch leader.ackLoggingFrequency leader.closeSocketAsync
			forward_learner_requests_to_commit_processor_disabled
			leaderConnectDelayDuringRetryMs learner.asyncSending learner.closeSocketAsync
			follower.skipLearnerRequestToNextProcessor observer.reconnectDelayMs observer.election.DelayMs
			observerMaster.sizeLimit fastleader.*
			observer.syncEnabled multiAddress.reachabilityCheck* serializeLastProcessedZxid.enabled
			watchManagerName watcherClean* maxInProcessingDeadWatchers bitHashCacheSize
			messageTracker.* pathStats.* jmx.log4j.* log.file
			kinit kerberos.minReLoginTimeMs ssl.handshakeDetectionTimeoutMillis
			client.secure clientCnxnSocket disableAutoWatchReset request.timeout sasl.client* server.principal
			testingonly.initialZxid test.allowDiscontinuousProposals controllerPort requireClientAuthScheme`),
		rows(tuning, fileOnly, nil, `
			syncEnabled quorum.cnxn.threads.size jvm.pause.* metricsProvider.exportJvmInfo metricsProvider.numWorkerThreads
			metricsProvider.maxQueueSize metricsProvider.workerShutdownTimeoutMs`),
		rows(tuning, propertyOnly, nil, "leader.nodelay follower.nodelay"),
	)
}
