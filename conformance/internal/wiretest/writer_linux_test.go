package wiretest

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A listener whose queue is full drops each further SYN, as the address of a deleted pod does.
func TestAWriterGivesUpOnASilentAddress(t *testing.T) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	harness.Check(t, err)
	defer func() { _ = syscall.Close(fd) }()
	harness.Check(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	harness.Check(t, syscall.Listen(fd, 0))
	name, err := syscall.Getsockname(fd)
	harness.Check(t, err)
	addr := fmt.Sprint("127.0.0.1:", name.(*syscall.SockaddrInet4).Port)
	queued, err := wire.Dial(addr)
	harness.Check(t, err)
	defer func() { _ = queued.Close() }()

	began := time.Now()
	err = new(Writer).connect(addr, 10*time.Millisecond)
	if dial := new(net.OpError); !errors.As(err, &dial) || time.Since(began) >= wire.Patience {
		t.Fatalf("after %v, the try ended with %v", time.Since(began), err)
	}
}
