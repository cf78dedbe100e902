//go:build !linux

package main

import (
	"errors"
	"io"
	"time"
)

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

func watchFiles(string, func(fileEvent, string)) (io.Closer, error) {
	return nil, errors.New("the benchmark needs Linux")
}
