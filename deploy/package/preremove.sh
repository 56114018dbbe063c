#!/bin/sh
# The data and its user stay, even after a purge.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl disable --now warren.service
fi
