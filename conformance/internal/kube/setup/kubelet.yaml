apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 10.200.0.1
healthzPort: 0
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local

# A changed Secret or ConfigMap reaches its pods in this time, and not in the usual minute.
syncFrequency: 5s
nodeStatusUpdateFrequency: 5s

# The nodes share one machine, which none of them may manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
volumePluginDir: /run/flex
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}

# No image can be pulled again, and the tests read whole logs.
imageGCHighThresholdPercent: 100
containerLogMaxSize: 1Gi
