#!/usr/bin/env bash
# Builds tarballs, packages and their checksums. `make dist` runs it; see docs/start/installing.md.
set -euo pipefail
umask 022

if (($# < 3)); then
	echo "Usage: $0 NFPM DIRECTORY OS/ARCH..." >&2
	exit 2
fi
nfpm=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
shift 2
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Every file has the commit's time, so a commit always gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0 MAINTAINER=${MAINTAINER:-ZabKeeper <packages@zabkeeper.invalid>}

go build -trimpath -o "$work/zabkeeper" ./cmd/zabkeeper
VERSION=$("$work/zabkeeper" --version)
export VERSION=${VERSION##*-zabkeeper-}

mkdir "$work/package" "$work/out"
cp configs/package/{*.sh,nfpm.yaml,environment,copyright,lintian-overrides} "$work/package"
sed 's|^dataDir=.*|dataDir=/var/lib/zabkeeper|' configs/zoo.cfg >"$work/package/zoo.cfg"

# Debian requires a changelog in its own format. This one points to the manual's.
gzip -9n >"$work/package/changelog.gz" <<EOF
zabkeeper ($VERSION) unstable; urgency=medium

  * Read /usr/share/doc/zabkeeper/docs/changelog.md before an upgrade.

 -- $MAINTAINER  $(date --utc --rfc-email --date="@$SOURCE_DATE_EPOCH")
EOF

# licenses prints the licence of every module in the binary, because most of those licences require that.
licenses() {
	local module dir
	cat LICENSE
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/zabkeeper | LC_ALL=C sort -u
	} | while read -r module dir; do
		printf '\n======== %s\n\n' "$module"
		find -H "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -name 'COPYING*' -o -name 'NOTICE*' \) |
			LC_ALL=C sort | while read -r file; do cat "$file"; done
	done
}

# lay_out fills the directory that becomes the tarball.
lay_out() {
	mkdir "$1" "$1"/{bin,conf,completions}
	go build -trimpath -ldflags='-s -w' -o "$1/bin/zabkeeper" ./cmd/zabkeeper
	cp configs/zkServer.sh "$1/bin"
	cp configs/zoo.cfg "$1/conf/zoo_sample.cfg" # As with Apache, unpacking a release must not overwrite zoo.cfg.
	# The manual and the files that it links to keep their paths, so that the links work.
	cp -RL --parents README.md LICENSE docs conformance/gozk/internal/recipe \
		configs/{compose.yaml,chart,migrate,monitoring,zkServer.sh,zoo.cfg} "$1"
	chmod a-x "$1/configs/zkServer.sh" # Debian allows no program among the documentation.
	licenses >"$1/LICENSES"
	for shell in bash fish zsh; do
		"$work/zabkeeper" completion $shell >"$1/completions/zabkeeper.$shell"
	done
	if [[ $GOOS == linux ]]; then
		mkdir "$1/systemd"
		cp configs/package/{zabkeeper.service,zabkeeper-backup.service,zabkeeper-backup.timer,in-place.conf} "$1/systemd"
	fi
	chmod -R u=rwX,go=rX "$1"
	find "$1" -exec touch --date="@$SOURCE_DATE_EPOCH" {} +
}

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=zabkeeper-$VERSION-$GOOS-$GOARCH
	lay_out "$work/$name"
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -cf - "$name" |
		gzip -n >"$work/out/$name.tar.gz"
	if [[ $GOOS == linux ]]; then
		for packager in deb rpm; do
			(cd "$work/$name" && "$nfpm" package --config ../package/nfpm.yaml --packager $packager --target ../out >/dev/null)
		done
	fi
done

(cd "$work/out" && sha256sum -- * | tee "$out/SHA256SUMS")
mv "$work/out"/* "$out"
