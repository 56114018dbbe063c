#!/usr/bin/env bash
# Builds dist/ for each OS/ARCH given. `make dist` runs it from the root of the repository, with NFPM and DIST_FLAGS set.
set -euo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist
read -ra flags <<<"$DIST_FLAGS"

for platform; do
  os=${platform%/*} arch=${platform#*/}
  echo "building for $platform"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build ${flags[@]+"${flags[@]}"} -buildvcs=true -ldflags='-s -w' -o "$stage/warren" .
  # The files take their names from the binary, so the two cannot differ.
  version=$(go version -m "$stage/warren" | awk '$1 == "mod" { print $3 }')
  [[ $version == v* ]] || { echo "dist: the version comes from git, so build in a clone" >&2; exit 1; }
  version=${version#v}

  name=warren-$version-$os-$arch
  mkdir "$stage/$name"
  mv "$stage/warren" "$stage/$name"
  cp -R README.md docs deploy/rabbitmq.conf deploy/systemd/warren.service "$stage/$name"
  tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
  if [[ $os == linux ]]; then
    # To Debian, a tilde marks what comes before a release.
    PACKAGE_ARCH=$arch PACKAGE_VERSION=$(tr - '~' <<<"$version") PACKAGE_BINARY=$stage/$name/warren \
      "$NFPM" package --config deploy/package/nfpm.yaml --packager deb --target dist
  fi
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum warren*; else shasum -a 256 warren*; fi | tee SHA256SUMS
