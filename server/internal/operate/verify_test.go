package operate

import (
	"fmt"
	"testing"
)

func TestDifferencesEndWhereAListingIsCut(t *testing.T) {
	model := bucketListing{Znodes: []znodeSums{{Path: ""}, {Path: "/a"}, {Path: "/a/b"}, {Path: "/a-b"}, {Path: "/z"}}}
	other := bucketListing{Znodes: []znodeSums{{Path: "", ACL: 1, Stat: 1}, {Path: "/a"}, {Path: "/a/c"}}, Cut: true}
	if got, want := fmt.Sprint(differences(7, model, other)), "[{7 / [acl stat]} {7 /a/b [missing]} {7 /a/c [extra]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheLeadersTreeWinsOnlyATie(t *testing.T) {
	leader, other := &treeSums{Sessions: 1, Leads: true}, &treeSums{Sessions: 2}
	if got := commonest([]answer[*treeSums]{{1, other}, {2, leader}}).ID; got != 2 {
		t.Errorf("in a tie the model is server %d", got)
	}
	if got := commonest([]answer[*treeSums]{{1, leader}, {2, other}, {3, other}}).ID; got == 1 {
		t.Error("the leader outvotes two followers")
	}
}
