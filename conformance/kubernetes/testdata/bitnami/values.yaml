replicaCount: 3
minServerId: 1
dataLogDir: ""
networkPolicy: true
# Turns on SASL and TLS, both for clients and between servers, and limits the clients that the policy lets in.
secure: false
