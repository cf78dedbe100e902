package config

import (
	"crypto"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func apacheDefaults() *Config {
	return &Config{
		File: "zoo.cfg", ID: 1, Standalone: true, Membership: quorum.Alone(1), TickTime: 3 * time.Second,
		Client: Client{
			Addr: "0.0.0.0:2181", MaxClientCnxns: 60, SessionlessTimeout: 10 * time.Second,
			OutstandingLimit: 1000, MaxBuffer: 0xfffff, MaxBufferExtra: 0xfffff,
		},
		Session: Session{MinTimeout: 6 * time.Second, MaxTimeout: time.Minute, SecretPasswords: true},
		Storage: Storage{
			DataDir: "data", DataLogDir: "data", CreateDirs: true, CreateDB: true, ForceSync: true, FsyncWarning: time.Second,
			PreAllocSize: 64 << 20, SnapCount: 100000, SnapSizeLimit: 4 << 30, SnapRetainCount: 3,
		},
		Tree:   Tree{Digest: true, CloseSessionTxn: true, ContainerCheckInterval: time.Minute, ContainerMaxPerMinute: 10000},
		Auth:   Auth{DigestEnabled: true, DigestAlg: crypto.SHA1},
		SASL:   SASL{ServicePrincipal: "zkquorum/localhost", Krb5Conf: "/etc/krb5.conf", AuthToLocal: "DEFAULT"},
		Secure: Secure{DetectionTimeout: 5 * time.Second},
		Limits: Limits{
			QueuedBytes: 128 << 20, QueuedBytesPerClient: 64 << 20, ReplyBytes: 1 << 30, Watches: 1 << 20,
			WatchesPerClient: 2_000_000, Identities: 1024, PathDepth: 1024,
		},
		Admin: Admin{
			Addr: "0.0.0.0:8080", CommandURL: "/commands", IdleTimeout: 30 * time.Second, RateLimit: 5 * time.Minute, Snapshot: true, Restore: true,
		},
		Ensemble: Ensemble{
			StandaloneEnabled: true, LeaderServes: true, CnxTimeout: 5 * time.Second,
			BindRetries: 3, Heartbeat: 50 * time.Millisecond,
		},
		Whitelist: Whitelist{"srvr"},
	}
}

// parseWords adds to the minimal file. Each word is a flag or a line.
func parseWords(words string) (*Config, error) {
	text, flags := minimal, []string(nil)
	for word := range strings.FieldsSeq(words) {
		if strings.HasPrefix(word, "-") {
			flags = append(flags, word)
		} else {
			text += word + "\n"
		}
	}
	return parseText("zoo.cfg", []byte(text), flags)
}

var effects = map[string]func(*Config){
	"":                                   func(*Config) {},
	"clientPort=0":                       func(c *Config) { c.Client.Addr = "0.0.0.0:0" },
	"clientPortAddress=::1":              func(c *Config) { c.Client.Addr = "[::1]:2181" },
	"clientPortAddress=[::1]":            func(c *Config) { c.Client.Addr = "[::1]:2181" },
	"-Djava.net.preferIPv4Stack=true":    func(c *Config) { c.Client.IPv4Only = true },
	"minSessionTimeout=0":                func(c *Config) { c.Session.MinTimeout = time.Millisecond },
	"clientPortListenBacklog=9":          func(c *Config) { c.Client.Backlog = 9 },
	"maxClientCnxns=010":                 func(c *Config) { c.Client.MaxClientCnxns = 10 },
	"maxCnxns=010":                       func(c *Config) { c.Client.MaxCnxns = 8 },
	"clientTcpKeepAlive=TRUE":            func(c *Config) { c.Client.KeepAlive = true },
	"nio.sessionlessCnxnTimeout=1000":    func(c *Config) { c.Client.SessionlessTimeout = time.Second },
	"globalOutstandingLimit=9":           func(c *Config) { c.Client.OutstandingLimit = 9 },
	"-Djute.maxbuffer=0x400000":          func(c *Config) { c.Client.MaxBuffer, c.Client.MaxBufferExtra = 4<<20, 4<<20 },
	"jute.maxbuffer.extrasize=#10":       func(c *Config) { c.Client.MaxBufferExtra = 1024 },
	"zabkeeper.sessionPasswords=apache":  func(c *Config) { c.Session.SecretPasswords = false },
	"minSessionTimeout=1000":             func(c *Config) { c.Session.MinTimeout = time.Second },
	"maxSessionTimeout=7000":             func(c *Config) { c.Session.MaxTimeout = 7 * time.Second },
	"localSessionsEnabled=true":          func(c *Config) { c.Session.Local = true },
	"localSessionsUpgradingEnabled=true": func(c *Config) { c.Session.LocalUpgrading = true },
	"tickTime=50 minSessionTimeout=-1 maxSessionTimeout=-1": func(c *Config) {
		c.TickTime, c.Session.MinTimeout, c.Session.MaxTimeout = 50*time.Millisecond, 100*time.Millisecond, time.Second
	},

	"dataLogDir=log":                 func(c *Config) { c.Storage.DataLogDir = "log" },
	"datadir.autocreate=false":       func(c *Config) { c.Storage.CreateDirs = false },
	"db.autocreate=false":            func(c *Config) { c.Storage.CreateDB = false },
	"forceSync=no":                   func(c *Config) { c.Storage.ForceSync = false },
	"forceSync=true skipACL=false":   func(*Config) {},
	"fsync.warningthresholdms=0":     func(c *Config) { c.Storage.FsyncWarning = 0 },
	"preAllocSize=2":                 func(c *Config) { c.Storage.PreAllocSize = 2048 },
	"txnLogSizeLimitInKb=2":          func(c *Config) { c.Storage.LogSizeLimit = 2048 },
	"snapCount=9":                    func(c *Config) { c.Storage.SnapCount, c.Storage.snapCountGiven = 9, true },
	"snapSizeLimitInKb=-1":           func(c *Config) { c.Storage.SnapSizeLimit, c.Storage.snapSizeGiven = 0, true },
	"snapshot.compression.method=GZ": func(c *Config) { c.Storage.Compression = "gz" },
	"snapshot.trust.empty=true":      func(c *Config) { c.Storage.TrustEmptySnapshot = true },
	"autopurge.purgeInterval=2":      func(c *Config) { c.Storage.PurgeInterval = 2 * time.Hour },
	"autopurge.purgeInterval=0":      func(c *Config) { c.Storage.NeverPurge = true },
	"autopurge.snapRetainCount=9":    func(c *Config) { c.Storage.SnapRetainCount = 9 },

	"digest.enabled=false":                          func(c *Config) { c.Tree.Digest = false },
	"closeSessionTxn.enabled=false":                 func(c *Config) { c.Tree.CloseSessionTxn = false },
	"extendedTypesEnabled=true":                     func(c *Config) { c.Tree.ExtendedTypes = true },
	"emulate353TTLNodes=true":                       func(c *Config) { c.Tree.Emulate353TTL = true },
	"enforceQuota=true":                             func(c *Config) { c.Tree.EnforceQuota = true },
	"-Dznode.container.checkIntervalMs=1000":        func(c *Config) { c.Tree.ContainerCheckInterval = time.Second },
	"-Dznode.container.maxPerMinute=9":              func(c *Config) { c.Tree.ContainerMaxPerMinute = 9 },
	"-Dznode.container.maxNeverUsedIntervalMs=1000": func(c *Config) { c.Tree.ContainerMaxNeverUsed = time.Second },

	"skipACL=yes":                                                func(c *Config) { c.Auth.SkipACL = true },
	"zabkeeper.openReconfig=true":                                func(c *Config) { c.Auth.OpenReconfig = true },
	"enableEagerACLCheck=true":                                   func(c *Config) { c.Auth.EagerACLCheck = true },
	"DigestAuthenticationProvider.enabled=false":                 func(c *Config) { c.Auth.DigestEnabled = false },
	"DigestAuthenticationProvider.digestAlg=SHA3-256":            func(c *Config) { c.Auth.DigestAlg = crypto.SHA3_256 },
	"zabkeeper.logLevel=WARN":                                    func(c *Config) { c.LogLevel = "warn" },
	"-Dzookeeper.DigestAuthenticationProvider.superDigest=a:b=":  func(c *Config) { c.Auth.SuperDigest = "a:b=" },
	"enforce.auth.enabled=true enforce.auth.schemes=ip,digest":   func(c *Config) { c.Auth.EnforceSchemes = []string{"ip", "digest"} },
	"authProvider.1=" + authPackage + "IPAuthenticationProvider": func(*Config) {},
	"DigestAuthenticationProvider.enabled=false authProvider.x=" + authPackage + "DigestAuthenticationProvider": func(*Config) {},

	"authProvider.1=" + authPackage + "SASLAuthenticationProvider": func(c *Config) { c.Auth.SASL = true },
	"superUser=a superUser.2=b letAnySaslUserDoX=c":                func(c *Config) { c.Auth.SASLSuperUsers, c.Auth.AnySASLUser = []string{"a", "b"}, "c" },
	"audit.enable=true -Dzookeeper.log.dir=logs":                   func(c *Config) { c.Auth.Audit, c.Auth.AuditDir = true, "logs" },
	"sslQuorum=true portUnification=true":                          func(*Config) {}, // A standalone server has no peers.

	"initLimit=9":                   func(c *Config) { c.Ensemble.InitLimit, c.Ensemble.ConnectToLearnerMasterLimit = 9, 9 },
	"syncLimit=2":                   func(c *Config) { c.Ensemble.SyncLimit, c.Ensemble.QuorumCnxnTimeout = 2, 6*time.Second },
	"connectToLearnerMasterLimit=9": func(c *Config) { c.Ensemble.ConnectToLearnerMasterLimit = 9 },
	"reconfigEnabled=true":          func(c *Config) { c.Ensemble.ReconfigEnabled = true },
	"zabkeeper.heartbeatMs=0":       func(c *Config) { c.Ensemble.Heartbeat = 0 },
	"zabkeeper.heartbeatMs=10":      func(c *Config) { c.Ensemble.Heartbeat = 10 * time.Millisecond },
	"leaderServes=no":               func(c *Config) { c.Ensemble.LeaderServes = false },
	"-Dreadonlymode.enabled=true":   func(c *Config) { c.Ensemble.ReadOnlyMode, c.Whitelist = true, Whitelist{"srvr", "isro"} },
	"observerMasterPort=9":          func(c *Config) { c.Ensemble.ObserverMasterPort = 9 },
	"quorumListenOnAllIPs=true":     func(c *Config) { c.Ensemble.ListenOnAllIPs = true },
	"cnxTimeout=1000":               func(c *Config) { c.Ensemble.CnxTimeout = time.Second },
	"quorumCnxnTimeoutMs=1000":      func(c *Config) { c.Ensemble.QuorumCnxnTimeout = time.Second },
	"electionPortBindRetry=0":       func(c *Config) { c.Ensemble.BindRetries = 0 },
	"tcpKeepAlive=true":             func(c *Config) { c.Ensemble.KeepAlive = true },
	"multiAddress.enabled=true":     func(c *Config) { c.Ensemble.MultiAddress = true },

	"4lw.commands.whitelist=ruok,":                    func(c *Config) { c.Whitelist = Whitelist{"ruok", "srvr"} },
	"4lw.commands.whitelist":                          func(*Config) {},
	"metricsProvider.className=" + nullProvider:       func(*Config) {},
	"metricsProvider.className=" + prometheusProvider: func(c *Config) { c.Metrics.Addr = "0.0.0.0:7000" },
	"metricsProvider.httpHost=h metricsProvider.httpPort=0 metricsProvider.className=" + prometheusProvider: func(c *Config) {
		c.Metrics.Addr = "h:0"
	},

	"admin.enableServer=false admin.serverPort=1": func(c *Config) { c.Admin.Addr = "" },
	"admin.serverAddress=::1 admin.serverPort=1":  func(c *Config) { c.Admin.Addr = "[::1]:1" },
	"admin.commandURL=/zk/":                       func(c *Config) { c.Admin.CommandURL = "/zk" },
	"admin.idleTimeout=-1":                        func(c *Config) { c.Admin.IdleTimeout = 0 },
	"admin.rateLimiterIntervalInMS=1000":          func(c *Config) { c.Admin.RateLimit = time.Second },
	"admin.snapshot.enabled=false":                func(c *Config) { c.Admin.Snapshot = false },
	"admin.restore.enabled=false":                 func(c *Config) { c.Admin.Restore = false },
	"admin.page.treeBrowser=true":                 func(c *Config) { c.Admin.TreeBrowser = true },

	"-Xmx1g -server -XX:+UseG1GC -Dcom.sun.management.jmxremote -Dzookeeper.root.logger=INFO -D": func(*Config) {},
	"electionAlg=3": func(*Config) {},
	"sslQuorum=False audit.enable=false ssl.clientAuth=need fips-mode=false": func(*Config) {},
}

func TestEachSettingChangesItsFieldAndNoOther(t *testing.T) {
	for words, change := range effects {
		want := apacheDefaults()
		change(want)
		if got, err := parseWords(words); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", words, err, got, want)
		}
	}
}

