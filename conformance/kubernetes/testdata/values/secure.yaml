# Every protection at once. Only the chart's own Jobs may connect as clients.
tls:
  clients: require
  peers: require
  certManager:
    issuerRef: {name: ca}
sasl: {clients: require, usersSecret: passwords, peers: require, peerSecret: passwords, peerPasswordKey: alice}
networkPolicy:
  clientsFrom: [{podSelector: {matchLabels: {app: none}}}]
observers: {replicaCount: 1}
logVolume: {enabled: true}
spread: {zones: required}
backup: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, alertLabels: {team: storage}, without: [ZabKeeperSlowDisk]}
dashboard: {enabled: true}
minReadySeconds: 0
