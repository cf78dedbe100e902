# One voter, with other names, ids, ports and paths, and with a user that the image does not know.
replicaCount: 1
fullnameOverride: zk
firstOrdinal: 1
firstId: 7
selectorLabels: {app: zk}
service: {name: clients}
headlessService: {name: members}
ports: {client: 12181, quorum: 12888, election: 13888, admin: 18080, metrics: 17000}
persistence: {claimName: state, mountPath: /state, dataDir: /state/data}
podSecurityContext: {runAsUser: 1000680000, runAsGroup: 0, fsGroup: 1000680000}
spread: {nodes: none, zones: none}
networkPolicy: {enabled: false}
admin: {existingSecret: passwords, passwordKey: alice}
settings: {jute.maxbuffer: 4194304, snapCount: 1000000}
backup: {enabled: true}
minReadySeconds: 0
