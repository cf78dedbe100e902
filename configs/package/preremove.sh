#!/bin/sh
set -e
# Unless this is an upgrade, dpkg says "remove" and rpm says 0.
if [ "$1" = remove ] || [ "$1" = 0 ]; then
	if [ -d /run/systemd/system ]; then
		systemctl disable --now zabkeeper.service || true
	fi
fi