func TestWrongSettings(t *testing.T) {
	for words, want := range map[string]string{
		"tickTime=0":                       "zoo.cfg:3: tickTime: 0 is too small",
		"tickTime=2s":                      `zoo.cfg:3: tickTime: "2s" is not a whole number`,
		`tickTime=2000\u0020#ms`:           "a comment needs a line of its own",
		"tickTime":                         `tickTime: "" is not a whole number`,
		"tickTime=0x10":                    "not a whole number",
		"tickTime=99999999999999999999":    "too large",
		"clientPort=65536":                 "clientPort: 65536 is too large",
		"clientPortAddress=h:2181":         "without a port",
		"dataDir=":                         "zoo.cfg:3: dataDir: the path is empty",
		`dataDir=C:\temp`:                  "write a backslash as",
		"minSessionTimeout=60001":          "zoo.cfg:3: minSessionTimeout: the minimum session timeout, 60001 ms, is above",
		"maxSessionTimeout=5999":           "zoo.cfg:3: maxSessionTimeout: the minimum",
		"initLimit=2000000000":             "initLimit: 2000000000 ticks are more than",
		"autopurge.purgeInterval=99999999": "too large",
		"zabkeeper.heartbeatMs=9":          "the least is 10, or 0 to turn heartbeats off",
		"zabkeeper.heartbeatMs=-1":         "the least is 10, or 0",
		"zabkeeper.heartbeatMs=251":        "the most is 250",
		"electionAlg=0":                    `electionAlg: "0" is not 3`,
		"peerType=voter":                   "not participant or observer",
		"reconfigEnabled=yes":              "not true or false",
		"admin.commandURL=commands":        "not a path such as /commands",
		"enforce.auth.enabled=true":        "needs enforce.auth.schemes",
		"oraclePath=/o":                    "zoo.cfg:3: oraclePath: ZabKeeper does not support oracle quorums",
		"secureClientPort=2281":            "ssl.keyStore.location: not set, and TLS is on",
		"secureClientPortAddress=h":        "needs secureClientPort",
		"admin.forceHttps=true":            "ssl.quorum.keyStore.location: not set",
		"client.portUnification=true ssl.keyStore.type=BCFKS": "not JKS, PKCS12 or PEM",
		"zabkeeper.maxQueuedBytes=2000000":                    "four times jute.maxbuffer",
		"security.auth_to_local=RULE:":                        "is not DEFAULT or RULE",
		"quorum.auth.learnerRequireSasl=true":                 "needs quorum.auth.enableSasl",
		"quorum.auth.serverRequireSasl=true":                  "needs quorum.auth.learnerRequireSasl",
		"tickTime=x clientPort=y":                             "not a whole number\nzoo.cfg:3: tickTime",

		"-Djava.security.auth.login.config=/j":                                                             "-Djava.security.auth.login.config: open /j",
		"DigestAuthenticationProvider.digestAlg=crc":                                                       "not a known hash",
		"authProvider.1=com.example.Provider":                                                              `authProvider.1: ZabKeeper does not support the provider "com.example.Provider"`,
		"authProvider.1=" + authPackage + "KeyAuthenticationProvider":                                      "does not support the provider",
		"enforce.auth.enabled=true enforce.auth.schemes=digest,sasl":                                       "the scheme sasl is off; authProvider.sasl=",
		"enforce.auth.enabled=true enforce.auth.schemes=digest DigestAuthenticationProvider.enabled=false": "the scheme digest is off",
	} {
		_, err := parseWords(words)
		wantError(t, err, want)
	}
	for text, want := range map[string]string{
		"":                               "zoo.cfg: dataDir: not set",
		"datadir=a":                      `zoo.cfg: dataDir: not set; line 1 has "datadir"`,
		"dataDir=a\nclientPortAddress=h": "zoo.cfg:2: clientPortAddress: needs clientPort",
	} {
		_, err := parseText("zoo.cfg", []byte(text), nil)
		wantError(t, err, want)
	}
}

