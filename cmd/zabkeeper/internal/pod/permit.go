package pod

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file is the permit without which no pod begins an ensemble. Pods that have all lost their volumes look just like
// new ones, so the permit comes from outside: from Register, once in a release's life, or else from the operator.

const (
	// requestName is in the data directory of a first pod that is empty. Its random text tells that volume from any other.
	requestName = "zabkeeper.begin-requested"
	// permitName is the same file once the request has been granted.
	permitName = "zabkeeper.begin-permitted"
)

// startOver is the advice for pods that have lost their volumes one after another, and so remember an ensemble that is gone.
const startOver = "If every volume has been lost, restore a backup, or stop all pods and start them with new volumes"

// request asks for a permit, unless the volume has one or has asked already. It returns the text of the file.
func request(dataDir string) (string, error) {
	name := filepath.Join(dataDir, requestName)
	for _, file := range []string{name, filepath.Join(dataDir, permitName)} { // This is the order in which Permit moves it.
		if text, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			return string(text), err
		}
	}
	if err := os.MkdirAll(dataDir, 0o777); err != nil {
		return "", err
	}
	text := rand.Text()
	return text, vfs.Replacement{Path: name, Temp: name + ".tmp"}.WriteBytes(vfs.OS(), []byte(text))
}

// Permit lets the pod with that data directory begin one empty ensemble. It still waits until no other pod has data.
func Permit(dataDir string) error {
	err := os.Rename(filepath.Join(dataDir, requestName), filepath.Join(dataDir, permitName))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if isPermitted(dataDir) {
		return nil
	}
	return fmt.Errorf("%s is not the data directory of a first pod that waits to begin an ensemble. "+
		"Only the first pod begins one, and only if it has no data and has heard of none. "+startOver, dataDir)
}

func isPermitted(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, permitName))
	return err == nil
}

// withdraw removes the request and the permit. Neither may outlast the sight of an ensemble, or it would serve for the next loss.
func withdraw(dataDir string) error { return remove(dataDir, requestName, permitName) }
