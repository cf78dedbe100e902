# Prints the chart's values for a release of Bitnami's chart. The input is an array of the release's metadata, its values and
# a list of the namespace's objects, and $srvr is a member's answer to srvr. See docs/migrate/bitnami.md.
include "statefulset";

def yes: . == "yes" or . == "true";

def settings: {
  tickTime: "ZOO_TICK_TIME", initLimit: "ZOO_INIT_LIMIT", syncLimit: "ZOO_SYNC_LIMIT", preAllocSize: "ZOO_PRE_ALLOC_SIZE",
  snapCount: "ZOO_SNAPCOUNT", maxClientCnxns: "ZOO_MAX_CLIENT_CNXNS", maxSessionTimeout: "ZOO_MAX_SESSION_TIMEOUT",
  "autopurge.purgeInterval": "ZOO_AUTOPURGE_INTERVAL", "autopurge.snapRetainCount": "ZOO_AUTOPURGE_RETAIN_COUNT"
};

# Whether a variable is one that this file either translates or may leave behind.
def known: IN(settings[]) or test("^(" + ([
  "BITNAMI_DEBUG", "POD_NAME", "ALLOW_ANONYMOUS_LOGIN", "ZOO_(SERVERS|DATA_LOG_DIR|HEAP_SIZE|LOG_LEVEL|FIPS_MODE)",
  "ZOO_(4LW_COMMANDS_WHITELIST|LISTEN_ALLIPS_ENABLED|ENABLE_(AUTH|QUORUM_AUTH|PROMETHEUS_METRICS|ADMIN_SERVER))",
  "ZOO_(TLS_|ADMIN_SERVER_|PROMETHEUS_METRICS_)?PORT_NUMBER", "ZOO_(CLIENT|SERVER|QUORUM_LEARNER|QUORUM_SERVER)_(USER|PASSWORD)S?(_FILE)?",
  "ZOO_TLS_(CLIENT|QUORUM)_(ENABLE|AUTH|CLIENT_AUTH|(KEY|TRUST)STORE_(FILE|PASSWORD|PASSWORD_FILE))"
] | join("|")) + ")$");

def custom: [
  (server | (.env[] | select((.name | known | not) or (.valueFrom and (.name | test("PASSWORD|POD_NAME") | not))) | "the variable \(.name)"),
    (select(.command[0] != "/scripts/setup.sh" or .args) | "a command of its own"),
    (select(.envFrom) | "variables from a ConfigMap or a Secret"),
    (.volumeMounts[] | select(.mountPath | test("^/opt/bitnami/zookeeper/conf/.")) | "the file \(.mountPath)")),
  (.spec.template.spec | (.containers + .initContainers)[].name | select(IN("zookeeper", "init-certs", "volume-permissions") | not) | "the container \(.)")
];

refuse(length != 3; "the release or its objects could not be read")
| .[0] as $release
| .[1] as $values
| .[2].items as $all
| refuse($release.chart != "zookeeper"; "it is not a release of Bitnami's chart, but of \($release.chart)")
| [$all[] | select(.metadata.annotations["meta.helm.sh/release-name"] == $release.name)] as $own
| def own($kind): $own[] | select(.kind == $kind);
  def secret($name): first($all[] | select(.kind == "Secret" and .metadata.name == $name)) // {};
  [own("StatefulSet")]
