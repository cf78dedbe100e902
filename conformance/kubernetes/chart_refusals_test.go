//go:build apps

package kubernetes

import (
	"strings"
	"testing"
)

func TestChartRefuses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ values, words string }{
		// The schema.
		{"replicas: 3", "'replicas' not allowed"},
		{"tls: {client: require}", "'client' not allowed"},
		{"resources: {limit: {memory: 1Gi}}", "'limit' not allowed"},
		{"resources: {limits: {mem: 1Gi}}", "'mem'"},
		{"networkPolicy: {adminFrom: [{podselector: {}}]}", "'podselector' not allowed"},
		{"podSecurityContext: {runAsNonRoot: false}", "'runAsNonRoot' not allowed"},
		{"tls: {peers: true}", "must be one of 'none', 'accept', 'use', 'require'"},
		{"replicaCount: three", "want integer"},
		{"persistence: {size: 10}", "/persistence/size"},
		{"persistence: {dataDir: \"/data\\nforceSync=no\"}", "/persistence/dataDir"},
		{"backup: {keep: 0}", "/backup/keep"},
		{"tls: null", "missing property 'tls'"},
		{"networkPolicy: {egress: [{from: []}]}", "'from' not allowed"},

		{"image: {repository: 'zabkeeper:1'}", "A tag goes into image.tag"},
		{"logVolume: {size: 10GB}", "logVolume.size must be a number and a unit"},
		{"backup: {schedule: daily}", "five fields"},
		{"restore: {file: ../data}", "without a directory"},

		{"replicaCount: 0", "an ensemble needs a voter"},
		{"replicaCount: 2", "the loss of either voter would end the quorum"},
		{"podDisruptionBudget: {maxUnavailable: 2}", "3 voters can spare 1"},
		{"{replicaCount: 4, podDisruptionBudget: {maxUnavailable: 2}}", "4 voters can spare 1"},
		{"firstId: 99", "ids above 100"},

		{"fullnameOverride: " + strings.Repeat("z", 44), "at most 43"},
		{"fullnameOverride: z.k", "cannot be named"},
		{"service: {name: zabkeeper-headless}", "they are two Services"},
		{"ports: {admin: 7000}", "the same number"},
		{"selectorLabels: {app.kubernetes.io/instance: zabkeeper}", "would also select the pods of zabkeeper-job"},

		{"persistence: {enabled: false}", "would lose acknowledged writes"},
		{"persistence: {dataDir: /database}", "the data would not be on the volume"},
		{"persistence: {dataDir: /data/../tmp}", "the data would not be on the volume"},
		{"logVolume: {enabled: true, dataLogDir: /log}", "the log would not be on the volume"},
		{"logVolume: {enabled: true, claimName: data}", "another claimName"},
		{"persistence: {claimName: conf}", "the name of another volume"},
		{"persistence: {mountPath: /usr/local/, dataDir: /usr/local/data}", "where the pods have other files"},
		{"extraVolumeMounts: [{name: fast, mountPath: /data/version-2}]", "would hide the data"},
		{"restore: {file: backup.snapshot}", "needs the claim that has the backup"},

		{"admin: {password: hunter2}", "name that in admin.existingSecret"},
		{"sasl: {users: {alice: hunter2}}", "sasl takes no passwords"},
		{"tls: {clients: accept}", "TLS needs a certificate"},
		{"tls: {peers: require}", "TLS needs a certificate"},
		{"tls: {peers: use, existingSecret: a, certManager: {issuerRef: {name: b}}}", "Choose one"},
		{"tls: {existingSecret: a}", "nothing would use it"},
		{"tls: {peerSecret: a}", "nothing would use it"},
		{"sasl: {clients: require}", "set sasl.usersSecret"},
		{"sasl: {peers: require}", "set sasl.peerSecret"},
		{"sasl: {usersSecret: a}", "no one would be asked for a password"},
		{"service: {type: LoadBalancer}", "strangers outside the cluster"},
		{"service: {type: NodePort, loadBalancerSourceRanges: [10.0.0.0/8]}", "strangers outside the cluster"},

		{"terminationGracePeriodSeconds: 5", "needs up to 10 s"},
		{"updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}", "must be 1"},
		{"podSecurityContext: {runAsUser: 0}", "never run as root"},
		{"extraEnv: [{name: ZABKEEPER_FORCE_SYNC, value: 'no'}]", "Use settings"},
		{"extraEnv: [{name: JVMFLAGS, value: -Dzookeeper.forceSync=no}]", "Use settings"},
		{"extraEnv: [{name: MY_PASSWORD, value: hunter2}]", "Take it from a Secret"},

		{"settings: {snapcount: 5}", "is spelt snapCount"},
		{"settings: {snapCuont: 5}", "is no setting"},
		{"settings: {\"superUser\\nforceSync\": 'no'}", "is no setting"},
		{"settings: {jute: {maxbuffer: 5}}", "Write a name with dots as one key"},
		{"settings: {snapCount: \"5\\nforceSync=no\"}", "has a line break"},
		{"settings: {jute.maxbuffer: 5 -Dzookeeper.forceSync=no}", "must be a number"},
		{"settings: {forceSync: no}", "lose acknowledged writes"},
		{"settings: {leaderServes: no}", "from becoming ready"},
		{"settings: {ssl.keyStore.password: hunter2}", "would put a password into a ConfigMap"},
		{"settings: {DigestAuthenticationProvider.superDigest: hunter2}", "would put a password into a ConfigMap"},
		{"settings: {server.4: 'zk4:2888:3888'}", "from replicaCount"},
		{"settings: {dataDir: /tmp}", "Use persistence"},
		{"settings: {admin.enableServer: false}", "Use ports"},
		{"settings: {sslQuorum: true}", "Use tls"},
		{"settings: {quorum.auth.enableSasl: true}", "Use sasl"},
		{"settings: {DigestAuthenticationProvider.enabled: false}", "Jobs log in"},
		{"settings: {syncLimit: null}", "whole number above 0"},
		{"{settings: {admin.snapshot.enabled: false}, backup: {enabled: true}}", "needs the setting admin.snapshot.enabled"},

		{"prometheusRule: {enabled: true}", "needs serviceMonitor.enabled"},
		{"prometheusRule: {without: [ZabKeeperSlow]}", "which is no alert"},
	} {
		output, err := helmOffline(c.values, "template", "zabkeeper", chartDir)
		if err == nil || !strings.Contains(output, c.words) || strings.Contains(output, "hunter2") {
			t.Errorf("%s: want a refusal with %q and no password, got %v\n%.500s", c.values, c.words, err, output)
		}
	}
}
