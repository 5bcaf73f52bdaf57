#!/bin/bash
# usage: make-root.sh SUITE FOLDER
# Makes FOLDER/root, a Debian system with systemd-coredump, and FOLDER/vmlinuz to boot it with.
# Runs as root, and downloads from the mirror that this host's apt uses.
set -euo pipefail

suite=$1
folder=$2
root=$folder/root
downloads=$folder/downloads

guest_apt() {
	"$1" -qq -o APT::Sandbox::User=root -o Dir::Etc::SourceParts=- \
		-o "Dir::Etc::SourceList=$root/etc/apt/sources.list" \
		-o "Dir::State::Lists=$root/var/lib/apt/lists" \
		-o "Dir::State::status=$root/var/lib/dpkg/status" \
		-o "Dir::Cache=$root/var/cache/apt" "${@:2}"
}

# The first dependency of a package whose name has this prefix.
dependency() {
	guest_apt apt-cache depends "$1" | sed -n "s/^ *Depends: \\($2.*\\)/\\1/p" | sed -n 1p
}

bootstrap() {
	local mirror
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	# In a mount namespace of its own, an interrupted run leaves nothing mounted.
	unshare --mount debootstrap --variant=minbase --include=systemd,dbus,elfutils,zstd \
		"$suite" "$root" "$mirror" >"$folder/debootstrap.log" 2>&1 || {
		tail "$folder/debootstrap.log" >&2
		return 1
	}
	guest_apt apt-get update
}

# Unpacked and never installed: its postinst applies its sysctl file, which from a chroot would
# replace the core_pattern of this host. The guest does the rest when it boots.
unpack_systemd_coredump() {
	guest_apt apt-get download systemd-coredump
	dpkg-deb --fsys-tarfile systemd-coredump_*.deb | tar -x --keep-directory-symlink -C "$root"
	if [ -e "$root/usr/lib/systemd/system/systemd-coredumpd.service" ]; then
		chroot "$root" systemctl --quiet enable systemd-coredumpd.service
	fi
	chroot "$root" systemd-sysusers >/dev/null 2>&1
}

# The cloud kernel has NVMe and ext4 built in, so it boots without modules or an initrd.
unpack_kernel() {
	local image binary
	image=$(dependency linux-image-cloud-amd64 linux-image)
	binary=$(dependency "$image" linux-binary) # where newer suites keep the kernel itself
	guest_apt apt-get download "${binary:-$image}"
	dpkg-deb --fsys-tarfile linux-*.deb | tar -xO --wildcards '*/vmlinuz*' >"$folder/vmlinuz"
}

rm -rf --one-file-system "$root" "$downloads"
mkdir -p "$downloads"
cd "$downloads"
bootstrap
unpack_systemd_coredump
unpack_kernel
echo guest >"$root/etc/hostname"
rm -rf "$downloads" "$root"/var/cache/apt/* "$root"/var/lib/apt/lists/* "$root"/usr/share/{doc,locale}
