package frontend

import (
	"strconv"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

// This file lets ClickHouse find out which of Keeper's features it may use.
//
// It asks with a getData of one of the paths below. These znodes are virtual: no other request finds them, and a stored
// znode of the same path hides one. Asking makes the connection a Keeper connection. Only then are Keeper's opcodes
// known, and a multiRead answered in Keeper's form, so every other client is served just as by Apache.
const (
	featureFlagsPath   = "/keeper/feature_flags"
	apiVersionPath     = "/keeper/api_version" // Old clients ask for this.
	maxRequestSizePath = "/keeper/max_request_size"
)

// available returns what the connection is offered if it asks now. The view must be locked.
func (c *Client) available() proto.Features {
	features := proto.FeatureFilteredList | proto.FeatureMultiRead | proto.FeatureMultiWatches | proto.FeatureListWithStatAndData |
		proto.FeatureListRecursive | proto.FeaturePersistentWatches | proto.FeatureCreateWithStats | proto.FeatureCreateContainer |
		proto.FeatureMaxRequestSize
	if c.reader.options.ExtendedTypes {
		features |= proto.FeatureCreateTTL
	}
	if c.reader.keeperWrites {
		features |= proto.WriteFeatures
	}
	return features
}

// features returns what the connection has been offered, which is nothing unless it is a Keeper connection. Any goroutine
// may call it.
func (c *Client) features() proto.Features { return proto.Features(c.offered.Load()) }

func (q *request) asksForFeatures() bool {
	return q.Op == proto.OpGetData && (q.Path == featureFlagsPath || q.Path == apiVersionPath)
}

// offer makes c a Keeper connection. That happens as the question is read, because the next frame may be decoded before
// it is answered. It happens under the view's lock, so whoever takes a feature away under that lock will find every
// connection that has it.
//
// No listing leads a client to a virtual znode, but any that walks the tree comes upon a stored one. So that counts only
// if it is read as ClickHouse reads it, which is first of all and without a watch.
func (c *Client) offer(q *request) {
	shard := c.reader.view.Shard(c.shard)
	shard.RLock()
	defer shard.RUnlock()
	if _, stored := c.reader.view.Tree().Get(q.Path); stored && (c.hasAsked || q.Watch) {
		return
	}
	c.offered.Or(uint32(c.available()))
}

// getVirtual answers a getData that has found no stored znode.
func (r *reader) getVirtual(f *outbox.Frames, q *request) proto.Code {
	var data []byte
	switch features := q.client.features(); {
	case q.Path == maxRequestSizePath:
		data = strconv.AppendInt(nil, r.maxKeeperFrame(), 10)
	case features == 0: // If it asks for them, a stored znode has been deleted since the request was read.
		return proto.NoNode
	case q.Path == featureFlagsPath:
		data = features.Bitmap()
	case q.Path == apiVersionPath && features&proto.FeatureCheckNotExists != 0:
		data = []byte("3") // A version stands for so many of the first features.
	case q.Path == apiVersionPath:
		data = []byte("2")
	default:
		return proto.NoNode
	}
	f.Buf = new(proto.Stat).Append(jute.AppendBuffer(f.Buf, data))
	if q.Watch {
		return q.client.watch(q.Path, watch.Data)
	}
	return proto.OK
}
