#!/bin/sh
# Runs three ZabKeeper servers on loopback until Ctrl-C. `make ensemble` builds the binary and starts this.
set -eu
cd "$(dirname "$0")/.."

root=data/ensemble
log=$(date +%Y%m%d-%H%M%S)-$$.log
servers=127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183
pages=8081,8082,8083
leader=  # id:pid
running= # id:pid of each server that is up

# lay_out makes the directory of server $1. It keeps an existing zoo.cfg, which the user may have edited.
lay_out() {
	mkdir -p "$root/$1"
	echo "$1" >"$root/$1/myid"
	[ -e "$root/$1/zoo.cfg" ] || cat >"$root/$1/zoo.cfg" <<-EOF
		dataDir=$root/$1
		tickTime=2000
		initLimit=10
		syncLimit=5
		autopurge.purgeInterval=1
		admin.serverAddress=127.0.0.1
		admin.serverPort=$(echo $pages | cut -d , -f "$1")
		admin.page.treeBrowser=true
		DigestAuthenticationProvider.superDigest=$(bin/zabkeeper digest super <"$root/password")
		4lw.commands.whitelist=*
		server.1=127.0.0.1:2888:3888;127.0.0.1:2181
		server.2=127.0.0.1:2889:3889;127.0.0.1:2182
		server.3=127.0.0.1:2890:3890;127.0.0.1:2183
	EOF
}

# remove_ended takes the servers that have ended off the list, and calls its argument with the id of each.
remove_ended() {
	ended=
	alive=
	for server in $running; do
		if kill -0 "${server#*:}" 2>/dev/null; then
			alive="$alive $server"
		else
			ended="$ended ${server%:*}"
		fi
	done
	running=$alive
	for id in $ended; do "$1" "$id"; done
}

stop_all() {
	for signal in TERM CONT; do # A server that was frozen cannot stop until it runs again.
		for server in $running; do kill -s $signal "${server#*:}" 2>/dev/null || true; done
	done
	wait
}

give_up() {
	echo "Server $1 did not start:" >&2
	tail -n 3 "$root/$1/$log" >&2
	exit 1
}

report_end() {
	echo "Server $1 has ended. To start it again: bin/zabkeeper serve $root/$1/zoo.cfg"
}

trap stop_all EXIT
trap 'exit 0' INT TERM HUP

mkdir -p $root
[ -s $root/password ] || (umask 077 && od -An -N12 -tx1 /dev/urandom | tr -d ' ' >$root/password)

for id in 1 2 3; do
	lay_out $id
	bin/zabkeeper serve "$root/$id/zoo.cfg" >"$root/$id/$log" 2>&1 &
	running="$running $id:$!"
done

echo "Waiting for a leader. The logs are $root/*/$log."
for member in 1 2 3; do
	until grep -qs '"message":"serving"' "$root/$member/$log"; do
		sleep 0.1
		remove_ended give_up
	done
done

echo
echo "Connect to $servers"
echo
for server in $running; do
	id=${server%:*}
	page=$(sed -n 's/.*"admin":"\([^"]*\)".*/\1/p' "$root/$id/$log" | head -n 1)
	echo "  server $id on port 218$id is process ${server#*:}; its status page is ${page:-off in $root/$id/zoo.cfg (delete that file for a new one)}"
	if grep '"message":"serving"' "$root/$id/$log" | tail -n 1 | grep -q '"role":"leader"'; then leader=$server; fi
done
cat <<EOF

To be an administrator, log in on a page as super with the password in $root/password, or in a terminal:

  export ZABKEEPER_AUTH=digest:super:\$(cat $root/password)

To see an election that a client does not notice, write in a loop from another terminal in this directory:

  bin/zabkeeper probe -s $servers

Then kill the leader, which is server ${leader%:*}, or freeze it:

  kill -9 ${leader#*:}       and to bring it back:  bin/zabkeeper serve $root/${leader%:*}/zoo.cfg
  kill -STOP ${leader#*:}    and to bring it back:  kill -CONT ${leader#*:}

Bring it back before the next round, and start the probe again, so that it is not connected to the new leader.
This shows who leads, and what the last election was:

  bin/zabkeeper status $servers

Ctrl-C stops the servers that were started here; the data stays in $root.
EOF

while [ -n "$running" ]; do
	sleep 1
	remove_ended report_end
done
