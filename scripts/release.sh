#!/usr/bin/env bash
# Builds dist/: an archive for each platform, a .deb for each Linux one, and checksums.txt.
# Usage: scripts/release.sh [OS/ARCH...]. The version is $VERSION, else the commit's tag.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
platforms=("$@")
[ $# -gt 0 ] || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
VERSION=${VERSION:-$(git describe --tags --exact-match 2>/dev/null || echo 0.2.0)}
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export VERSION=${VERSION#v} SOURCE_DATE_EPOCH CGO_ENABLED=0
ldflags="-s -w -X belay/internal/cli.release=$VERSION -X belay/internal/cli.commit=$(git rev-parse HEAD)"

dist=$PWD/dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf "$dist"
mkdir "$dist" "$stage/packaging"
cp -R LICENSE *.md docs "$stage"
cp packaging/{apparmor,nfpm.yaml,postinst,prerm} "$stage/packaging"
go run ./packaging/manual "$stage"
gzip -9n "$stage"/man/*
command -v nfpm >/dev/null || GOBIN=$stage/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
PATH=$PATH:$stage/bin

for platform in "${platforms[@]}"; do
	os=${platform%/*} arch=${platform#*/}
	echo "building $platform"
	GOOS=$os GOARCH=$arch go build -trimpath -ldflags "$ldflags" -o "$stage/belay" ./cmd/belay
	tar -C "$stage" -czf "$dist/belay_${VERSION}_${os}_$arch.tar.gz" belay LICENSE *.md docs man completions packaging/apparmor
	if [ "$os" = linux ]; then
		(cd "$stage" && GOARCH=$arch nfpm package --config packaging/nfpm.yaml --target "$dist/belay_${VERSION}_$arch.deb")
	fi
done
cd "$dist"
shasum -a 256 belay_* >checksums.txt
cat checksums.txt
