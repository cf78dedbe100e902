package metrics

// Work is a number of requests that were answered, and the time that they took.
type Work struct {
	Requests uint64
	Seconds  float64
}

// Work returns the totals since the start. No reset touches them.
func (s *Stats) Work() (reads, writes Work) {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	for op := range s.requests.byOperation {
		h, sum := &s.requests.byOperation[op], &reads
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
