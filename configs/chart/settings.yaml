# What the value `settings` may have. A test compares this file with docs/reference/configuration.md.

# The first pattern that matches a setting says why it is refused.
refused:
  - match: (?i)(password|superDigest)$
    because: would put a password into a ConfigMap. Passwords come from the Secrets named under admin, sasl and tls
  - match: ^forceSync$
    because: would let a crash lose acknowledged writes
  - match: ^leaderServes$
    because: would keep the leader's pod from becoming ready
  - match: ^(server|group|weight)\.|^(dynamicConfigFile|standaloneEnabled|peerType|electionAlg|quorumListenOnAllIPs|observerMasterPort|multiAddress\.enabled)$
    because: belongs to the chart, which makes the membership from replicaCount and observers.replicaCount
  - match: ^(dataDir|dataLogDir|datadir\.autocreate)$
    because: belongs to the chart. Use persistence and logVolume
  - match: ^(client|secureClient)Port(Address)?$|^metricsProvider\.|^admin\.(enableServer|serverAddress|serverPort|forceHttps|portUnification|needClientAuth)$
    because: belongs to the chart, whose probes and Services depend on it. Use ports
  - match: ^ssl\.(quorum\.)?(keyStore\.|trustStore\.|clientAuth$)|^(sslQuorum|sslQuorumReloadCertFiles|portUnification|client\.certReload|client\.portUnification)$
    because: belongs to the chart. Use tls
  - match: ^(quorum\.auth|kerberos|java\.security)\.|^(sasl\.serverconfig|sessionRequireClientSASLAuth|requireKerberosConfig|security\.auth_to_local|authProvider\.sasl)$
    because: belongs to the chart. Use sasl
  - match: ^DigestAuthenticationProvider\.enabled$
    because: belongs to the chart, whose Jobs log in with that scheme

# These go into zoo.cfg. A * stands for any ending.
file:
  - 4lw.commands.whitelist
  - DigestAuthenticationProvider.digestAlg
  - X509AuthenticationProvider.superUser
  - admin.commandURL
  - admin.idleTimeout
  - admin.page.treeBrowser
  - admin.rateLimiterIntervalInMS
  - admin.restore.enabled
  - admin.snapshot.enabled
  - allowSaslFailedClients
  - audit.enable
  - authProvider.*
  - autopurge.purgeInterval
  - autopurge.snapRetainCount
  - clientPortListenBacklog
  - clientTcpKeepAlive
  - closeSessionTxn.enabled
  - cnxTimeout
  - connectToLearnerMasterLimit
  - db.autocreate
  - digest.enabled
  - electionPortBindRetry
  - emulate353TTLNodes
  - enableEagerACLCheck
  - enforce.auth.enabled
  - enforce.auth.schemes
  - enforceQuota
  - ensembleAuthName
  - extendedTypesEnabled
  - fips-mode
  - fsync.warningthresholdms
  - globalOutstandingLimit
  - initLimit
  - jute.maxbuffer.extrasize
  - letAnySaslUserDoX
  - localSessionsEnabled
  - localSessionsUpgradingEnabled
  - log.dir
  - maxClientCnxns
  - maxCnxns
  - maxSessionTimeout
  - minSessionTimeout
  - nio.sessionlessCnxnTimeout
  - preAllocSize
  - quorumCnxnTimeoutMs
  - reconfigEnabled
  - skipACL
  - snapCount
  - snapSizeLimitInKb
  - snapshot.compression.method
  - snapshot.trust.empty
  - ssl.allowReverseDnsLookup
  - ssl.ciphersuites
  - ssl.clientHostnameVerification
  - ssl.enabledProtocols
  - ssl.hostnameVerification
  - ssl.protocol
  - ssl.quorum.allowReverseDnsLookup
  - ssl.quorum.ciphersuites
  - ssl.quorum.clientHostnameVerification
  - ssl.quorum.enabledProtocols
  - ssl.quorum.handshakeDetectionTimeoutMillis
  - ssl.quorum.hostnameVerification
  - ssl.quorum.protocol
  - superUser*
  - syncLimit
  - tcpKeepAlive
  - tickTime
  - txnLogSizeLimitInKb
  - zabkeeper.heartbeatMs
  - zabkeeper.logLevel
  - zabkeeper.maxIdentities
  - zabkeeper.maxPathDepth
  - zabkeeper.maxQueuedBytes
  - zabkeeper.maxQueuedBytesPerClient
  - zabkeeper.maxReplyBytes
  - zabkeeper.maxWatches
  - zabkeeper.maxWatchesPerClient
  - zabkeeper.openReconfig
  - zabkeeper.sessionPasswords

# These are read only as -D flags.
property:
  - java.net.preferIPv4Stack
  - jute.maxbuffer
  - readonlymode.enabled
  - znode.container.checkIntervalMs
  - znode.container.maxNeverUsedIntervalMs
  - znode.container.maxPerMinute