func TestWarnings(t *testing.T) {
	for words, want := range map[string]string{
		"colour=red colour=blue":       "zoo.cfg:4: colour: unknown setting, ignored",
		"ticktime=1":                   "did you mean tickTime?",
		"zookeeper.forceSync=no":       "did you mean forceSync?",
		`a\u001b[2J=1`:                 `"a\x1b[2J": unknown`,
		`\u00a0forceSync=no`:           "it has a no-break space",
		"jute.maxbuffer=1":             "pass it as -Djute.maxbuffer",
		"-Dzookeeper.jute.maxbuffer=1": "the flag is -Djute.maxbuffer",
		"-DskipACL=yes":                "the flag is -Dzookeeper.skipACL",
		"-Dzookeeper.tickTime=1":       "set tickTime in zoo.cfg",
		"commitLogCount=9":             "commitLogCount: accepted, but has no effect",
		"-Dzookeeper.netty.x=1":        "-Dzookeeper.netty.x: accepted, but has no effect",
		"requireClientAuthScheme=sasl": "sessionRequireClientSASLAuth",
		"autopurge.snapRetainCount=1":  "raised to its minimum, 3",
		"metricsProvider.httpPort=1":   "without metricsProvider.className",
		"enforce.auth.schemes=sasl":    "without enforce.auth.enabled",
	} {
		c, err := parseWords(words)
		must(t, err)
		if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], want) {
			t.Errorf("%s: got %q, want one with %q", words, c.Warnings, want)
		}
		if c.Warnings = nil; !reflect.DeepEqual(c, apacheDefaults()) {
			t.Errorf("%s has an effect: %+v", words, c)
		}
	}
}

