#!/usr/bin/env bash
# Runs a command in namespaces and cgroups of its own, in which a kubelet cannot change the machine.
# Its network has no route out. When it ends, the kernel ends all that it started, and this script deletes the rest.
set -euo pipefail

# Each hierarchy is a line with its mount point and its controllers. Version 2 has one hierarchy, which lists none.
hierarchies() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    echo /sys/fs/cgroup
  else
    findmnt --noheadings --raw --types cgroup --output TARGET,FS-OPTIONS | sed -E 's/ rw,/ /; s/(xattr|release_agent=[^,]*),//g'
  fi
}

clean_up() {
  if [[ -n ${child-} ]]; then kill -KILL "$child" 2>/dev/null || true; fi
  for group in "${groups[@]}"; do
    # A cgroup can be removed only when the kernel has ended its processes.
    for _ in {1..300}; do
      find "$group" -depth -type d -delete 2>/dev/null && break
      sleep 0.1
    done
  done
  rm -rf "$scratch"
}

outside() {
  groups=()
  scratch=$(mktemp -d -t zabkeeper-cluster-XXXXXX)
  trap clean_up EXIT
  trap 'exit 1' HUP INT QUIT TERM
  while read -r point controllers; do
    # In version 1 the cgroup is made below the caller's, whose limits go on to hold. Version 2 gives no controllers to
    # the children of a cgroup that has processes.
    parent=$point$(awk -F: -v name="$controllers" 'name != "" && $2 == name { print $3 }' /proc/self/cgroup)
    group=$parent/${scratch##*/}
    mkdir "$group"
    groups+=("$group")
    if [[ $controllers == *cpuset* ]]; then
      cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$group/cpuset.mems"
    fi
    # On a busy machine, the whole cluster would otherwise get the share of a single process.
    if [[ -e $group/cpu.shares ]]; then echo 4096 >"$group/cpu.shares"; fi
  done < <(hierarchies)
  (
    for group in "${groups[@]}"; do echo 0 >"$group/cgroup.procs"; done
    KUBE_SCRATCH=$scratch exec setpriv --pdeathsig KILL \
      unshare --cgroup --ipc --mount --net --pid --uts --kill-child --mount-proc "$0" "$@"
  ) &
  child=$!
  status=0
  wait "$child" || status=$?
  child=
  exit "$status"
}

mount_cgroups() {
  local list
  list=$(hierarchies)
  umount --recursive /sys/fs/cgroup
  mount -t sysfs -o ro sysfs /sys
  if [[ $list == /sys/fs/cgroup ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r point controllers; do
    mount --mkdir -t cgroup -o "$controllers" cgroup "$point"
  done <<<"$list"
}

inside() {
  chmod 755 "$KUBE_SCRATCH"
  mount --bind "$KUBE_SCRATCH" /run
  mount_cgroups
  # A test that is killed cannot delete its temporary directories.
  export TMPDIR=/run/tmp
  mkdir --mode 1777 "$TMPDIR"

  # Only the network's sysctls belong to a namespace. A kubelet insists on six others, so it is shown files in their place.
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  mkdir /run/sysctl
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    name=${setting%=*}
    echo "${setting#*=}" >"/run/sysctl/${name##*/}"
    mount --bind "/run/sysctl/${name##*/}" "/proc/sys/$name"
  done

  ip link set lo up
  ip link add nodes up type bridge
  ip address add 10.200.0.1/32 dev nodes
  ip route add 10.96.0.0/16 dev nodes
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 'nameserver 10.200.0.1' >/run/resolv.conf
  resolver=$(readlink -m /etc/resolv.conf)
  if [[ $resolver == /run/* ]]; then install -D /dev/null "$resolver"; fi
  mount --bind /run/resolv.conf "$resolver"

  # This shell stays as process 1, to collect the orphans.
  "$@" &
  wait $!
}

if (($$ == 1)); then inside "$@"; else outside "$@"; fi
