#!/bin/sh
# The user is never deleted, since the data that it owns stays.
set -e
getent group zabkeeper >/dev/null || groupadd --system zabkeeper
getent passwd zabkeeper >/dev/null ||
	useradd --system --gid zabkeeper --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin --comment ZabKeeper zabkeeper