func TestEveryRefusedSettingStopsTheStartByName(t *testing.T) {
	files{"jaas.conf": "Server { " + krb5Module + " required; };"}.enter(t)
	for _, s := range refusedSettings() {
		name := strings.Replace(s.name, "*", "x", 1)
		forms := map[scope][]string{fileOnly: {name}, propertyOnly: {"-D" + name}, fileOrProperty: {name, "-Dzookeeper." + name}}
		for _, key := range forms[s.scope] {
			_, err := parseWords(withJAAS + "client.portUnification=true " + key + "=x")
			if featureOf(&s) == kerberized {
				_, err = parseWords(withJAAS + key + "=x")
			}
			wantError(t, err, ": "+key+": ")
		}
	}
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	for _, name := range []string{
		"DigestAuthenticationProvider.superDigest", "SASLAuthenticationProvider.superPassword",
		"ssl.keyStore.password", "ssl.quorum.trustStore.password", "ssl.keystore.password",
	} {
		for _, form := range []string{"%s=hunter2", `%s=hunter2\u`, "zookeeper.%s=hunter2", "-Dzookeeper.%s=hunter2", "-D%s=hunter2"} {
			c, err := parseWords(fmt.Sprintf(form, name))
			said := fmt.Sprint(err)
			if err == nil {
				said = fmt.Sprint(c.Warnings)
			}
			if strings.Contains(said, "hunter2") {
				t.Errorf("a message has the secret: %s", said)
			}
		}
	}
}

