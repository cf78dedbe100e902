# Three servers on one host. Build and load the image, and then: docker compose -f configs/compose.yaml up --wait
# Clients connect to 127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183. See docs/start/containers.md.
name: zabkeeper

x-server: &server
  image: zabkeeper:0.2.0
  # No image is published, so one of this name on Docker Hub would not be ours.
  pull_policy: never
  user: "1000:1000"
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  # The server reads this limit, and sizes its heap and its limit on watches to fit.
  mem_limit: 1g
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    timeout: 6s
    start_period: 60s

x-environment: &environment
  ZOO_SERVERS: server.1=zk1:2888:3888;2181 server.2=zk2:2888:3888;2181 server.3=zk3:2888:3888;2181
  ZOO_DATA_LOG_DIR: /data
  ZOO_INIT_LIMIT: "10"
  ZOO_SYNC_LIMIT: "5"
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"
  ZOO_4LW_COMMANDS_WHITELIST: ruok,srvr,mntr,conf,isro
  ZOO_CFG_EXTRA: >-
    admin.serverPort=8080
    metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider
    metricsProvider.httpPort=7000

services:
  zk1:
    <<: *server
    environment: {<<: *environment, ZOO_MY_ID: "1"}
    ports: ["127.0.0.1:2181:2181", "127.0.0.1:8081:8080", "127.0.0.1:7001:7000"]
    volumes: ["zk1:/data"]
  zk2:
    <<: *server
    environment: {<<: *environment, ZOO_MY_ID: "2"}
    ports: ["127.0.0.1:2182:2181", "127.0.0.1:8082:8080", "127.0.0.1:7002:7000"]
    volumes: ["zk2:/data"]
  zk3:
    <<: *server
    environment: {<<: *environment, ZOO_MY_ID: "3"}
    ports: ["127.0.0.1:2183:2181", "127.0.0.1:8083:8080", "127.0.0.1:7003:7000"]
    volumes: ["zk3:/data"]

volumes:
  zk1:
  zk2:
  zk3:
