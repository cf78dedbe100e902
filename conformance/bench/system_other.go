//go:build !linux

package main

import (
	"errors"
	"io"
	"time"

	"github.com/prometheus/procfs"
)

var errSystem = errors.New("the benchmark needs Linux")

func cpuModel(procfs.FS) (string, error) { return "", errSystem }

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

func watchFiles(string, func(fileEvent, string)) (io.Closer, error) {
	return nil, errSystem
}
