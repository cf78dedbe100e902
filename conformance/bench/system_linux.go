package main

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func cpuModel(proc procfs.FS) (string, error) {
	cpus, err := proc.CPUInfo()
	return at(cpus, 0).ModelName, err
}

// sleepUntil is finer than time.Sleep, which an idle process rounds up to a millisecond.
func sleepUntil(t time.Time) {
	for d := time.Until(t); d > 0; d = time.Until(t) {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) // It fails only if a signal cuts it short.
	}
}

// watchFiles reports what happens in dir, until it is closed.
func watchFiles(dir string, report func(fileEvent, string)) (io.Closer, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_CLOSE_WRITE|unix.IN_MOVE); err != nil {
		return nil, errors.Join(err, events.Close())
	}
	go func() {
		const maskAt, lengthAt = 4, 12
		kinds := map[uint32]fileEvent{unix.IN_CREATE: created, unix.IN_CLOSE_WRITE: written, unix.IN_MOVED_FROM: renamedFrom, unix.IN_MOVED_TO: renamedTo}
		buf := make([]byte, 4096)
		for n, err := events.Read(buf); err == nil; n, err = events.Read(buf) {
			for b := buf[:n]; len(b) > 0; {
				end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(b[lengthAt:])
				if e, ok := kinds[binary.NativeEndian.Uint32(b[maskAt:])]; ok {
					report(e, unix.ByteSliceToString(b[unix.SizeofInotifyEvent:end]))
				}
				b = b[end:]
			}
		}
	}()
	return events, nil
}
