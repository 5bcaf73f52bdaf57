#!/bin/bash
# usage: unpack.sh ARCHITECTURE FOLDER kernel KERNEL_PACKAGE
#        unpack.sh ARCHITECTURE FOLDER root PACKAGE...
# Makes FOLDER/vmlinuz or FOLDER/root from another architecture's Debian packages, unless it is
# there already. apt uses this host's mirror, with a state of its own, so nothing is installed.
set -euo pipefail

architecture=$1
folder=$2
job=$3
shift 3
state=$folder/apt

foreign() {
	"$1" -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" \
		-o "Dir::State=$state" -o "Dir::State::status=/dev/null" -o "Dir::Cache=$state" \
		-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=- \
		-o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Debug::NoLocking=1 \
		"${@:2}"
}

list_packages() {
	rm -rf "$state"
	mkdir -p "$state"/{lists,archives}/partial
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
		'Identifier: Packages' | sort -u >"$state/sources.list"
	foreign apt-get update
}

unpack_kernel() {
	local image
	image=$(foreign apt-cache depends "$1" | sed -n 's/^ *Depends: \(linux-image.*\)/\1/p')
	(cd "$state" && foreign apt-get download "$image")
	dpkg-deb --fsys-tarfile "$state"/*.deb | tar -xO --wildcards '*/vmlinuz*' >"$folder/vmlinuz"
}

unpack_root() {
	local package link
	foreign apt-get install -y --download-only --no-install-recommends "$@"
	rm -rf "$folder/root"
	for package in "$state"/archives/*.deb; do
		dpkg-deb --extract "$package" "$folder/root"
	done
	# An absolute link would lead to this host's files.
	find "$folder/root" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$folder/root$(readlink "$link")" "$link"
	done
}

mkdir -p "$folder"
exec {lock}>>"$folder/lock"
flock "$lock"
if [ "$(cat "$folder/$job.made" 2>/dev/null)" != "$*" ]; then
	rm -f "$folder/$job.made"
	list_packages
	"unpack_$job" "$@"
	rm -rf "$state"
	echo "$*" >"$folder/$job.made"
fi
