#!/bin/bash
# Leaves on the volume what pravega's image leaves there, as root. The first membership is written whole, not grown.
set -eu
# shellcheck source=/dev/null
. /conf/env.sh
if [[ ! -f /data/myid ]]; then
  echo $((${HOSTNAME##*-} + 1)) >/data/myid
  for n in 0 1 2; do echo "server.$((n + 1))=zk-$n.$DOMAIN:2888:3888:participant;2181"; done >/data/zoo.cfg.dynamic
  mkdir /data/conf
  cp /conf/zoo.cfg /data/conf
fi
# A later start takes the settings from the ConfigMap, and from the volume only the name of the current membership's file.
membership=$(tail -n 1 /data/conf/zoo.cfg)
{ grep -v ^dynamicConfigFile= /conf/zoo.cfg && echo "$membership"; } >/data/conf/zoo.cfg
exec apache -Dzookeeper.admin.enableServer=false org.apache.zookeeper.server.quorum.QuorumPeerMain /data/conf/zoo.cfg
