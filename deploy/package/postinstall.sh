#!/bin/sh
# A new node is not started: its first start creates the first user, and RabbitMQ may still hold the ports.
set -e
if [ "$1" = configure ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart warren.service
fi
