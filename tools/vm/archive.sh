# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Taking packages from Debian's archive. apt runs on sources and lists of its
# own, so this needs no root and ignores what the host's system is.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

mirror()
{
	echo "${RDGRAM_MIRROR:-$(sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' "$(command -v debootstrap)")}"
}

# archive_open SUITE MACHINE: what apt-get and apt-cache see from now on.
archive_open()
{
	local dir=$CACHE/apt/$1-$2 source="deb [signed-by=$DEBIAN_KEYRING]" mirror proxies

	"$LAB/need" apt dpkg debootstrap debian-archive-keyring
	if ! hash apt-get dpkg-deb debootstrap 2>/dev/null || [ ! -e $DEBIAN_KEYRING ]; then
		die "to fetch Debian's kernels, install apt, dpkg, debootstrap and $DEBIAN_KEYRING"
	fi
	mirror=$(mirror)
	proxies=$(env -u APT_CONFIG apt-config dump Acquire::http Acquire::https)
	mkdir -p "$dir"/{lists/partial,etc/{apt.conf.d,preferences.d,sources.list.d}}
	exec 8>"$dir.lock"
	flock 8
	: >"$dir/status"
	cat >"$dir/etc/sources.list" <<-EOF
	$source $mirror $1 main
	$source $mirror $1-backports main
	$source ${RDGRAM_SECURITY_MIRROR:-${mirror%/}-security} $1-security main
	EOF
	# An old suite's backports leave the archive, and only the newest kernel needs them.
	[ "$1" != bookworm ] || sed -i /-backports/d "$dir/etc/sources.list"
	cat >"$dir/apt.conf" <<-EOF
	Dir::Etc "$dir/etc";
	Dir::State "$dir";
	Dir::State::status "$dir/status";
	Dir::Cache "$dir";
	APT::Architecture "$2";
	APT::Architectures { "$2"; };
	APT::Install-Recommends "false";
	APT::Sandbox::User "$(id -un)";
	Acquire::Languages "none";
	Acquire::Retries "3";
	$proxies
	EOF
	export APT_CONFIG=$dir/apt.conf
	apt-get -qq --error-on=any update ||
		die "cannot read Debian's archive at $mirror: RDGRAM_MIRROR names another"
}

# unpack_downloads DIR. The links into /usr are those that Debian's installer makes.
unpack_downloads()
{
	local dir=$1 name deb

	for name in bin sbin lib lib64; do
		mkdir -p "$dir/usr/$name"
		ln -sfn "usr/$name" "$dir/$name"
	done
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$dir" --keep-directory-symlink --no-same-owner \
				--exclude='./usr/share/'{doc,info,locale,man}
		dpkg-deb -f "$deb" Version >"$dir/version"
	done
	rm -r "$dir/debs"
}

# unpack DIR PACKAGE...
unpack()
{
	mkdir -p "$1/debs"
	(cd "$1/debs" && apt-get -qq download "${@:2}")
	unpack_downloads "$1"
}

# unpack_tree DIR PACKAGE...: with all that they depend on. No package's scripts are run.
unpack_tree()
{
	local dir=$1 link

	mkdir -p "$dir/debs/partial"
	apt-get -qq -o Dir::Cache::archives="$dir/debs" --download-only install "${@:2}"
	unpack_downloads "$dir"
	# The tree is also used from outside, where an absolute link would leave it.
	find "$dir" -lname '/*' | while read -r link; do
		[ ! -e "$dir$(readlink "$link")" ] || ln -sfnr "$dir$(readlink "$link")" "$link"
	done
}

# relocate TREE DIR...: make the programs in the DIRs use TREE's C library, not the host's.
# Each NAME becomes a script that runs NAME.elf.
relocate()
{
	local libraries=$1/usr/lib/x86_64-linux-gnu program

	find "${@:2}" -type f -perm -u+x ! -name '*.so*' ! -name '*.elf' | while read -r program; do
		[[ $(LC_ALL=C readelf -l "$program" 2>/dev/null) = *INTERP* ]] || continue
		mv "$program" "$program.elf"
		cat >"$program" <<-EOF
		#!/bin/sh
		exec '$libraries/ld-linux-x86-64.so.2' --library-path '$libraries' --argv0 "\$0" \\
			'$program.elf' "\$@"
		EOF
		chmod +x "$program"
	done
}
