package clock

import (
	"testing"
	"time"
)

func TestAJumpOfTheWallClockAgesNothing(t *testing.T) {
	const start, hour = 1_000_000, 3_600_000
	var c Clock
	for _, step := range []struct {
		what        string
		now         Time
		jumped, age int64
	}{
		{"the first reading", Time{0, start}, 0, 0},
		{"a slow adjustment", Time{time.Second, start + 1050}, 0, 1050},
		{"a jump ahead", Time{2 * time.Second, start + 2050 + hour}, hour, 2050},
		{"a second later", Time{3 * time.Second, start + 3050 + hour}, 0, 3050},
	} {
		if jumped := c.Set(step.now); jumped != step.jumped || c.Age(start) != step.age {
			t.Errorf("%s: it jumped %d ms and the age is %d, want %d and %d", step.what, jumped, c.Age(start), step.jumped, step.age)
		}
	}
	if age := c.Age(c.UnixMs - 400); age != 400 {
		t.Errorf("a time that was recorded after the jump has the age %d, want 400", age)
	}
}
