# From the repository's root: docker build -f configs/Dockerfile -t zabkeeper .
# The user, directories, ports and command are those of the official ZooKeeper image. See docs/start/containers.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY datatree datatree
COPY jute jute
COPY server server
COPY zab zab
RUN CGO_ENABLED=0 go build -trimpath -o /zabkeeper ./cmd/zabkeeper

FROM debian:stable-slim
# Health checks that were written for the official image call nc and wget.
RUN apt-get update && apt-get install -y --no-install-recommends netcat-openbsd wget && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 1000 zookeeper && useradd --uid 1000 --gid 1000 zookeeper \
    && install -d -o zookeeper -g zookeeper /conf /data /datalog /logs
COPY --from=build /zabkeeper /usr/local/bin/
COPY configs/zkServer.sh /usr/local/bin/
# They also call bin/zkServer.sh, relative to the working directory.
WORKDIR /usr/local
ENV ZOOCFGDIR=/conf ZOO_CONF_DIR=/conf ZOO_DATA_DIR=/data ZOO_DATA_LOG_DIR=/datalog ZOO_LOG_DIR=/logs
VOLUME ["/data", "/datalog", "/logs"]
EXPOSE 2181 2888 3888 8080
ENTRYPOINT ["zabkeeper", "container", "--uid", "1000", "--"]
CMD ["zkServer.sh", "start-foreground"]
