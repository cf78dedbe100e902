package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const versionLabel = "org.opencontainers.image.version"

// labels describes the image, in its configuration and in the annotations of its index.
func labels(s source) map[string]string {
	return map[string]string{
		"org.opencontainers.image.title":       "ZabKeeper",
		"org.opencontainers.image.description": "A drop-in replacement for Apache ZooKeeper",
		"org.opencontainers.image.licenses":    "Apache-2.0",
		"org.opencontainers.image.revision":    s.revision,
		"org.opencontainers.image.created":     s.time.Format(time.RFC3339),
		versionLabel:                           s.version,
	}
}

// settings has the directories, ports and command of the official ZooKeeper image. Like that image,
// it names no user: the entry point starts as root to take over the volumes, and then becomes 1000.
func settings(s source) v1.Config {
	return v1.Config{
		Entrypoint: []string{"zabkeeper", "container", "--uid", "1000", "--"},
		Cmd:        []string{"zkServer.sh", "start-foreground"},
		WorkingDir: "/usr/local", // Health checks call bin/zkServer.sh.
		Env: []string{
			"PATH=/usr/local/bin:/usr/bin:/bin", "ZOOCFGDIR=/conf", "ZOO_CONF_DIR=/conf",
			"ZOO_DATA_DIR=/data", "ZOO_DATA_LOG_DIR=/datalog", "ZOO_LOG_DIR=/logs",
		},
		Volumes:      map[string]struct{}{"/data": {}, "/datalog": {}, "/logs": {}},
		ExposedPorts: map[string]struct{}{"2181/tcp": {}, "2888/tcp": {}, "3888/tcp": {}, "8080/tcp": {}},
		Labels:       labels(s),
	}
}

// tools are the names to which the toolbox answers.
const tools = "bash cat chmod cp date dirname env find grep hostname ls mkdir mv nc netcat rm sh sleep tar timeout touch wget"

// baseFiles is the first layer, which has all that is not ZabKeeper.
func baseFiles(s source, arch string) ([]file, error) {
	toolbox, licenses, err := compile(filepath.Join(s.root, "configs/image"), "./toolbox", arch)
	if err != nil {
		return nil, err
	}
	files := []file{
		symlink("bin", "usr/bin"),
		regular("usr/bin/toolbox", 0o755, toolbox),
		regular("usr/share/doc/toolbox/LICENSES", 0o644, licenses),
		regular("etc/passwd", 0o644, []byte("root:x:0:0::/:/bin/sh\nzookeeper:x:1000:1000::/:/bin/sh\n")),
		regular("etc/group", 0o644, []byte("root:x:0:\nzookeeper:x:1000:\n")),
		regular("etc/hosts", 0o644, []byte("127.0.0.1 localhost\n::1 localhost\n")),
		directory("dev", 0o755, 0), directory("proc", 0o555, 0), directory("sys", 0o555, 0), directory("tmp", 0o1777, 0),
	}
	// A new volume takes the mode of the image's directory, and the container may run as any user.
	for _, dir := range []string{"conf", "data", "datalog", "logs"} {
		files = append(files, directory(dir, 0o777, 1000))
	}
	for tool := range strings.FieldsSeq(tools) {
		files = append(files, symlink("usr/bin/"+tool, "toolbox"))
	}
	return files, nil
}

// productFiles is the second layer.
func productFiles(s source, arch string) ([]file, error) {
	zabkeeper, licenses, err := compile(s.root, "./cmd/zabkeeper", arch)
	if err != nil {
		return nil, err
	}
	script, err := os.ReadFile(filepath.Join(s.root, "configs/zkServer.sh"))
	if err != nil {
		return nil, err
	}
	return []file{
		regular("usr/local/bin/zabkeeper", 0o755, zabkeeper),
		regular("usr/local/bin/zkServer.sh", 0o755, script),
		regular("usr/share/doc/zabkeeper/LICENSES", 0o644, licenses),
		// Those who set variables in a command of their own end it by calling the official image's entry point.
		regular("docker-entrypoint.sh", 0o755, []byte("#!/bin/sh\nexec "+strings.Join(settings(s).Entrypoint, " ")+" \"$@\"\n")),
	}, nil
}
