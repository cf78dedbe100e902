package client

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

const (
	// A Walker reads at most so many znodes, or about so many bytes of data and names, ahead of its caller.
	mostAhead, mostBytesAhead = 512, 32 << 20
	// readAttempts lets a walk outlast a lost connection, but not a reply that breaks every connection.
	readAttempts = 3
)

// A Scope says how much a Walker reads. It always reads each znode's Stat.
type Scope struct {
	Data, ACL bool
	Digests   bool // A znode counts as unreadable if the server hides the digests in its ACL.
	System    bool // A walk from the root includes /zookeeper.
	Levels    int  // How many levels to read, of which the top is the first. 0 is all.
}

// An Entry is a znode that a Walker has come to. Containers and TTL nodes look like ordinary znodes, because no
// server tells a client which they are.
type Entry struct {
	znode.Node
	Depth   int   // It is 0 for the top.
	IsLast  bool  // No sibling follows.
	Refusal error // If it is not nil, the Node has only a Path, and what is under it is unknown.
}

// A step is an Entry in the list of those that are still to be returned.
type step struct {
	Entry
	next          *step
	started, done bool

	// The goroutine that reads the znode owns these, and the Entry, until the step is done.
	children []string
	bytes    int
	err      error
}

// A Walker returns the znodes of a subtree, with parents before children and siblings in order of name. It reads many
// at once whatever the shape of the tree is: it keeps a list in the order of return, adds a znode's children as soon
// as it has their names, and always reads the first ones that are not read yet. The tree may change meanwhile.
type Walker struct {
	client   *Client
	scope    Scope
	skipped  skips
	first    *step
	finished chan *step

	reading, ahead, bytesAhead int
}

// NewWalker begins a walk that sees every write which was acknowledged before. It needs no closing.
func (c *Client) NewWalker(top string, scope Scope) (*Walker, error) {
	return &Walker{
		client: c, scope: scope, skipped: skips{top: top, unreadable: Unreadable{}},
		first:    &step{Entry: Entry{Node: znode.Node{Path: top}, IsLast: true}},
		finished: make(chan *step, inFlight+1),
	}, c.Sync(top)
}

// Next returns the next znode, or io.EOF. It fails if the top is missing or unreadable.
func (w *Walker) Next(ctx context.Context) (Entry, error) {
	for w.first != nil {
		s := w.first
		if err := w.await(ctx, s); err != nil {
			return Entry{}, err
		}
		w.first, w.ahead, w.bytesAhead = s.next, w.ahead-1, w.bytesAhead-s.bytes
		if err := w.skipped.pass(s.Path, s.err); err != nil {
			return Entry{}, err
		}
		if CauseOf(s.err) != NoNode {
			s.Refusal = s.err
			return s.Entry, nil
		}
	}
	return Entry{}, io.EOF
}

func (w *Walker) await(ctx context.Context, s *step) error {
	for ctx.Err() == nil && !s.done {
		w.readAhead()
		select {
		case read := <-w.finished:
			w.finish(read)
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// readAhead starts on the first step regardless of the bounds, since nothing else would make room.
func (w *Walker) readAhead() {
	hasRoom := func() bool { return w.reading < inFlight && w.ahead < mostAhead && w.bytesAhead < mostBytesAhead }
	for s := w.first; s != nil && (s == w.first && w.reading <= inFlight || hasRoom()); s = s.next {
		if !s.started {
			s.started = true
			w.reading++
			w.ahead++
			go w.read(s)
		}
	}
}

func (w *Walker) finish(s *step) {
	s.done = true
	w.reading--
	w.bytesAhead += s.bytes
	isLast := true
	for _, name := range slices.Backward(s.children) {
		if path := znode.Child(s.Path, name); w.scope.System || w.client.ServerPath(path) != znode.System {
			s.next = &step{Entry: Entry{Node: znode.Node{Path: path}, Depth: s.Depth + 1, IsLast: isLast}, next: s.next}
			isLast = false
		}
	}
	s.children = nil
}

func (w *Walker) read(s *step) {
	defer func() { w.finished <- s }()
	for range readAttempts {
		n, children, err := w.readNode(s.Path, s.Depth+1 != w.scope.Levels)
		if s.err = err; err == nil {
			slices.Sort(children)
			s.Node, s.children, s.bytes = n, children, len(n.Data)
			for _, name := range children {
				s.bytes += len(s.Path) + len(name)
			}
		}
		if CauseOf(err) != ConnectionLoss {
			return
		}
	}
}

func (w *Walker) readNode(path string, descend bool) (n znode.Node, children []string, err error) {
	c := w.client
	n.Path = path
	switch {
	case w.scope.Data:
		if n.Data, n.Stat, err = c.Get(path); err == nil && descend && n.Stat.NumChildren > 0 {
			children, _, err = c.Children(path)
		}
	case descend:
		children, n.Stat, err = c.Children(path)
	default:
		n.Stat, err = c.Stat(path)
	}
	if err == nil && w.scope.ACL {
		n.ACL, err = c.ACL(path)
	}
	if err == nil && w.scope.Digests && n.Stat.EphemeralOwner == 0 && slices.ContainsFunc(n.ACL, isMasked) {
		err = Because(NoAuth, Explain(path, errMasked))
	}
	return n, children, err
}

var errMasked = errors.New("the server hides the digests in its ACL from those without the admin permission")

func isMasked(a znode.ACL) bool { return a.ID.Scheme == "digest" && strings.HasSuffix(a.ID.ID, ":x") }

// Skipped returns the znodes so far that had a Refusal, as an Unreadable, or nil.
func (w *Walker) Skipped() error { return w.skipped.err() }

// Visit calls visit with each znode of a subtree, and then returns those that were Unreadable.
func (c *Client) Visit(ctx context.Context, top string, scope Scope, bar *progress.Bar, visit func(Entry) error) error {
	w, err := c.NewWalker(top, scope)
	bar.Items("znodes", -1)
	for err == nil {
		var e Entry
		if e, err = w.Next(ctx); err == io.EOF { //nolint:errorlint // An error that wraps it is a lost connection.
			return w.Skipped()
		} else if err == nil {
			err = visit(e)
			bar.Add(1)
		}
	}
	return err
}