func TestWhitelist(t *testing.T) {
	c := parse(t, minimal+"4lw.commands.whitelist = ruok ,\u00a0mntr,stat conf")
	if w := c.Whitelist; !w.Allows("mntr") || !w.Allows("ruok") || w.Allows("stat") || w.Allows("isro") {
		t.Errorf("the whitelist is %q", w)
	}
	if !slices.ContainsFunc(c.Warnings, func(w string) bool { return strings.Contains(w, `"stat conf" is not a four-letter word`) }) {
		t.Errorf("the warnings are %q", c.Warnings)
	}
	if !parse(t, minimal+"4lw.commands.whitelist=*").Whitelist.Allows("wchp") {
		t.Error("* does not allow everything")
	}
}

func TestEveryDigestAlgIsLinkedIn(t *testing.T) {
	for _, name := range []string{"MD5", "SHA", "SHA-256", "SHA-512/256", "SHA3-512"} {
		if !parse(t, minimal+"DigestAuthenticationProvider.digestAlg="+name).Auth.DigestAlg.Available() {
			t.Errorf("%s is not available", name)
		}
	}
}

func TestASnapshotLimitIsNoDefaultOnceAnybodyHasSetIt(t *testing.T) {
	changed := parse(t, minimal)
	changed.Storage.SnapCount = 9
	for name, c := range map[string]struct {
		config      *Config
		count, size bool
	}{
		"nobody":                 {parse(t, minimal), true, true},
		"zoo.cfg, to the same":   {parse(t, minimal+"snapCount=100000"), false, true},
		"a property":             {parse(t, minimal, "-Dzookeeper.snapSizeLimitInKb=4194304"), true, false},
		"a value that is wrong":  {parse(t, minimal+"snapCount=many"), true, true},
		"a Go program, later on": {changed, false, true},
	} {
		if count, size := SnapshotDefaults(&c.config.Storage); count != c.count || size != c.size {
			t.Errorf("set by %s: the count is a default: %v; the size: %v", name, count, size)
		}
	}
}
