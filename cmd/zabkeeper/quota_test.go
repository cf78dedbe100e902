package main

import (
	"strings"
	"testing"
)

func TestAQuotaFromSetToDelete(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "", "enforceQuota=true")
	r.ok("create", "-p", "/apps/shop/a", "12345")
	r.ok("create", "/apps/mail")
	same(t, r.ok("quota", "--json"), "[]\n")
	r.ok("quota", "set", "--dry-run", "-n", "1", "/apps/shop")
	mentions(t, r.ok("quota"), "no quota")
	same(t, r.ok("quota", "set", "--json", "-n", "1", "/apps/shop"),
		`{"path":"/apps/shop","count":2,"soft_count":1,"hard_count":null,"bytes":5,"soft_bytes":null,"hard_bytes":null,"exceeded":"soft"}`+"\n")
	mentions(t, r.ok("quota", "set", "--hard-count", "2", "--bytes", "1KiB", "/apps/shop"), "/apps/shop  2       1     2     5      1024  -     soft")
	failed(t, r.ask("", "create", "/apps/shop/b"), "a quota is exceeded")
	for line, cause := range map[string]string{
		"set -n 5 /apps": "is above /apps/shop", "set -n 5 /apps/shop/a": "is below /apps/shop", "set -n 5 /": "cannot have",
		"set -n 5 /zookeeper/quota": "cannot have", "set -n 5 /missing": "does not exist", "set /apps/mail": "give a limit",
		"set -n 0 /apps/mail": "from 1", "set -b 1MB /apps/mail": "KiB", "set -B 9999999999GiB /apps/mail": "KiB",
		"get /apps/shop/a": "counts against that of /apps/shop", "delete /apps": "has no quota", "show": "neither a path",
	} {
		failed(t, r.ask("", strings.Fields("quota "+line)...), cause)
	}

	inside := "--server=" + r.Addr() + "/apps/mail"
	succeeds(t, "quota", "set", inside, "-B", "0", "/")
	same(t, strings.Count(succeeds(t, "quota", "list", inside), "\n/"), 1)
	mentions(t, r.ok("quota", "list"), "\n/apps/mail ", "\n/apps/shop ")

	r.ok("quota", "delete", "--dry-run", "/apps/shop")
	mentions(t, r.ok("quota", "delete", "--json", "-N", "/apps/shop"), `"soft_count":1,"hard_count":null`)
	r.ok("create", "/apps/shop/b")
	r.ok("quota", "delete", "/apps/shop")
	same(t, r.ok("ls", "/zookeeper/quota/apps"), "mail\n")
	r.ok("delete", "/apps/mail")
	r.ok("quota", "delete", "/apps/mail")
	same(t, r.ok("ls", "/zookeeper/quota"), "")
}
