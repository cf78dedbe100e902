package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const keptLogs = "/run/logs/pods"

// keepLogs makes a second link to each container's log, because a kubelet deletes the log with the pod.
func keepLogs() error {
	logs, err := filepath.Glob("/run/node-*/var/log/pods/*/*/*.log")
	err = errors.Join(err, os.MkdirAll(keptLogs, 0o755))
	for _, log := range logs {
		// The kept name is namespace_pod_uid_container_restarts.log.
		_, name, _ := strings.Cut(log, "/pods/")
		linkErr := os.Link(log, filepath.Join(keptLogs, strings.ReplaceAll(name, "/", "_")))
		if !errors.Is(linkErr, fs.ErrExist) && !errors.Is(linkErr, fs.ErrNotExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}

// containerLog is what one run of a container has printed.
type containerLog struct{ name, began, text string }

// containerLogs returns the logs of the pods that match a pattern, oldest first.
func containerLogs(namespace, pods string) (logs []containerLog, err error) {
	err = keepLogs()
	files, _ := filepath.Glob(filepath.Join(keptLogs, namespace+"_"+pods+"_*"))
	for _, file := range files {
		content, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr)
		var began string
		var text strings.Builder
		for line := range strings.Lines(string(content)) {
			// The runtime puts the time, the stream and a tag before each line.
			if fields := strings.SplitN(line, " ", 4); len(fields) == 4 {
				began = cmp.Or(began, fields[0])
				text.WriteString(fields[3])
			}
		}
		logs = append(logs, containerLog{filepath.Base(file), began, text.String()})
	}
	slices.SortFunc(logs, func(a, b containerLog) int { return cmp.Compare(a.began, b.began) })
	return logs, err
}

func lastLines(text string, n int) string {
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

// diagnosis returns the errors of the stand-ins, and the end of each program's log.
func (c *Cluster) diagnosis() string {
	text := c.lastFaults()
	files, _ := filepath.Glob("/run/logs/*.log")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		text += fmt.Sprintf("--- %s\n%s", filepath.Base(file), lastLines(string(content), 8))
	}
	return text
}

func (c *Cluster) lastFaults() (text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, err := range c.faults {
		text += fmt.Sprintf("the stand-in for %s failed: %v\n", name, err)
	}
	return text
}
