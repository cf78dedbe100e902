package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
)

// This file collects a bundle. Each member redacts its own share, because a question checks no rights.

const (
	askBundle = "bundle"

	// partPatience is how long a file may take. A bundle matters most when the replica or the disk hangs, and then some do.
	partPatience = 3 * time.Second
	// maxPartBytes bounds each file.
	maxPartBytes = 8 << 20
)

// A part is one file of a member's share.
type part struct {
	name  string
	write func(io.Writer) error
}

// A collector makes one share at a time.
type collector struct {
	busy sync.Mutex
	// unfinished has the names of the parts that are being written. One that hangs is not begun again, so however many
	// bundles are asked for, it holds one goroutine.
	unfinished sync.Map
}

func (s *Service) bundle(ctx context.Context, call *Call, o control.BundleOptions) (all control.Bundles, err error) {
	defer func() { s.audit(call, audit.Event{Operation: "bundle"}, err) }()
	if err := call.RequireAdministrator("collect a bundle"); err != nil {
		return all, err
	}
	own := func(ctx context.Context, _ *Call, o control.BundleOptions) (control.MemberBundle, error) {
		return s.ownBundle(ctx, call, o)
	}
	answers, unseen := askAll(ctx, s, askBundle, own, o)
	all = control.Bundles{Unseen: unseen, ClientAddresses: map[int64]string{}}
	for _, a := range answers {
		all.Members = append(all.Members, a.Result)
	}
	for _, m := range s.Replica.Membership().Servers() {
		if host := m.ClientHost; host != "" {
			if net.ParseIP(host).IsUnspecified() && len(m.Addresses) > 0 {
				host = m.Addresses[0].Host
			}
			all.ClientAddresses[int64(m.ID)] = net.JoinHostPort(host, strconv.Itoa(m.ClientPort))
		}
	}
	return all, ctx.Err()
}

func (s *Service) ownBundle(ctx context.Context, call *Call, o control.BundleOptions) (control.MemberBundle, error) {
	c := &s.Upkeep.collector
	share := control.MemberBundle{ID: int64(s.Config.ID), Files: map[string][]byte{}, Missing: map[string]string{}}
	if !c.busy.TryLock() {
		return share, errors.New("another bundle is being collected")
	}
	defer c.busy.Unlock()
	keep := func(name string, content []byte, err error) {
		if err != nil {
			share.Missing[name] = err.Error()
		} else {
			share.Files[name] = content
		}
	}
	var parts sync.WaitGroup
	var keeping sync.Mutex
	for _, p := range s.parts() {
		parts.Go(func() {
			content, err := c.collect(ctx, p)
			keeping.Lock()
			defer keeping.Unlock()
			keep(p.name, content, err)
		})
	}
	parts.Wait()
	if o.CPUProfile > 0 { // It comes last, so that it does not show the work on the other parts.
		content, err := profileCPU(ctx, call, min(o.CPUProfile, control.MaxCPUProfile))
		keep("cpu.pprof", content, err)
	}
	return share, nil
}

func (c *collector) collect(ctx context.Context, p part) ([]byte, error) {
	if _, hangs := c.unfinished.LoadOrStore(p.name, true); hangs {
		return nil, errors.New("it has hung since an earlier bundle; see goroutines.txt")
	}
	var content boundedBuffer
	done := make(chan error, 1)
	go func() {
		err := p.write(&content)
		c.unfinished.Delete(p.name)
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-time.After(partPatience):
		return nil, fmt.Errorf("no answer within %v; see goroutines.txt", partPatience)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxPartBytes {
		return 0, fmt.Errorf("it is longer than %d bytes", maxPartBytes)
	}
	*b = append(*b, p...)
	return len(p), nil
}
