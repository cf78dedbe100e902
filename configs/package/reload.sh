#!/bin/sh
# This script does not restart the server. If it did, an upgrade of all members at once would stop the whole ensemble.
set -e
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
