#!/usr/bin/env bash
# api.sh check|renew: holds the packages that are offered to other programs to their baselines in api/.
# make runs it from the root of the repository, with APIDIFF set.
set -euo pipefail

status=0
for package in node storage storage/enginetest; do
  baseline=api/${package//\//-}.apidiff
  if [[ $1 == renew ]]; then
    # A baseline names its source files, which are not to have this machine's paths.
    GOFLAGS=-trimpath "$APIDIFF" -w "$baseline" "./$package"
    continue
  fi
  changes=$("$APIDIFF" -incompatible "$baseline" "./$package")
  if [[ -n $changes ]]; then
    printf '%s\n%s\n' "$package would break its users; if that is meant, run make renew-api" "$changes" >&2
    status=1
  fi
done
exit "$status"
