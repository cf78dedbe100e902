#!/bin/sh
# This starts and restarts nothing: an upgrade that reached every member at once would cost the quorum.
set -e
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
