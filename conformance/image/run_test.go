//go:build apps

package image

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
)

// keepsData takes a container through a write, a stop and a second start.
func keepsData(t *testing.T, c *container) {
	c.start()
	c.awaitServing()
	c.exec("zabkeeper", "create", "/kept", "value").expect(t, 0, ".*")
	c.stop()
	c.start()
	c.awaitServing()
	c.exec("zabkeeper", "get", "/kept").expect(t, 0, "value")
	c.stop()
	harness.WantNotIn(t, c.process.Log(), `"level":"error"`, "not a valid", "not found")
	if len(harness.Glob(t, c.volumes["/datalog"], "version-2", "log.*")) == 0 {
		t.Error("the log is not in its volume")
	}
}

func TestAnyUserRunsIt(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"1000:1000", "1001:0", "65534:65534", "1000680000:4242"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			keepsData(t, newContainer(t, user))
		})
	}
	t.Run("with a writable root", func(t *testing.T) {
		t.Parallel()
		c := newContainer(t, "4321:4321")
		c.makeWritable()
		keepsData(t, c)
		harness.WantIn(t, harness.ReadFile(t, c.root+"/conf/zoo.cfg"), "dataDir=/data\n")
	})
}

func TestRootTakesOverItsVolumes(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*container){
		"a read-only root":          func(*container) {},
		"a writable root":           (*container).makeWritable,
		"root's directory as /conf": func(c *container) { c.volumes["/conf"] = openDir(c.t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newContainer(t, "")
			for path := range c.volumes {
				c.volumes[path] = openDir(t)
			}
			harness.Check(t, os.WriteFile(c.volumes["/data"]+"/myid", []byte("1\n"), 0o600))
			arrange(c)
			keepsData(t, c)
		})
	}
}

func TestTheVariables(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*container){"read-only": func(*container) {}, "writable": (*container).makeWritable} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newContainer(t, "1234:0", "ZOO_MY_ID=7", "ZOO_SERVERS=server.7=localhost:2888:3888;2999", "ZOO_STANDALONE_ENABLED=false",
				"ZOO_TICK_TIME=1500", "ZOO_INIT_LIMIT=11", "ZOO_SYNC_LIMIT=7", "ZOO_MAX_CLIENT_CNXNS=9", "ZOO_ADMINSERVER_ENABLED=false",
				"ZOO_AUTOPURGE_PURGEINTERVAL=4", "ZOO_AUTOPURGE_SNAPRETAINCOUNT=6", "ZOO_4LW_COMMANDS_WHITELIST=srvr, conf",
				"ZOO_DATA_DIR=/data/snapshots", "ZOO_DATA_LOG_DIR=/data/logs", "ZOO_CFG_EXTRA=maxSessionTimeout=77000 audit.enable=true",
				"JVMFLAGS=-Xmx1g -Djute.maxbuffer=4096", "ZABKEEPER_MIN_SESSION_TIMEOUT=3333")
			arrange(c)
			c.start()
			c.awaitServing()
			c.exec("zkServer.sh", "status").expect(t, 0, "Client port found: 2999.*Mode: leader\n")
			harness.WantIn(t, c.exec("sh", "-c", "echo conf | nc localhost 2999").stdout,
				"serverId=7\n", "tickTime=1500\n", "initLimit=11\n", "syncLimit=7\n", "maxClientCnxns=9\n", "maxSessionTimeout=77000\n",
				"minSessionTimeout=3333\n", "dataDir=/data/snapshots/", "dataLogDir=/data/logs/")
			c.exec("nc", "-z", "localhost", "8080").expect(t, 1, "")
			c.exec("ls", "/logs").expect(t, 0, ".*audit.*")
			checked := c.exec(slices.Concat(built.Entrypoint, []string{"zkServer.sh", "check"})...)
			harness.WantIn(t, checked.stdout, "autopurge.purgeInterval", "autopurge.snapRetainCount", "jute.maxbuffer")
			c.stop()
		})
	}
}

