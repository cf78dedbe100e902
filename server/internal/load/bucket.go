package load

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// pathBytesPerSample bounds the memory of a bucket's paths. Where they are longer on average, it keeps fewer.
const pathBytesPerSample = 128

// A bucket is the sample of one span of time. It has no pointer for each request, and so costs the collector nothing.
type bucket struct {
	until     time.Duration
	threshold uint64 // It is 0 while every request is kept.
	samples   []sample
	paths     []byte // Those of the samples, one after another.
}

type sample struct {
	at           time.Duration
	session      proto.SessionID
	count, bytes uint32
	draw         uint32
	pathLength   uint32
}

func (x *sample) weight() uint64 { return weightOf(int(x.count), int64(x.bytes)) }

func (b *bucket) add(x sample, path string, capacity int) {
	for isAbove(x.weight(), x.draw, b.threshold) {
		if len(b.samples) < capacity && len(b.paths)+len(path) <= capacity*pathBytesPerSample {
			x.pathLength = uint32(len(path))
			b.samples, b.paths = append(b.samples, x), append(b.paths, path...)
			return
		}
		b.thin()
	}
}

// thin doubles the threshold, which drops about half of the samples.
func (b *bucket) thin() {
	b.threshold = 2 * max(b.threshold, countWeight)
	samples, paths := b.samples, b.paths
	b.samples, b.paths = samples[:0], paths[:0]
	for _, x := range samples {
		if isAbove(x.weight(), x.draw, b.threshold) {
			b.samples, b.paths = append(b.samples, x), append(b.paths, paths[:x.pathLength]...)
		}
		paths = paths[x.pathLength:]
	}
}

// scale returns how many requests a sample stands for: the inverse of its chance to be kept.
func (b *bucket) scale(x *sample) float64 { return max(1, float64(b.threshold)/float64(x.weight())) }
