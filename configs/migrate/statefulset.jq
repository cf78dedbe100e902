# What bitnami.jq and pravega.jq have in common. The input of each function that reads one is the old StatefulSet.

def refuse($condition; $why): if $condition then "It cannot be moved: \($why).\n" | halt_error(1) else . end;

# Refuses what the user has added, unless the command line says that it has been ported.
def refuse_custom($names):
  refuse($names != [] and $ARGS.named.custom != "ported";
    "it has \($names | join(", ")), which you must port yourself; then add --arg custom ported");

# $srvr is a member's answer to srvr.
def refuse_version($srvr):
  refuse($srvr | test("^Zookeeper version: 3\\.[89]\\.") | not; "its first pod does not serve as ZooKeeper 3.8 or 3.9; srvr answers:\n\($srvr)");

# Leaves out what is not set, so that the chart's defaults hold.
def tidy: if type == "object" then map_values(tidy) | with_entries(select(.value != null and .value != {} and .value != [])) else . end;

def server: first(.spec.template.spec.containers[] | select(.name == "zookeeper")) // null;

def port($name): first(server.ports[] | select(.name == $name) | .containerPort) // null;

def claim($name):
  first(.spec.volumeClaimTemplates[]? | select(.metadata.name == $name)) // null
  | refuse(. == null; "its StatefulSet has no claim template \($name)")
  | refuse((.spec | keys) - ["accessModes", "resources", "storageClassName", "volumeMode"] != [];
      "the claim template \($name) has a selector or a data source")
  | {
      size: .spec.resources.requests.storage,
      accessModes: .spec.accessModes,
      storageClass: (.spec.storageClassName | if . == "" then "-" else . end),
      labels: .metadata.labels,
      annotations: .metadata.annotations
    };

# The values that keep the pods' names, and let them run where their volumes are.
def pods:
  refuse(.spec.persistentVolumeClaimRetentionPolicy // {} | any(. == "Delete"); "its StatefulSet deletes its claims")
  | refuse(.spec.replicas | IN(0, 2); "it has \(.spec.replicas) pods")
  | .spec.selector.matchLabels as $selector
  | {fullnameOverride: .metadata.name, replicaCount: .spec.replicas, selectorLabels: $selector, headlessService: {name: .spec.serviceName}}
  + (.spec.template.metadata | {
      podLabels: (.labels | del(.[$selector | keys[]], .["helm.sh/chart", "app.kubernetes.io/version"])),
      podAnnotations: (.annotations // {} | with_entries(select(.key | startswith("checksum/") | not)))
    })
  + (.spec.template.spec | {
      nodeSelector, tolerations, priorityClassName, imagePullSecrets, serviceAccountName,
      nodeAffinity: .affinity.nodeAffinity,
      spread: {nodes: (if .affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution then "required" else "preferred" end)}
    });

# Whether the label selector that is the input selects a pod.
def selects($labels):
  all((.matchLabels // {} | to_entries[] | {key, operator: "In", values: [.value]}), .matchExpressions[]?;
    $labels[.key] as $value
    | {In: any(.values[]?; . == $value), NotIn: all(.values[]?; . != $value), Exists: ($value != null), DoesNotExist: ($value == null)}[.operator]);

# NetworkPolicies add up, so the chart's would let everyone in where the user's do not. This is a `from` that adds no client
# if one of those guards the pods, and otherwise null.
def guarded($policies):
  .spec.template.metadata.labels as $labels
  | if any($policies[].spec; any(.policyTypes[]; . == "Ingress") and (.podSelector | selects($labels))) then [{podSelector: .spec.selector}] else null end;

def network_policy($from): {clientsFrom: $from, metricsFrom: $from};

# The input is the Service for clients.
def service: {
  name: .metadata.name,
  type: .spec.type,
  loadBalancerSourceRanges: .spec.loadBalancerSourceRanges,
  annotations: (.metadata.annotations // {} | with_entries(select(.key | test("^(meta\\.helm\\.sh|kubectl\\.kubernetes\\.io)/") | not)))
};
