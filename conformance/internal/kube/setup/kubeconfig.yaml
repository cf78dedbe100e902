# The tests and all parts of the cluster share this identity. Nothing outside the test's network can reach the server.
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://10.200.0.1:6443", certificate-authority: /run/certs/apiserver.crt}}]
users: [{name: test, user: {token: test}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: default}}]
current-context: test