func TestMountedFilesAreKept(t *testing.T) {
	t.Parallel()
	c := newContainer(t, "1234:1234", "ZOO_TICK_TIME=1500")
	conf := openDir(t)
	harness.Check(t, os.WriteFile(conf+"/zoo.cfg", []byte("dataDir=/data\nclientPort=2999\ntickTime=700\n"), 0o644))
	harness.Check(t, os.WriteFile(conf+"/java.env", []byte(`JVMFLAGS="-Dzookeeper.4lw.commands.whitelist=* $JVMFLAGS"`), 0o644))
	c.mounts = []string{"--ro-bind", conf, "/conf"}
	c.start()
	c.awaitServing()
	c.exec("sh", "-c", "echo conf | nc localhost 2999").expect(t, 0, ".*tickTime=700\n.*")
	c.stop()
	harness.WantIn(t, c.process.Log(), "/conf/zoo.cfg exists and is kept, whatever is in ZOO_TICK_TIME")
}

func TestACommandOfTheUsersOwnIsStoppedToo(t *testing.T) {
	t.Parallel()
	for _, script := range []string{
		"export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)); exec /docker-entrypoint.sh zkServer.sh start-foreground 2>&1",
		"name=$(hostname -s) && ZOO_MY_ID=$((${name##*-} + 1)) /docker-entrypoint.sh zkServer.sh start-foreground",
	} {
		c := newContainer(t, "")
		c.startAs("/bin/bash", "-ec", script)
		c.awaitServing()
		c.exec("cat", "/data/myid").expect(t, 0, "2\n")
		c.stop()
	}
}

func TestHealthChecks(t *testing.T) {
	t.Parallel()
	c := newContainer(t, "4321:0", "ZOO_4LW_COMMANDS_WHITELIST=ruok,srvr")
	const mode = "Client port found: 2181.*Mode: standalone\n"
	checks := map[string]string{
		"zkServer.sh status":                                                       mode,
		"bin/zkServer.sh status":                                                   mode,
		"./bin/zkServer.sh status":                                                 mode,
		"echo ruok | nc -w 2 localhost 2181":                                       "imok",
		"echo ruok | nc -q 1 127.0.0.1 2181 | grep imok":                           "imok\n",
		`[ "$(echo ruok | timeout 60 nc -N localhost 2181)" = imok ]`:              "",
		`echo srvr | nc localhost 2181 | grep -qE 'Mode: (leader|standalone)'`:     "",
		`zkServer.sh status 2>&1 | grep 'leader\|standalone'`:                      "Mode: standalone\n",
		"nc -z localhost 2181 || exit 1":                                           "",
		"nc -vz localhost 2181":                                                    "",
		"timeout 60 bash -c '</dev/tcp/localhost/2181'":                            "",
		"wget -q -O /dev/null http://127.0.0.1:8080/readyz":                        "",
		"wget -qO- localhost:8080/commands/ruok":                                   `\{.*"ruok".*`,
		"wget --no-verbose --tries=1 --spider http://localhost:8080/commands/ruok": "",
	}
	for check := range checks {
		if got := c.exec("sh", "-c", check); got.status == 0 {
			t.Errorf("%s passes without a server", check)
		}
	}
	c.start()
	c.awaitServing()
	for check, want := range checks {
		for _, shell := range []string{"/bin/sh", "bash"} {
			if err := c.exec(shell, "-c", check).differs(0, want); err != nil {
				t.Errorf("%s -c %q: %v", shell, check, err)
			}
		}
	}
	harness.Equal(t, "what the script says besides", c.exec("bin/zkServer.sh", "status").expect(t, 0, mode).stderr, "Using config: /conf/zoo.cfg\n")
	c.exec("wget", "-qO-", "http://localhost:8080/commands/snapshot").expect(t, 8, "")
	c.exec("zkServer.sh", "version").expect(t, 0, `Apache ZooKeeper, version 3\.9\..* \d{4}-\d\d-\d\d \d\d:\d\d UTC\n`)
	c.exec("zkServer.sh", "print-cmd").expect(t, 0, `SERVER_JVMFLAGS='' JVMFLAGS='' /usr/local/bin/zabkeeper serve .*`)
	c.exec("zkServer.sh", "start").expect(t, 1, ".*start-foreground.*")
	c.stop()
}

