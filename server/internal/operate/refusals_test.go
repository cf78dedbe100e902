package operate

import (
	"testing"
	"time"
)

func TestAMemberThatRefusesIsTriedEverMoreRarely(t *testing.T) {
	t.Parallel()
	var r refusals
	now := time.Now()
	for _, minutes := range []int{1, 2, 4, 5, 5} {
		r.note(2, now, 5*time.Minute)
		now = now.Add(time.Duration(minutes) * time.Minute)
		if !r.holds(2, now.Add(-time.Second)) || r.holds(2, now) || r.holds(3, now.Add(-time.Second)) {
			t.Fatalf("want server 2 alone to be left for %d minutes, got %+v", minutes, r.of)
		}
	}
}

func TestAnIntroductionOutweighsTheAttemptsThatBeganBeforeIt(t *testing.T) {
	t.Parallel()
	var r refusals
	second := func(n int64) time.Time { return time.Unix(n, 0) }
	r.note(2, second(1), time.Hour)
	r.forget(2, second(3))
	r.note(2, second(2), time.Hour)
	if r.holds(2, second(4)) {
		t.Error("a member that has introduced itself is left alone")
	}
	r.note(2, second(4), time.Hour)
	if !r.holds(2, second(63)) || r.holds(2, second(64)) {
		t.Errorf("want the next refusal to hold for a minute, got %+v", r.of)
	}
}
