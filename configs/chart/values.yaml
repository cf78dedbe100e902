# Every value of the chart is described here. docs/start/kubernetes.md says how to install, scale and restore.

# No image is published. `make image-push IMAGE=registry.example.com/zabkeeper` pushes one to your registry, which you then name
# here. The default is the name in the archive of `make image`, so it works where that has been loaded onto the nodes.
image:
  repository: zabkeeper
  tag: ""      # The default is the chart's appVersion.
  digest: ""   # sha256:..., which wins over the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []   # [{name: registry}]

# The number of voters. 3 survive the loss of one and 5 the loss of two. Change it with `helm upgrade`, not with `kubectl scale`.
replicaCount: 3

# With automatic, a new release begins its first ensemble by itself. An init container records that in the ConfigMap
# NAME-first-start, for which it needs a Role and a way to the API server. With manual there is none of that, and you run
# `zabkeeper pod begin` in the first pod. With either, pods that lose every volume wait for you.
firstStart: automatic

# Observers serve clients and do not vote. They have a StatefulSet and a Service of their own, named NAME-observer.
observers:
  replicaCount: 0
  resources: {}      # The default is that of the voters.
  nodeSelector: {}   # Likewise.

# Settings as docs/reference/configuration.md names them, such as `snapCount: 50000` or `jute.maxbuffer: 4194304`.
# A change restarts the pods one at a time.
settings:
  tickTime: 2000
  initLimit: 10
  syncLimit: 5
  autopurge.purgeInterval: 1
  4lw.commands.whitelist: ruok,srvr,mntr,conf,isro
  # Pods join and leave by reconfig. Turn it off only while moving in from members that have it off.
  reconfigEnabled: true

# The password of the user `super`, who passes every ACL and may change the membership.
admin:
  # Without a Secret of yours the chart makes NAME-admin, whose password outlasts upgrades and rollbacks.
  # Name one if the chart is rendered without a cluster, as by `helm template` and Argo CD.
  existingSecret: ""
  passwordKey: password

# `clients` and `peers` go from none to require. On a running ensemble, change `peers` by one step in each upgrade.
tls:
  clients: none      # accept: the secure port is open too. require: only the secure port is open.
  clientAuth: need   # Whether a client must show a certificate: need, want or none.
  peers: none        # accept: members take TLS. use: they also dial with it. require: they take nothing else.
  # A Secret with tls.crt, tls.key and ca.crt. The certificate must be for servers and for clients, and name NAME,
  # NAME.NAMESPACE.svc.cluster.local and *.NAME-headless.NAMESPACE.svc.cluster.local, and the same for NAME-observer.
  existingSecret: ""
  # A Secret of the same form for use between members. With a CA of its own, no client's certificate can pass for a member's.
  peerSecret: ""
  # In place of existingSecret, have cert-manager make one. The issuer must fill in ca.crt, as the CA and Vault issuers do.
  certManager:
    issuerRef:
      name: ""
      kind: Issuer
      group: cert-manager.io
    duration: 2160h
    dnsNames: []   # More names by which clients reach the ensemble.

# SASL with DIGEST-MD5. The steps are as for TLS.
sasl:
  clients: none     # accept: clients may log in. require: they must.
  usersSecret: ""   # A Secret in which each key is a user and its value the password.
  peers: none       # accept, use or require
  peerSecret: ""    # A Secret with the password that the members share.
  peerPasswordKey: password
  peerUser: quorum

# Kubernetes does not let a StatefulSet's claims change, so choose these and `logVolume` before you install.
persistence:
  enabled: true      # It cannot be turned off.
  size: 10Gi
  storageClass: ""   # The default is the cluster's. "-" is none.
  accessModes: [ReadWriteOnce]
  labels: {}
  annotations: {}
  claimName: data
  mountPath: /data
  dataDir: /data     # At or below mountPath.

