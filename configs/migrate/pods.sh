#!/bin/bash
# Replaces the pods of a StatefulSet whose members may be Apache or ZabKeeper. See docs/migrate/bitnami.md and pravega.md.
#
# A rolling update is not safe for that. Apache's pods are ready even without a quorum, and Kubernetes takes the last pod first,
# even while an earlier one is down.
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 1
}

# Prints the answer of an Apache pod to a four-letter word.
ask() {
  # shellcheck disable=SC2016 # The variables are the pod's. Bitnami's chart sets the first, and the operator's env.sh the second.
  kubectl exec "$1" -c zookeeper -- bash -c '[ -n "$ZOO_PORT_NUMBER" ] || . /conf/env.sh
    exec 3<>"/dev/tcp/127.0.0.1/${ZOO_PORT_NUMBER:-$CLIENT_PORT}" && echo "$0" >&3 && timeout 10 cat <&3' "$2"
}

# Succeeds if a pod has caught up with a leader. It takes the pod's name and its JSON, which is empty if there is no such pod.
serves() {
  case $(jq -r 'select(.metadata.deletionTimestamp | not) | if any(.spec.containers[]; .name == "zookeeper") then "apache"
    else .status.conditions[]? | select(.type == "Ready").status end' <<<"$2") in
    apache) [[ $(ask "$1" srvr 2>/dev/null) =~ Mode:\ (leader|follower|standalone) ]] ;;
    True) true ;;
    *) false ;;
  esac
}

strategy() { kubectl patch statefulset "$1" --type merge --patch "{\"spec\": {\"updateStrategy\": $2}}" >/dev/null; }

# Keeps a change of the template from restarting any pod. Helm cannot make this switch, since it leaves the partition in place.
on_delete() { strategy "$1" '{"type": "OnDelete", "rollingUpdate": null}'; }

# Does the same with a partition, which outlasts a rollback to a revision with RollingUpdate.
hold() {
  local replicas
  replicas=$(kubectl get statefulset "$1" -o 'jsonpath={.spec.replicas}')
  strategy "$1" "{\"type\": \"RollingUpdate\", \"rollingUpdate\": {\"partition\": $replicas}}"
}

# Sets old to the pods that lack the current template, and down to those that do not serve. Both begin with the last pod.
look() {
  local set revision pod json n
  until set=$(kubectl get statefulset "$1" -o json) && revision=$(jq -er 'select(.status.observedGeneration == .metadata.generation).status.updateRevision' <<<"$set"); do
    sleep 1
  done
  old=() down=()
  for ((n = $(jq .spec.replicas <<<"$set") - 1; n >= 0; n--)); do
    pod=$1-$n
    json=$(kubectl get pod "$pod" --ignore-not-found -o json)
    [[ -z $json || $(jq -r '.metadata.labels["controller-revision-hash"]' <<<"$json") == "$revision" ]] || old+=("$pod")
    serves "$pod" "$json" || down+=("$pod")
  done
}

# Gives each pod the current template, and deletes one only while all the others serve. It may be interrupted and run again.
replace() {
  local old down next pause=0 said=
  on_delete "$1"
  while look "$1"; ((${#old[@]} + ${#down[@]} > 0)); do
    if ((${#down[@]} == 0 && pause > 0)); then
      # The cluster's DNS and a JVM may each keep the pod's old address for 30 s. Until then, Apache could not follow it.
      echo "Waiting $pause s for the members to learn the new address."
      sleep "$pause"
      pause=0
      continue
    fi
    next=${down[0]:-${old[0]}}
    if ((${#down[@]} <= 1)) && [[ " ${old[*]:-} " == *" $next "* ]]; then
      kubectl delete pod "$next"
      pause=${PAUSE:-60}
    else
      [[ $said == "${down[*]}" ]] || echo "Waiting for ${down[*]} to serve."
      said=${down[*]}
      sleep 2
    fi
  done
  strategy "$1" '{"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}'
}

# Fails if Apache, with the given number of pods, would lose members or sessions. The StatefulSet may be missing.
may_go_back() {
  local replicas observers finished
  replicas=$(kubectl get statefulset "$1" --ignore-not-found -o 'jsonpath={.spec.replicas}')
  observers=$(kubectl get statefulset "$1-observer" --ignore-not-found -o name)
  finished=$(kubectl get pods -o json | jq --arg name "$1" 'any(.items[].metadata | select(.name | test("^\($name)-[0-9]+$"));
    .annotations["zabkeeper/zoo.cfg"] | . and (contains("zabkeeper.sessionPasswords=apache") | not))')
  [[ -n $2 && ${replicas:-$2} == "$2" && -z $observers ]] || fail "First scale to $2 voters and no observers."
  [[ $finished == false ]] || fail "First undo the step Finish, or clients would lose their sessions."
}

case $#:${1:-} in
  3:ask | 2:on-delete | 2:hold | 2:replace | 3:may-go-back) "${1//-/_}" "${@:2}" ;;
  *) fail "Usage: pods.sh ask POD WORD | on-delete STATEFULSET | hold STATEFULSET | replace STATEFULSET | may-go-back STATEFULSET REPLICAS" ;;
esac
