#!/usr/bin/env bash
# Packages the extension for the Debian or Ubuntu PostgreSQL that PG_CONFIG names.
set -euo pipefail
umask 022

version=${1:?usage: $0 VERSION DIRECTORY}
directory=${2:?usage: $0 VERSION DIRECTORY}
major=$("${PG_CONFIG:-pg_config}" --version | grep -Eo '[0-9]+' | head -n 1)
package=postgresql-$major-gpoison
architecture=$(dpkg --print-architecture)

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"
make --silent install DESTDIR="$tree"
find "$tree" -name '*.so' -exec strip --strip-unneeded {} +
install -D -m 644 LICENSE "$tree/usr/share/doc/$package/copyright"
cp -r README.md CHANGELOG.md docs "$tree/usr/share/doc/$package"

# Only the pthread build of OpenBLAS is safe to call from two threads.
mkdir "$tree/DEBIAN"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: $package
Version: $version
Architecture: $architecture
Section: database
Priority: optional
Maintainer: The gpoison authors
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: postgresql-$major, libopenblas0-pthread, libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2))
Suggests: postgresql-$major-pgtap, postgresql-$major-pgvector
Description: poison, defend and audit graph data from SQL
 Attacks the labels and edges of a graph in ordinary tables, trains graph
 neural networks on the result, and finds labels and edges that are wrong.
CONTROL
mkdir -p "$directory"
dpkg-deb --root-owner-group --build "$tree" "$directory/${package}_${version}_$architecture.deb"
