replicaCount: 3
minServerId: 1
dataLogDir: ""
# Turns on SASL and TLS, both for clients and between servers.
secure: false
