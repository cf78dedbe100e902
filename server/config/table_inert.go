package config

import (
	"slices"
	"strings"
)

// rows makes a setting of each name in a list parted by blanks.
func rows(c class, from source, set setter, names string) []setting {
	var out []setting
	for name := range strings.FieldsSeq(names) {
		out = append(out, setting{name: name, source: from, set: set, class: c})
	}
	return out
}

// refusedSettings are those that decide who may connect or what a quorum is, and
// that ZabKeeper does not implement.
func refusedSettings() []setting {
	const (
		tls      = "TLS yet"
		sasl     = "SASL yet"
		kerberos = "Kerberos yet"
		peers    = "authentication between servers yet"
	)
	var out []setting
	refuse := func(feature string, from source, names string, harmless ...string) {
		out = append(out, rows(refused, from, unsupported(feature, harmless...), names)...)
	}
	refuse(tls, fileOnly, "secureClientPort secureClientPortAddress")
	refuse(tls, fileOnly, "sslQuorum portUnification sslQuorumReloadCertFiles", "false")
	refuse(tls, fileOrFlag, "client.portUnification client.certReload", "false")
	refuse(tls, fileOrFlag, "ssl.authProvider", "x509")
	refuse(tls, fileOrFlag, "X509AuthenticationProvider.superUser")
	for _, prefix := range []string{"ssl.", "ssl.quorum."} {
		both := func(names string, harmless ...string) {
			refuse(tls, fileOrFlag, prefix+strings.ReplaceAll(names, " ", " "+prefix), harmless...)
		}
		both("keyStore.* trustStore.* enabledProtocols ciphersuites context.supplier.class")
		both("protocol", "TLSv1.3", "TLSv1.2")
		both("clientAuth", "need", "none")
		both("crl ocsp", "false")
		both("handshakeDetectionTimeoutMillis", "5000")
		both("hostnameVerification", "true", "false")
	}
	refuse(tls, fileOrFlag, "ssl.clientHostnameVerification ssl.allowReverseDnsLookup", "false")
	refuse(tls, fileOrFlag, "ssl.quorum.clientHostnameVerification ssl.quorum.allowReverseDnsLookup fips-mode", "true", "false")
	refuse(tls, fileOnly, "metricsProvider.httpsPort metricsProvider.ssl.*")

	refuse(sasl, flagOnly, "java.security.auth.login.config")
	refuse(sasl, fileOrFlag, "sasl.serverconfig", "Server")
	refuse(sasl, fileOrFlag, "sessionRequireClientSASLAuth allowSaslFailedClients", "false")
	refuse(sasl, fileOrFlag, "superUser* SASLAuthenticationProvider.superPassword letAnySaslUserDoX")
	refuse("the ensemble scheme yet", fileOrFlag, "ensembleAuthName")

	refuse(kerberos, fileOrFlag, `kerberos.removeHostFromPrincipal kerberos.removeRealmFromPrincipal
		kerberos.canonicalizeHostNames requireKerberosConfig`, "false")
	refuse(kerberos, fileOrFlag, "kerberos.minReLoginTimeMs", "60000")
	refuse(kerberos, fileOrFlag, "security.auth_to_local", "DEFAULT")
	refuse(kerberos, fileOrFlag, "kinit server.realm")
	refuse(kerberos, flagOnly, "java.security.krb5.conf")
	refuse(kerberos, flagOnly, "sun.security.jgss.native", "false")

	refuse(peers, fileOnly, "quorum.auth.enableSasl quorum.auth.learnerRequireSasl quorum.auth.serverRequireSasl", "false")
	refuse(peers, fileOnly, "quorum.auth.learner.saslLoginContext", "QuorumLearner")
	refuse(peers, fileOnly, "quorum.auth.server.saslLoginContext", "QuorumServer")
	refuse(peers, fileOnly, "quorum.auth.kerberos.servicePrincipal", "zkquorum/localhost")

	refuse("an audit log yet", fileOrFlag, "audit.enable", "false")
	refuse("an audit log yet", fileOrFlag, "audit.impl.class", "org.apache.zookeeper.audit.Slf4jAuditLogger")
	refuse("HTTPS on the admin port yet", fileOrFlag, "admin.portUnification admin.forceHttps admin.needClientAuth", "false")
	refuse("identities from X-Forwarded-For", fileOrFlag, "IPAuthenticationProvider.usexforwardedfor", "false")
	refuse("oracle quorums", fileOnly, "oraclePath")
	return out
}

// tuningSettings adjust parts of Apache's implementation that ZabKeeper does not
// have. Their values are not checked.
func tuningSettings() []setting {
	return slices.Concat(
		rows(tuning, fileOrFlag, nil, `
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
			messageTracker.* pathStats.* jmx.log4j.* log.dir log.file
			client.secure clientCnxnSocket disableAutoWatchReset request.timeout sasl.client* server.principal
			testingonly.initialZxid test.allowDiscontinuousProposals controllerPort requireClientAuthScheme`),
		rows(tuning, fileOnly, nil, `
			syncEnabled quorum.cnxn.threads.size jvm.pause.* metricsProvider.exportJvmInfo metricsProvider.numWorkerThreads
			metricsProvider.maxQueueSize metricsProvider.workerShutdownTimeoutMs`),
		rows(tuning, flagOnly, nil, "leader.nodelay follower.nodelay"),
	)
}
