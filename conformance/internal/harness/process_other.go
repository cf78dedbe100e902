//go:build !linux

package harness

import "syscall"

// dieWithParent does nothing here, because only Linux has a parent-death signal. A test's clean-up still ends its
// children.
func dieWithParent() *syscall.SysProcAttr { return nil }
