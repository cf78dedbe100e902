//go:build !linux

package harness

import "syscall"

// dieWithParent can do nothing here: only Linux offers it. Children still end in the ordinary clean-up.
func dieWithParent() *syscall.SysProcAttr { return nil }
