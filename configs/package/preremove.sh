#!/bin/sh
set -e
# Stop the service and the timer on removal, but not on an upgrade. For a removal, dpkg passes "remove" and rpm passes 0.
if [ "$1" = remove ] || [ "$1" = 0 ]; then
	if [ -d /run/systemd/system ]; then
		systemctl disable --now zabkeeper-backup.timer zabkeeper.service || true
	fi
fi