# A second volume for the transaction log, so that snapshots do not delay writes.
logVolume:
  enabled: false
  size: 10Gi
  storageClass: ""
  accessModes: [ReadWriteOnce]
  labels: {}
  annotations: {}
  claimName: log
  mountPath: /datalog
  dataLogDir: /datalog

# The server sizes its heap and its limit on watches to fit the limit on memory.
resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {memory: 1Gi}

# Each is required, preferred or none. By default three voters need three nodes.
spread:
  nodes: required
  zones: preferred
nodeSelector: {}
nodeAffinity: {}
tolerations: []
priorityClassName: ""

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1   # It must leave a quorum.

# The pods always meet the restricted Pod Security profile, and any user but root works. On OpenShift, which assigns the ids,
# these are left out.
podSecurityContext:
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
# The default is the chart's NAME-server, and for Jobs the namespace's default. Only the init container of `firstStart` gets a token.
serviceAccountName: ""

terminationGracePeriodSeconds: 30   # A server needs up to 10 s to hand over and stop.
# The time for clients to settle before a rolling update takes the next pod. Some versions of Kubernetes ignore it
# for a Parallel StatefulSet such as this, and wait only until the pod is ready. The quorum is safe either way.
minReadySeconds: 10
updateStrategy:
  type: RollingUpdate               # Or OnDelete. `rollingUpdate: {partition: N}` updates only the pods from N up.

service:
  name: ""   # The default is NAME.
  type: ClusterIP
  loadBalancerSourceRanges: []
  labels: {}
  annotations: {}
headlessService:
  name: ""   # The default is NAME-headless.
  annotations: {}
ports:
  client: 2181
  secure: 2281
  quorum: 2888
  election: 3888
  admin: 8080
  metrics: 7000

# Only members reach the quorum and election ports. Each list has peers as in a NetworkPolicy's `from`.
networkPolicy:
  enabled: true
  clientsFrom: []   # Empty is everyone. The chart's own Jobs are always let in.
  metricsFrom: []   # Empty is everyone.
  adminFrom: []     # Empty is no one. `kubectl port-forward` still reaches the admin port.
  # Rules as in a NetworkPolicy's `egress`, for a namespace that denies egress by default. With any, the chart's pods reach the
  # members and what the rules allow, which must include DNS, and the API server unless `firstStart` is manual.
  # [{}] allows everything, and empty makes no policy on egress.
  egress: []

# These two need the Prometheus operator. Give them the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {}   # Added to every alert.
  without: []       # The names of alerts to leave out.
# A ConfigMap for Grafana's sidecar. One dashboard shows every ensemble, so turn it on in one release only.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# A CronJob that writes verified backups to the claim NAME-backup, which `helm uninstall` leaves in place.
backup:
  enabled: false
  schedule: "0 3 * * *"   # The alert on old backups expects at least one a day.
  timeZone: Etc/UTC
  keep: 14
  existingClaim: ""
  size: 10Gi
  storageClass: ""
  accessModes: [ReadWriteOnce]
  resources: {}           # The default is that of the voters, because to verify a backup is to load it.

restore:
  # The name of a backup in that claim. While it is set, a single voter runs, which begins with that backup.
  file: ""

# The pods of the upgrade's hook, `helm test` and the backups. A quota may need more limits, and a service mesh a label or an
# annotation that keeps its sidecar out, since a Job ends only with all of its containers.
jobs:
  resources:   # A backup has its own.
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  podLabels: {}
  podAnnotations: {}

commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# NAME is the release's name, followed by -zabkeeper unless it has that word. Set these only before you install. They let the
# chart take over the pods, names and volumes of another StatefulSet.
fullnameOverride: ""
clusterDomain: cluster.local
selectorLabels: {}   # The whole selector of the voters.
firstOrdinal: 0      # The number in the first voter's name.
firstId: 1           # Its server id. The observers' ids begin at 101.
takeOver:            # Objects of the release's former chart that stay in the release as they are. See docs/migrate/bitnami.md.
  secrets: []
  configMaps: []
  serviceAccounts: []
