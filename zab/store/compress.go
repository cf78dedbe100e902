package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
)

const (
	gzipSuffix   = "gz"
	snappySuffix = "snappy"

	// Apache's SnapStream uses the framing of snappy-java's SnappyOutputStream, not the
	// standard framing. It is this header followed by raw blocks, each preceded by its length.
	snappyMagic  = "\x82SNAPPY\x00"
	snappyHeader = snappyMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	snappyBlock  = 32 << 10 // The size of the blocks that snappy-java writes.
	maxBlock     = 1 << 20
)

var errBlock = errors.New("a snappy block has an impossible length")

// magicOf returns the bytes that a compressed snapshot with this name begins with, or ""
// for a snapshot that is not compressed.
func magicOf(path string) string {
	switch filepath.Ext(path) {
	case "." + gzipSuffix:
		return "\x1f\x8b"
	case "." + snappySuffix:
		return snappyMagic
	}
	return ""
}

func compress(method string, w io.Writer) io.WriteCloser {
	switch method {
	case gzipSuffix:
		return gzip.NewWriter(w)
	case snappySuffix:
		return &snappyWriter{to: w, out: []byte(snappyHeader)}
	}
	return plainWriter{w}
}

func decompress(path string, r io.Reader) (io.Reader, error) {
	switch filepath.Ext(path) {
	case "." + gzipSuffix:
		return gzip.NewReader(r)
	case "." + snappySuffix:
		s := &snappyReader{from: bufio.NewReader(r)}
		_, err := s.from.Discard(len(snappyHeader))
		return s, err
	}
	return r, nil
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

type snappyWriter struct {
	to         io.Writer
	block, out []byte
}

func (w *snappyWriter) Write(p []byte) (int, error) {
	for plain := range slices.Chunk(p, snappyBlock) {
		w.block = snappy.Encode(w.block[:cap(w.block)], plain)
		w.out = append(binary.BigEndian.AppendUint32(w.out, uint32(len(w.block))), w.block...)
		if _, err := w.to.Write(w.out); err != nil {
			return 0, err
		}
		w.out = w.out[:0]
	}
	return len(p), nil
}

func (*snappyWriter) Close() error { return nil }

type snappyReader struct {
	from         *bufio.Reader
	block, plain []byte
	pos          int
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for r.pos == len(r.plain) {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.plain[r.pos:])
	r.pos += n
	return n, nil
}

func (r *snappyReader) nextBlock() error {
	var length uint32
	if err := binary.Read(r.from, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxBlock {
		return errBlock
	}
	r.block = slices.Grow(r.block[:0], int(length))[:length]
	if _, err := io.ReadFull(r.from, r.block); err != nil {
		return io.ErrUnexpectedEOF
	}
	if n, err := snappy.DecodedLen(r.block); err != nil || n > maxBlock {
		return errBlock
	}
	plain, err := snappy.Decode(r.plain[:cap(r.plain)], r.block)
	if err == nil {
		r.plain, r.pos = plain, 0
	}
	return err
}
