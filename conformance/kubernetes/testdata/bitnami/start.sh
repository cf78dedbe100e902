#!/bin/bash
# Does what Bitnami's image does with the variables of its chart.
set -eu
data=/bitnami/zookeeper/data conf=/opt/bitnami/zookeeper/conf
mkdir -p $data
[[ -f $data/myid ]] || echo $((${POD_NAME##*-} + $1)) >$data/myid

store() { # The directory of the certificate, and the prefix of its settings.
  openssl pkcs12 -export -in "/certs/$1/tls.crt" -inkey "/certs/$1/tls.key" -passout pass:password -out "$conf/$1.p12"
  echo "$2.keyStore.location=$conf/$1.p12"
  echo "$2.keyStore.password=password"
  echo "$2.trustStore.location=/certs/$1/ca.crt"
  echo "$2.trustStore.type=PEM"
  echo serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
}

section() { # The name of a JAAS section, and its options.
  printf '%s {\n    org.apache.zookeeper.server.auth.DigestLoginModule required' "$1"
  printf '\n   %s' "${@:2}"
  printf ';\n};\n'
}

{
  echo "dataDir=$data"
  echo "dataLogDir=${ZOO_DATA_LOG_DIR:-$data}"
  echo "clientPort=$ZOO_PORT_NUMBER"
  echo "tickTime=$ZOO_TICK_TIME"
  echo "initLimit=$ZOO_INIT_LIMIT"
  echo "syncLimit=$ZOO_SYNC_LIMIT"
  echo "maxSessionTimeout=$ZOO_MAX_SESSION_TIMEOUT"
  echo "4lw.commands.whitelist=$ZOO_4LW_COMMANDS_WHITELIST"
  echo admin.enableServer=false
  read -ra servers <<<"$ZOO_SERVERS"
  if ((${#servers[@]} > 1)); then
    for server in "${servers[@]}"; do echo "server.${server##*::}=${server%::*};$ZOO_PORT_NUMBER"; done
  fi
  if [[ $ZOO_ENABLE_AUTH == yes ]]; then
    echo authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
  fi
  if [[ $ZOO_ENABLE_QUORUM_AUTH == yes ]]; then
    printf 'quorum.auth.%s=true\n' enableSasl learnerRequireSasl serverRequireSasl
  fi
  if [[ -v ZOO_TLS_CLIENT_ENABLE ]]; then
    printf '%s\n' "secureClientPort=$ZOO_TLS_PORT_NUMBER" "ssl.clientAuth=$ZOO_TLS_CLIENT_AUTH"
    store client ssl
  fi
  if [[ -v ZOO_TLS_QUORUM_ENABLE ]]; then
    printf '%s\n' sslQuorum=true "ssl.quorum.clientAuth=$ZOO_TLS_QUORUM_CLIENT_AUTH"
    store quorum ssl.quorum
  fi
} >$conf/zoo.cfg

flags=(-Dzookeeper.electionPortBindRetry=0 -Dzookeeper.fips-mode=false)
if [[ $ZOO_ENABLE_AUTH == yes ]]; then
  IFS=, read -ra users <<<"$ZOO_SERVER_USERS"
  IFS=, read -ra passwords <<<"$(<"$ZOO_SERVER_PASSWORDS_FILE")"
  {
    section Server "user_${users[0]}=\"${passwords[0]}\"" "user_${users[1]}=\"${passwords[1]}\""
    section QuorumLearner "username=\"$ZOO_QUORUM_LEARNER_USER\"" "password=\"$(<"$ZOO_QUORUM_LEARNER_PASSWORD_FILE")\""
    section QuorumServer "user_$ZOO_QUORUM_SERVER_USERS=\"$(<"$ZOO_QUORUM_SERVER_PASSWORDS_FILE")\""
  } >$conf/zoo_jaas.conf
  flags+=("-Djava.security.auth.login.config=$conf/zoo_jaas.conf")
fi
exec apache "${flags[@]}" org.apache.zookeeper.server.quorum.QuorumPeerMain $conf/zoo.cfg
