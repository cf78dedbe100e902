package replicated

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

const (
	// A batch ends at either bound.
	batchTxns, batchBytes = 512, 1 << 20
	batchesAhead          = 4

	// prefetchTxns is few enough for their znodes to stay in the cache until they are applied.
	prefetchTxns = 64
)

// LoadConcurrently is Load on two cores: the caller's goroutine reads and decodes the txns, and another applies them and
// calls OnReplayed. That one has ended when LoadConcurrently returns.
func (l *Loader) LoadConcurrently(files Files) (store.Loaded, error) {
	return l.Load(&pipeline{Loader: l, files: files})
}

// A pipeline stands between the files and a Loader.
type pipeline struct {
	*Loader
	files       Files
	filling     batch
	full, spent chan batch
}

type batch struct {
	txns    []store.Txn
	decoded []txn.Txn
	bytes   int
}

// Load implements Files.
func (p *pipeline) Load(store.Loader) (store.Loaded, error) {
	p.full, p.spent = make(chan batch, batchesAhead), make(chan batch, batchesAhead+2)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for b := range p.full {
			p.apply(b)
			p.spent <- batch{txns: b.txns[:0], decoded: b.decoded[:0]}
		}
	}()
	defer func() {
		p.full <- p.filling
		close(p.full)
		<-done
	}()
	return p.files.Load(p)
}

// Replay implements store.Loader. Only decoding can fail, so the files hear of every error at the txn that has caused it.
func (p *pipeline) Replay(t store.Txn) error {
	b, i := &p.filling, len(p.filling.txns)
	b.decoded = slices.Grow(b.decoded, 1)[:i+1]
	if err := DecodeTxn(zab.Txn(t), &b.decoded[i]); err != nil {
		return err
	}
	b.txns, b.bytes = append(b.txns, t), b.bytes+len(t.Bytes)
	if len(b.txns) == batchTxns || b.bytes >= batchBytes {
		p.full <- *b
		select {
		case *b = <-p.spent:
		default:
			*b = batch{}
		}
	}
	return nil
}

func (p *pipeline) apply(b batch) {
	for i, t := range b.txns {
		if i%prefetchTxns == 0 {
			p.State.tree.Prefetch(b.decoded[i:min(i+prefetchTxns, len(b.txns))])
		}
		p.replay(t, &b.decoded[i])
	}
}
