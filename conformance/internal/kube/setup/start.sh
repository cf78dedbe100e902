#!/usr/bin/env bash
# Starts the control plane, kube-proxy and $1 nodes inside isolate.sh, and leaves them running. Their logs are in /run/logs.
set -euo pipefail
: "${KUBE_SCRATCH:?this script runs only inside isolate.sh}"
cd "$(dirname "$0")"

daemon() {
  "${@:2}" >"/run/logs/$1.log" 2>&1 &
}

# Nodes share the network. Each has mounts of its own, so that containerd and the kubelet can keep their usual paths.
node() {
  local name=node-$1 zones=(a b c)
  for dir in /var/lib /var/log /run/containerd /run/netns; do
    mkdir -p "/run/$name$dir"
    mount --mkdir --bind "/run/$name$dir" "$dir"
  done
  daemon "$name-containerd" containerd --config containerd.toml
  until [[ -S /run/containerd/containerd.sock && -e /run/serving ]]; do sleep 0.1; done
  exec kubelet --config kubelet.yaml --kubeconfig /run/kubeconfig --hostname-override "$name" --node-ip 10.200.0.1 \
    --port $((10250 + $1)) --node-labels "topology.kubernetes.io/zone=${zones[$1 % 3]}"
}

mkdir -p /run/logs /run/cni
cp pods.conflist /run/cni
install -m 600 kubeconfig.yaml /run/kubeconfig
echo 'test,admin,admin,system:masters' >/run/tokens.csv
openssl ecparam -name prime256v1 -genkey -noout -out /run/accounts.key

# The data of etcd need not outlast the test, and its syncs would compete with those of the pods.
mount --mkdir -t tmpfs tmpfs /run/etcd
daemon etcd etcd --data-dir /run/etcd/data
daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir /run/certs \
  --bind-address 10.200.0.1 --advertise-address 10.200.0.1 --service-cluster-ip-range 10.96.0.0/16 \
  --token-auth-file /run/tokens.csv --authorization-mode RBAC --admission-control-config-file admission.yaml \
  --service-account-issuer https://kubernetes.default.svc --service-account-key-file /run/accounts.key \
  --service-account-signing-key-file /run/accounts.key --kubelet-preferred-address-types InternalIP

export -f daemon node
for ((i = 0; i < $1; i++)); do
  daemon "node-$i" unshare --mount bash -euc "node $i"
done

until curl --silent --fail --noproxy '*' --cacert /run/certs/apiserver.crt https://10.200.0.1:6443/readyz >/dev/null; do sleep 0.3; done
touch /run/serving
daemon kube-controller-manager kube-controller-manager --kubeconfig /run/kubeconfig --leader-elect=false --secure-port 0 \
  --root-ca-file /run/certs/apiserver.crt --service-account-private-key-file /run/accounts.key --kube-api-qps 200 \
  --flex-volume-plugin-dir /run/flex --pvclaimbinder-sync-period 2s
daemon kube-scheduler kube-scheduler --kubeconfig /run/kubeconfig --leader-elect=false --secure-port 0
daemon kube-proxy kube-proxy --config kube-proxy.yaml