func TestCompose(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]struct {
			Image, User string
			ReadOnly    bool `yaml:"read_only"`
			Environment map[string]string
			Volumes     []string
			Healthcheck struct{ Test []string }
		}
	}
	harness.Check(t, yaml.Unmarshal([]byte(harness.ReadFile(t, repository+"/configs/compose.yaml")), &file))
	var all []*container
	for name, s := range file.Services {
		harness.Equal(t, "the image", s.Image, "zabkeeper:"+built.Labels["org.opencontainers.image.version"])
		harness.Equal(t, "read_only", s.ReadOnly, true)
		c := newContainer(t, s.User, "ZABKEEPER_RECONFIG_ENABLED=true", "JVMFLAGS=-Dzookeeper."+harness.Administrator)
		for key, value := range s.Environment {
			c.env = append(c.env, key+"="+value)
		}
		c.name, all = name, append(all, c)
	}
	harness.Equal(t, "the servers", len(all), 3)
	connect(t, all)
	up := func(some ...*container) {
		for _, c := range some {
			c.start()
		}
		for _, c := range some {
			c.await(file.Services[c.name].Healthcheck.Test[1:]...) // The first word is CMD.
		}
	}
	down := func(some ...*container) {
		for _, c := range some {
			c.stop()
			for path := range c.volumes {
				if !slices.Contains(file.Services[c.name].Volumes, c.name+":"+path) {
					c.newVolume(path)
				}
			}
		}
	}
	up(all...)
	all[0].exec("zabkeeper", "create", "/kept", "value").expect(t, 0, ".*")
	for _, c := range all {
		down(c)
		up(c)
	}
	// A reconfig has no zoo.cfg to rewrite, and must outlast the containers all the same.
	all[0].await("env", "ZABKEEPER_AUTH=digest:super:secret", "zabkeeper", "member", "demote", "3")
	for _, c := range all {
		c.await("sh", "-c", "zabkeeper get /zookeeper/config | grep observer")
	}
	down(all...)
	up(all...)
	for _, c := range all {
		c.exec("zabkeeper", "get", "/kept").expect(t, 0, "value")
		c.exec("zabkeeper", "get", "/zookeeper/config").expect(t, 0, `.*zk3:2888:3888:observer.*`)
		c.exec("zkServer.sh", "status").expect(t, 0, ".*Mode: (leader|follower|observer)\n")
	}
}

// The kernel cannot start these programs by itself, so each is given to the emulator by hand.
func TestTheOtherArchitecture(t *testing.T) {
	t.Parallel()
	arch, emulator := "arm64", "qemu-aarch64-static"
	if runtime.GOARCH == arch {
		arch, emulator = "amd64", "qemu-x86_64-static"
	}
	root, h := openDir(t), newHost(t)
	_, err := imagetest.Unpack(built.archive, arch, root)
	harness.Check(t, err)
	emulated := func(program string, args ...string) []string {
		return h.command(append([]string{emulator, filepath.Join(root, program)}, args...)...)
	}
	harness.Check(t, os.WriteFile(root+"/conf/zoo.cfg", []byte("clientPort=2181\ndataDir="+root+"/data\n"), 0o644))
	line := emulated("/usr/local/bin/zabkeeper", "serve", root+"/conf/zoo.cfg")
	server := harness.Run(t, exec.Command(line[0], line[1:]...))
	harness.Await(t, "the server", func() bool { return strings.Contains(server.Log(), `"serving"`) })
	run(t, emulated("/usr/bin/wget", "-qO-", "http://127.0.0.1:8080/readyz")...).expect(t, 0, "ok\n")
	run(t, emulated("/usr/bin/nc", "-z", "127.0.0.1", "2181")...).expect(t, 0, "")
	run(t, emulated("/usr/bin/sh", "-c", "echo $((6 * 7))")...).expect(t, 0, "42\n")
	run(t, emulated("/usr/local/bin/zabkeeper", "create", "/a", "value")...).expect(t, 0, ".*")
	run(t, emulated("/usr/local/bin/zabkeeper", "get", "/a")...).expect(t, 0, "value")
	if status, err := server.Stop(); status != 143 {
		t.Errorf("status %d, %v", status, err)
	}
}
