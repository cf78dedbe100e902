//go:build !linux

package harness

import "errors"

func (d *Disk) intercept() error { return errors.New("a disk that can hang needs Linux") }
