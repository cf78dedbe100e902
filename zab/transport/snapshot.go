package transport

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file sends and receives a SNAP, which is a packet followed by a stream.

func (t *Transport) writeSnapshot(l *link, conn net.Conn, s *zab.Snapshot) error {
	w := bufio.NewWriter(&progressWriter{conn, t.newProgress(l)})
	header := peer.Packet{Type: peer.Snap, Zxid: s.Zxid}
	_, _ = w.Write(header.Append(nil)) // Flush returns the first error.
	if err := t.encodeSnapshot(s, w); err != nil {
		return err
	}
	_, _ = w.Write(jute.AppendString(nil, peer.SnapSignature))
	return w.Flush()
}

// encodeSnapshot goes through a file if it can. A full disk must not keep a learner out, so without one
// the snapshot is encoded at the learner's pace.
func (t *Transport) encodeSnapshot(s *zab.Snapshot, to io.Writer) error {
	warn := func(err error) {
		t.log.Warn().Err(err).Msg("cannot write a learner's snapshot to a file, so sending it takes more memory")
	}
	file, err := t.host.Scratch()
	if err != nil {
		warn(err)
		return s.Encode(to)
	}
	defer func() { _ = file.Close() }() // The next start deletes a file that is left.
	return encodeThrough(file, s.Encode, to, warn)
}

type progressWriter struct {
	io.Writer
	progress func()
}

func (w *progressWriter) Write(b []byte) (int, error) {
	defer w.progress()
	return w.Writer.Write(b)
}

func (r *reader) readSnapshot(zxid proto.Zxid, buffered *bufio.Reader, s *jute.Stream) error {
	if !r.isLearner {
		return errors.New("a learner sent SNAP")
	}
	if err := r.deliver(); err != nil {
		return err
	}
	r.transport.host.Report(func(n *zab.Node) { n.SnapBegins(r.link.id) })
	state, err := r.transport.host.DecodeSnapshot(buffered)
	if err != nil {
		return fmt.Errorf("its snapshot: %w", err)
	}
	if string(s.Buffer()) != peer.SnapSignature {
		return errors.Join(errors.New("its snapshot does not end with the signature"), s.Err())
	}
	r.transport.host.Report(func(n *zab.Node) { n.Snap(r.link.id, zxid, state) })
	return nil
}
