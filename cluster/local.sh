#!/usr/bin/env bash
# Runs three nodes of ./warren on 127.0.0.1 to 127.0.0.3 until Ctrl-C. Arguments go to each node.
# On macOS, first add the addresses: sudo ifconfig lo0 alias 127.0.0.2, and likewise 127.0.0.3.
set -eu

data=${CLUSTER_DIR:-warren-data/cluster}
hosts=${CLUSTER_HOSTS:-127.0.0.1,127.0.0.2,127.0.0.3}

mkdir -p "$data"
[ -s "$data/secret" ] || (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$data/secret")

# Each node gets a process group of its own, so that Ctrl-C reaches it once: twice would cut its shutdown short.
set -m
nodes=()
trap 'trap "" INT TERM HUP; kill "${nodes[@]}" 2>/dev/null || true; wait; exit' INT TERM HUP

IFS=, read -ra addresses <<<"$hosts"
for host in "${addresses[@]}"; do
  ./warren serve --data-dir "$data/$host" --bind "$host" --secret-file "$data/secret" \
    --join "$hosts" --bootstrap-expect "${#addresses[@]}" "$@" \
    > >(trap '' INT TERM HUP; while IFS= read -r line; do echo "$host | $line"; done) 2>&1 &
  nodes+=($!)
done
set +m
wait
