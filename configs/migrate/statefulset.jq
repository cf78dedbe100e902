# What bitnami.jq and pravega.jq have in common. The input of each function that reads one is the old StatefulSet.

def refuse($condition; $why): if $condition then "It cannot be moved: \($why).\n" | halt_error(1) else . end;

# Refuses what the user has added, unless the command line says that it has been ported.
def refuse_custom($names):
  refuse($names != [] and $ARGS.named.custom != "ported";
    "it has \($names | join(", ")), which you must port to site.json yourself; then add --arg custom ported");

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

# The input is the Service for clients.
def service: {
  name: .metadata.name,
  type: .spec.type,
  loadBalancerSourceRanges: .spec.loadBalancerSourceRanges,
  annotations: (.metadata.annotations // {} | with_entries(select(.key | test("^(meta\\.helm\\.sh|kubectl\\.kubernetes\\.io)/") | not)))
};
