package admin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// This file looks at the data directories. It does not go through the store, so
// it does not wait in the disk's queue.

func (r *Reporter) directories() (data, log string) {
	data, _ = filepath.Abs(filepath.Join(r.Config.Storage.DataDir, "version-2")) // Abs cannot fail, since the store has opened both.
	log, _ = filepath.Abs(filepath.Join(r.Config.Storage.DataLogDir, "version-2"))
	return data, log
}

// files lists the files in dir. It leaves out any that a purge removes meanwhile.
func files(dir string) (all []fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.IsDir() {
			all = append(all, info)
		}
	}
	return all
}

func (r *Reporter) diskUse() (data, log int64) {
	size := func(dir string) (bytes int64) {
		for _, f := range files(dir) {
			bytes += f.Size()
		}
		return bytes
	}
	dataDir, logDir := r.directories()
	data = size(dataDir)
	if logDir == dataDir {
		return data, data
	}
	return data, size(logDir)
}

// FreeBytes returns the space left for dataDir and dataLogDir.
func (r *Reporter) FreeBytes() (samples []metrics.Sample) {
	dataDir, logDir := r.directories()
	for key, dir := range map[string]string{"data": dataDir, "log": logDir} {
		var disk unix.Statfs_t
		if unix.Statfs(dir, &disk) == nil {
			samples = append(samples, metrics.Sample{Key: key, Value: float64(disk.Bavail) * float64(disk.Bsize)})
		}
	}
	return samples
}

func (r *Reporter) dirs(*metrics.Status) string {
	data, log := r.diskUse()
	return fmt.Sprintf("datadir_size: %d\nlogdir_size: %d\n", data, log)
}

func (c *call) dirSizes() (object, error) {
	data, log := c.diskUse()
	return object{"datadir_size": data, "logdir_size": log}, nil
}

func (c *call) lastSnapshot() (object, error) {
	dir, _ := c.directories()
	newest, written := int64(-1), int64(-1)
	for _, f := range files(dir) {
		rest, ok := strings.CutPrefix(f.Name(), "snapshot.")
		digits, _, _ := strings.Cut(rest, ".")
		if zxid, err := strconv.ParseInt(digits, 16, 64); ok && err == nil && zxid > newest {
			newest, written = zxid, f.ModTime().Unix()
		}
	}
	return object{"zxid": strconv.FormatUint(uint64(newest), 16), "timestamp": written}, nil
}
