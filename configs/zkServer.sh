#!/usr/bin/env bash
# Starts, stops and queries ZabKeeper, like Apache ZooKeeper's script of the same name. See docs/migrate/running.md.
# The image's shell runs it too, which has most of Bash and few programs: see configs/image/toolbox.
# It does not use `set -eu`, because it sources the operator's environment files, which were written without that.

usage="Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|version|restart|status|print-cmd|check} [<zoo.cfg>]"
ZOOBINDIR=$(cd "$(dirname "$0")" && pwd)
ZOOKEEPER_PREFIX=$ZOOBINDIR/..

if [ "$1" = --config ] && [ $# -gt 1 ]; then
	ZOOCFGDIR=$2
	shift 2
fi
verb=$1
given=$2

case $verb in
start | start-foreground | stop | restart | status | version | print-cmd | check) ;;
--help | -h) echo "$usage" && echo "Example: $0 --config /etc/zookeeper/conf start" && exit ;;
*) echo "$usage" >&2 && exit 2 ;;
esac

if [ -z "$ZOOCFGDIR" ]; then
	ZOOCFGDIR=$ZOOKEEPER_PREFIX/conf
	[ -e "$ZOOCFGDIR" ] || ZOOCFGDIR=$ZOOKEEPER_PREFIX/etc/zookeeper
fi
# shellcheck source=/dev/null
[ -f "$ZOOCFGDIR/zookeeper-env.sh" ] && . "$ZOOCFGDIR/zookeeper-env.sh"
ZOOCFG=${given:-${ZOOCFG:-zoo.cfg}}
[[ $ZOOCFG == */* ]] || ZOOCFG=$ZOOCFGDIR/$ZOOCFG
# shellcheck source=/dev/null
[ -f "$ZOOCFGDIR/java.env" ] && . "$ZOOCFGDIR/java.env"

if [ -n "$ZOO_DATADIR_AUTOCREATE_DISABLE" ]; then
	SERVER_JVMFLAGS="-Dzookeeper.datadir.autocreate=false $SERVER_JVMFLAGS"
fi
# The files above may set these without exporting them. The server must see them, since they may hold security settings.
export SERVER_JVMFLAGS JVMFLAGS CLIENT_JVMFLAGS
for name in ${!ZABKEEPER_@}; do export "${name?}"; done
ZOO_LOG_DIR=${ZOO_LOG_DIR:-$ZOOKEEPER_PREFIX/logs}
log=$ZOO_LOG_DIR/zookeeper-$USER-server-$HOSTNAME.out
# As in Apache, the operator's own -Dzookeeper.log.dir wins over ZOO_LOG_DIR. That flag may be inside a file of options. If
# such a file is named, the default goes in JDK_JAVA_OPTIONS, which the server reads before the file.
flags=()
case " $SERVER_JVMFLAGS $JVMFLAGS" in
*-Dzookeeper.log.dir=*) ;;
*[[:space:]]@* | *-XX:VMOptionsFile=*) export JDK_JAVA_OPTIONS="$JDK_JAVA_OPTIONS \"-Dzookeeper.log.dir=$ZOO_LOG_DIR\"" ;;
*) flags=("-Dzookeeper.log.dir=$ZOO_LOG_DIR") ;;
esac

if ! zabkeeper=$(PATH=$ZOOBINDIR:$ZOOKEEPER_PREFIX/bin:$PATH type -P zabkeeper); then
	echo "Error: zabkeeper is not beside $0 or in PATH." >&2
	exit 1
fi
serve=("$zabkeeper" serve "${flags[@]}" "$ZOOCFG")

find_pid() {
	if [ -z "$ZOOPIDFILE" ]; then
		ZOOPIDFILE=$("$zabkeeper" zkserver data-dir "$ZOOCFG")/zookeeper_server.pid || exit 1
	fi
	pid=
	[ -f "$ZOOPIDFILE" ] && { pid=$(tr -d '[:space:]' <"$ZOOPIDFILE") || exit 1; }
}

# running succeeds if the process $pid exists, even as another user's. A zombie does not count, because a container may
# have nobody to reap it.
running() {
	[[ $pid =~ ^[1-9][0-9]*$ ]] && { kill -0 "$pid" 2>/dev/null || [ -d "/proc/$pid" ]; } &&
		! grep -qs '^State:.Z' "/proc/$pid/status"
}

fail() {
	echo "$1"
	exit 1
}

# prepare refuses a missing data directory if asked to. It must run before start makes the pid file's directory, which is
# usually the data directory.
prepare() {
	[ -z "$ZOO_DATADIR_AUTOCREATE_DISABLE" ] || "$zabkeeper" zkserver initialized "$ZOOCFG" || exit 1
	mkdir -p "$ZOO_LOG_DIR"
}

start() {
	command -v nohup >/dev/null || fail "There is no nohup, so the server cannot run in the background. In a container, use start-foreground."
	prepare
	find_pid
	echo -n "Starting zookeeper ... "
	running && fail "already running as process $pid."
	{ mkdir -p "$(dirname "$ZOOPIDFILE")" && : >"$ZOOPIDFILE"; } || fail "FAILED TO WRITE PID"
	local earlier=0 # The log of the last run may say why it ended, so it is kept.
	[ ! -f "$log" ] || earlier=$(wc -c <"$log")
	nohup "${serve[@]}" >>"$log" 2>&1 </dev/null &
	pid=$!
	echo -n "$pid" >"$ZOOPIDFILE" || { kill "$pid"; fail "FAILED TO WRITE PID"; }
	sleep 1
	if ! running; then
		rm -f "$ZOOPIDFILE"
		echo "FAILED TO START"
		tail -c "+$((earlier + 1))" "$log" | tail -n 5 >&2
		exit 1
	fi
	echo STARTED
}

stop() {
	find_pid
	echo -n "Stopping zookeeper ... "
	if [ ! -f "$ZOOPIDFILE" ]; then
		echo "no zookeeper to stop (could not find file $ZOOPIDFILE)"
		return
	fi
	running && ! kill "$pid" && running && fail "FAILED TO STOP"
	local deadline=$((SECONDS + 60))
	while running; do
		((SECONDS < deadline)) || fail "FAILED TO STOP"
		sleep 0.1
	done
	rm -f "$ZOOPIDFILE"
	echo STOPPED
}

echo "Using config: $ZOOCFG" >&2
case $verb in
start) start ;;
stop) stop ;;
restart) stop && start ;;
start-foreground)
	prepare
	[ -n "$ZOO_NOEXEC" ] || exec "${serve[@]}"
	"${serve[@]}"
	;;
status) exec "$zabkeeper" zkserver status "$ZOOCFG" ;;
version)
	version=$("$zabkeeper" --version) || exit 1
	echo "Apache ZooKeeper, version ${version##* } $(date -u -r "$zabkeeper" '+%F %H:%M UTC')"
	;;
check) exec "$zabkeeper" check "${flags[@]}" "$ZOOCFG" ;;
print-cmd)
	[ -z "$JDK_JAVA_OPTIONS" ] || printf 'JDK_JAVA_OPTIONS=%q ' "$JDK_JAVA_OPTIONS"
	printf 'SERVER_JVMFLAGS=%q JVMFLAGS=%q ' "$SERVER_JVMFLAGS" "$JVMFLAGS"
	printf '%q ' "${serve[@]}"
	printf '>> %q 2>&1 < /dev/null\n' "$log"
	;;
esac
