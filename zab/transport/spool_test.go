package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

var errBroken = errors.New("broken")

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// fileWithRoom returns a file that takes so many writes.
func fileWithRoom(t *testing.T, writes int) vfs.File {
	files := memfs.New()
	files.SetHook(func(op, _ string) error {
		if op != "write" {
			return nil
		}
		if writes--; writes < 0 {
			return errBroken
		}
		return nil
	})
	f, err := files.Create("/scratch")
	check(t, err)
	return f
}

func randomBody() []byte {
	body := make([]byte, 3*chunkBytes+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func writePieces(w io.Writer, body []byte) error {
	for piece := range slices.Chunk(body, 10_000) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func TestASnapshotIsEncodedWholeWhileItsLearnerTakesNothing(t *testing.T) {
	t.Parallel()
	body, encoded := randomBody(), make(chan struct{})
	var got bytes.Buffer
	encode := func(w io.Writer) error {
		defer close(encoded)
		return writePieces(w, body)
	}
	learner := writerFunc(func(b []byte) (int, error) {
		<-encoded
		return got.Write(b)
	})
	check(t, encodeThrough(fileWithRoom(t, 100), encode, learner, func(err error) { t.Error(err) }))
	if !bytes.Equal(got.Bytes(), body) {
		t.Fatal("the learner has got something else than was encoded")
	}
}

func TestASnapshotArrivesWholeWhereverTheDiskFillsUp(t *testing.T) {
	t.Parallel()
	body := randomBody()
	for writes := range 4 {
		var got bytes.Buffer
		warnings := 0
		check(t, encodeThrough(fileWithRoom(t, writes), func(w io.Writer) error { return writePieces(w, body) }, &got, func(error) { warnings++ }))
		if !bytes.Equal(got.Bytes(), body) || warnings != 1 {
			t.Errorf("with room for %d writes, %d of %d bytes arrive after %d warnings", writes, got.Len(), len(body), warnings)
		}
	}
}

func TestTheEncoderStopsWhenItsLearnerIsGone(t *testing.T) {
	t.Parallel()
	body := randomBody()
	endless := func(w io.Writer) (err error) {
		for err == nil {
			err = writePieces(w, body)
		}
		return err
	}
	gone := writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })
	for _, writes := range []int{0, 100} {
		if err := encodeThrough(fileWithRoom(t, writes), endless, gone, func(error) {}); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got %v, want the learner's error", err)
		}
	}
}
