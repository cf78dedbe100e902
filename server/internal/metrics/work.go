package metrics

// Work is a number of requests that were answered, and the time that they took.
type Work struct {
	Requests uint64
	Seconds  float64
}

// Work returns the totals since the server started. Reset does not clear them.
func (s *Stats) Work() (reads, writes Work) {
	r := s.lockRequests()
	defer r.mu.Unlock()
	for op := range r.byOperation {
		h, sum := &r.byOperation[op], &reads
		if updates&(1<<op) != 0 {
			sum = &writes
		}
		sum.Seconds += h.Seconds
		for _, n := range h.Buckets {
			sum.Requests += n
		}
	}
	return reads, writes
}
