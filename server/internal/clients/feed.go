package clients

import (
	"context"
	"errors"
)

// maxFeedBytes bounds what waits for the disk, or for another member.
const maxFeedBytes = 4 << 20

var errBehind = errors.New("too much of the record of clients is waiting")

// A feed holds the frames that one reader has yet to take. The Record's lock guards it.
type feed struct {
	onlyOwn bool // It leaves out the copies of other members' connections.
	bell    chan struct{}
	waiting [][]byte
	bytes   int
}

func (r *Record) publish(news [][]byte, own bool) {
	for f := range r.feeds {
		if len(news) == 0 || f.onlyOwn && !own {
			continue
		}
		f.waiting = append(f.waiting, news...)
		for _, frame := range news {
			f.bytes += len(frame)
		}
		if f.bytes > maxFeedBytes {
			f.waiting = nil
		}
		select {
		case f.bell <- struct{}{}:
		default:
		}
	}
}

// subscribe returns a feed, and all that came before it.
func (r *Record) subscribe(onlyOwn bool) (*feed, [][]byte) {
	f := &feed{onlyOwn: onlyOwn, bell: make(chan struct{}, 1)}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.feeds[f] = struct{}{}
	var present frames
	for _, all := range r.histories {
		for i := range all {
			if !onlyOwn || all[i].Member == r.options.Member {
				present.add(&all[i])
			}
		}
	}
	return f, present.seal()
}

func (r *Record) unsubscribe(f *feed) {
	r.lock.Lock()
	defer r.lock.Unlock()
	delete(r.feeds, f)
}

// next waits for frames. When ctx ends it returns what is left, and then the cause.
func (r *Record) next(ctx context.Context, f *feed) ([][]byte, error) {
	select {
	case <-f.bell:
	case <-ctx.Done():
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	if f.bytes > maxFeedBytes {
		return nil, errBehind
	}
	news := f.waiting
	f.waiting, f.bytes = nil, 0
	if len(news) == 0 {
		return nil, ctx.Err()
	}
	return news, nil
}

// Follow sends frames for Copy: all of this server's own connections, and then each change, until ctx ends or send
// fails or falls behind.
func (r *Record) Follow(ctx context.Context, send func(frame []byte) error) (err error) {
	f, news := r.subscribe(true)
	defer r.unsubscribe(f)
	for ; err == nil; news, err = r.next(ctx, f) {
		for _, frame := range news {
			if err := send(frame); err != nil {
				return err
			}
		}
	}
	return err
}
