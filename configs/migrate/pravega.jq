# Prints the chart's values for a cluster of pravega's operator. The input is a list of its resource, StatefulSet, ConfigMap
# and Service for clients. $policies is the list of NetworkPolicies, and $conf and $srvr are a member's answers to those words.
# See docs/migrate/pravega.md.
include "statefulset";

def properties: [splits("\n") | capture("^(?<key>[^=#]+)=(?<value>.*)$")] | from_entries;

# Whether the chart or pravega.yaml makes a setting, or it has no effect on ZabKeeper.
def left_behind: test("^(dataDir|standaloneEnabled|reconfigEnabled|dynamicConfigFile|quorumListenOnAllIPs|commitLogCount|admin\\.serverPort|metricsProvider\\..*)$");

(.items | map({key: .kind, value: .}) | from_entries) as $object
| ($object.ConfigMap.data["env.sh"] | properties.DOMAIN) as $domain
| $object.StatefulSet
| refuse_version($srvr)
| refuse_custom([
    (server.env[]?.name | select(. != "ENVOY_SIDECAR_STATUS") | "the variable \(.)"),
    (.spec.template.spec | ((.containers + .initContainers)[].name | select(. != "zookeeper") | "the container \(.)"),
      (.volumes[].name | select(IN("conf", "data") | not) | "the volume \(.)"))
  ])
| refuse(($conf | properties | with_entries(select(.key | startswith("server."))) | map_values(sub(";.*"; ""))) != ([range(.spec.replicas) as $n | {
      key: "server.\($n + 1)",
      value: "\(.metadata.name)-\($n).\($domain):\(port("quorum")):\(port("leader-election")):participant"
    }] | from_entries);
    "the membership is not one voter for each pod; conf answers:\n\($conf)")
| pods + {
    clusterDomain: ($domain | capture("\\.svc\\.(?<rest>.*)").rest),
    service: ($object.Service | service),
    networkPolicy: network_policy(guarded($policies.items)),
    ports: {client: port("client"), quorum: port("quorum"), election: port("leader-election"), admin: port("admin-server"), metrics: port("metrics")},
    # The operator's finalizer deletes the claims that have this label.
    persistence: (claim("data") | del(.labels.uid)),
    settings: ($object.ConfigMap.data["zoo.cfg"] | properties | with_entries(select(.key | left_behind | not)))
  }
| tidy
