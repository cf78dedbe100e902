package page

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestManyBrowsersCostNoMoreThanOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shared[string, int64]
		var asked atomic.Int64
		var browsers sync.WaitGroup
		for i := range 50 {
			browsers.Go(func() {
				time.Sleep(time.Duration(i) * freshFor / 50)
				for range 10 {
					if _, err := s.get("", func() (int64, error) { return asked.Add(1), nil }); err != nil {
						t.Error(err)
					}
					time.Sleep(freshFor)
				}
			})
		}
		browsers.Wait()
		if asked.Load() != 10 {
			t.Errorf("the members were asked %d times in 10 periods", asked.Load())
		}
	})
}

func TestAHungMemberHoldsUpNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shared[int, string]
		answers := make(chan string, 1)
		defer close(answers)
		expect := func(key int, want string, wantErr error, wantWait time.Duration) {
			t.Helper()
			began := time.Now()
			got, err := s.get(key, func() (string, error) { return <-answers, nil })
			if got != want || !errors.Is(err, wantErr) || time.Since(began) != wantWait {
				t.Errorf("got %q and %v after %v, want %q and %v after %v", got, err, time.Since(began), want, wantErr, wantWait)
			}
		}
		answers <- "first"
		expect(0, "first", nil, 0)
		time.Sleep(freshFor)
		expect(0, "first", nil, patience)
		expect(0, "first", nil, 0)
		time.Sleep(usableFor)
		expect(0, "", errPending, 0)
		answers <- "second"
		synctest.Wait()
		expect(0, "second", nil, 0)

		// Another key never gets that answer, and only so many are kept.
		for key := 1; key < maxShared; key++ {
			expect(key, "", errPending, patience)
		}
		time.Sleep(usableFor) // The first becomes too old, and makes room for one more.
		expect(maxShared, "", errPending, patience)
		expect(maxShared+1, "", errPending, 0)
	})
}
