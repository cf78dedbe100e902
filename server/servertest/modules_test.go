package servertest_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every module here is downloaded and compiled by each project whose tests import servertest.
// If this test finds viper or gokrb5, a part of the server has imported server/config where it
// needs only server/internal/config.
func TestTheModulesThatAnImportBrings(t *testing.T) {
	want := []string{
		// The tree, compressed snapshots, zoo.cfg and system calls.
		"github.com/tidwall/btree", "github.com/klauspost/compress", "github.com/magiconair/properties", "golang.org/x/sys",
		// The turns that the operator's commands take.
		"golang.org/x/sync",
		// The log.
		"github.com/rs/zerolog", "github.com/mattn/go-colorable", "github.com/mattn/go-isatty",
		// Key stores and DIGEST-MD5.
		"github.com/pavlo-v-chernykh/keystore-go/v4", "github.com/youmark/pkcs8", "software.sslmate.com/src/go-pkcs12",
		"golang.org/x/crypto", "golang.org/x/text",
		// The route /metrics.
		"github.com/prometheus/client_golang", "github.com/prometheus/client_model", "github.com/prometheus/common",
		"github.com/prometheus/procfs", "github.com/beorn7/perks", "github.com/cespare/xxhash/v2", "github.com/munnerz/goautoneg",
		"google.golang.org/protobuf",
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".")
	list.Env, list.Stderr = append(list.Environ(), "GOOS=linux"), t.Output() // Other systems need slightly fewer.
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}
