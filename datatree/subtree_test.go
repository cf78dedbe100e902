package datatree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func isOpen(n Node) bool { return byName{}.Allows(nil, n.ACL(), proto.PermRead) }

func describe(path string, n Node) string {
	return fmt.Sprintf("%s %q %v %v ephemeral=%v", path, n.Data(), n.Stat(), n.ACL(), n.IsEphemeral())
}

func walk(s Subtree) (all []string) {
	for prefix, n := range s.BreadthFirst("/top/", isOpen) {
		all = append(all, describe(string(prefix)+string(n.Name()), n))
	}
	return all
}

// walkWithQueue is the obvious twin of walk.
func walkWithQueue(l *leader) (all []string) {
	for queue := []string{"/top"}; len(queue) > 0; queue = queue[1:] {
		for name := range l.node(queue[0]).Children {
			if path := queue[0] + "/" + name; isOpen(l.node(path)) {
				all, queue = append(all, describe(path, l.node(path))), append(queue, path)
			}
		}
	}
	return all
}

func TestAFrozenSubtreeIsWalkedAsItWas(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 1)), newLeader(t, New(Options{}))
	l.do(mkdir("/top"))
	paths := []string{"/top"}
	change := func(i int) {
		path := paths[random.IntN(len(paths))]
		switch random.IntN(10) {
		case 0:
			l.prepare(setData(path, strings.Repeat("d", random.IntN(2*maxInline))))
		case 1: // No other znode has this ACL, so its id is used again.
			l.prepare(setACL(path, append(grant(proto.PermAll&^proto.Perms(random.IntN(2)), "anyone"), grant(proto.PermAll, fmt.Sprint(i))...)))
		case 2, 3:
			l.prepare(remove(path + fmt.Sprint("/", random.IntN(3))))
		case 4:
			l.prepare(create(fmt.Sprint("/top/", i), "", proto.Ephemeral))
		default:
			path += fmt.Sprint("/", random.IntN(3))
			if l.prepare(mkdir(path)).Failure() == proto.OK {
				paths = append(paths, path)
			}
		}
		if i%1000 == 999 {
			l.prepare(closeSession())
		}
		l.settle()
	}
	var deepest int
	for round := range 12 {
		s, want := l.node("/top").Subtree(), walkWithQueue(l)
		s.Freeze()
		// The first rounds have no second goroutine, so that a fault which needs none is reported alike in every run.
		during := make(chan []string, 1)
		if round < 6 {
			during <- walk(s)
		} else {
			go func() { during <- walk(s) }()
		}
		for i := range 300 {
			change(300*round + i)
		}
		equal(t, "the walk during the changes", <-during, want)
		equal(t, "the walk after them", walk(s), want)
		if len(want) > 0 {
			deepest = max(deepest, strings.Count(slices.MaxFunc(want, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") }), "/"))
		}
	}
	if deepest < 8 {
		t.Errorf("the deepest path had only %d parts", deepest)
	}
}
