package admin_test

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestRuokAsProbesReadIt(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin)
	equal(t, "the word", word(t, s, "ruok"), "imok")
	equal(t, "the command", string(request(t, s, "ruok", "", nil).body), "{\n  \"command\" : \"ruok\",\n  \"error\" : null\n}\n")
}