| refuse(length != 1 or (.[0] | server) == null; "it is not a release of Bitnami's chart, which has one StatefulSet")
| .[0]
| .metadata.name as $name
| (server.env | map({key: .name, value: .value}) | from_entries) as $env
| refuse(.spec.podManagementPolicy != "Parallel"; "its podManagementPolicy is not Parallel")
| refuse_version($srvr)
| first(own("Service") | select(.metadata.name == $name)) as $service
| (first(own("NetworkPolicy") | select(.metadata.name == $name)).spec // null) as $policy
| refuse_custom(custom + [
    ($values.extraDeploy | select(length > 0) | "extraDeploy"),
    ($policy // empty | select((.ingress | length) > 2) | "rules of its own in the NetworkPolicy"),
    ($service.spec | select(.type == "NodePort" or .loadBalancerIP) | "node ports or a fixed address in the Service")
  ])

| [$env.ZOO_SERVERS | splits("[ ,;]+") | select(. != "")] as $servers
| ($servers[0] | capture("\\.svc\\.(?<domain>[^:]+):(?<quorum>\\d+):(?<election>\\d+)::(?<id>\\d+)$") // {id: "0"}) as $first
| refuse($servers != [range(.spec.replicas) as $n
    | "\($name)-\($n).\(.spec.serviceName).\(.metadata.namespace).svc.\($first.domain):\($first.quorum):\($first.election)::\($n + ($first.id | tonumber))"];
    "ZOO_SERVERS does not name exactly its own pods")

| ($env.ZOO_ENABLE_AUTH | yes) as $clientSASL
| refuse($clientSASL and any($env.ZOO_SERVER_USERS | splits("[ ,;]+"); . == "super"); "it has a SASL user named super")
| refuse(any($service.spec.ports[] as $p | select($p.name | startswith("tcp-client")) | $p.port != port($p.targetPort); .);
    "its Service has other ports for clients than its pods have")

| def certificate($volume):
    first(.spec.template.spec.volumes[] | select(.name == $volume)).secret.secretName
    | refuse(["tls.crt", "tls.key", "ca.crt"] - (secret(.).data // {} | keys) != []; "the Secret \(.) lacks tls.crt, tls.key or ca.crt");
  def peerPassword: first(
    (server.env[] | select(.name == "ZOO_QUORUM_LEARNER_PASSWORD").valueFrom.secretKeyRef.name),
    (.spec.template.spec.volumes[].projected.sources[]?.secret.name | select(secret(.).data["quorum-learner-password"])));
  (if $env.ZOO_TLS_CLIENT_ENABLE | yes then certificate("client-certificates") else null end) as $clientTLS
| (if $env.ZOO_TLS_QUORUM_ENABLE | yes then certificate("quorum-certificates") else null end) as $peerTLS

| pods + {
    clusterDomain: $first.domain,
    firstId: ($first.id | tonumber),
    service: ($service | service),
    ports: {
      client: ($env.ZOO_PORT_NUMBER | tonumber), quorum: ($first.quorum | tonumber), election: ($first.election | tonumber),
      secure: port("client-tls"), admin: port("http-admin"), metrics: port("metrics")
    },
    persistence: claim("data"),
    logVolume: (if ($env.ZOO_DATA_LOG_DIR // "") == "" then null
      else claim("data-log") + {enabled: true, mountPath: $env.ZOO_DATA_LOG_DIR, dataLogDir: $env.ZOO_DATA_LOG_DIR} end),
    podSecurityContext: {
      runAsUser: (server.securityContext.runAsUser // 1001),
      runAsGroup: server.securityContext.runAsGroup,
      fsGroup: .spec.template.spec.securityContext.fsGroup
    },
    networkPolicy: (network_policy(if $policy then $policy.ingress[0].from else guarded($all | map(select(.kind == "NetworkPolicy"))) end)
      + {egress: $policy.egress}),
    settings: (settings | map_values($env[.]) + {"4lw.commands.whitelist": ("\($env.ZOO_4LW_COMMANDS_WHITELIST),mntr,conf" | [splits("[ ,]+")] | unique | join(","))}),
    tls: ({existingSecret: $clientTLS}
      + if $clientTLS then {clients: (if port("client") then "accept" else "require" end), clientAuth: $env.ZOO_TLS_CLIENT_AUTH} else {} end
      + if $peerTLS then {peers: "require", peerSecret: $peerTLS} else {} end),
    sasl: (if $clientSASL then {clients: "accept", usersSecret: "\($name)-users"} else {} end
      + if $env.ZOO_ENABLE_QUORUM_AUTH | yes then {peers: "require", peerUser: $env.ZOO_QUORUM_LEARNER_USER, peerSecret: (peerPassword // null)} else {} end),
    takeOver: {secrets: [own("Secret").metadata.name], configMaps: [own("ConfigMap").metadata.name], serviceAccounts: [own("ServiceAccount").metadata.name]}
  }
| tidy
