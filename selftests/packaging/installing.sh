#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Install into a copy of a small Debian system, as an administrator would, and
# boot it. Compiling is done in a chroot, because a guest is slow at it.

# shellcheck source=tools/vm/common.sh
. "$(dirname "$0")/../../tools/vm/common.sh"
if [ "$EUID" != 0 ]; then
	as_root env RDGRAM_CACHE="$CACHE" "$0" "$@"
	exit
fi

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/packaging/odd_kernels.sh
. "$(dirname "$0")/odd_kernels.sh"

PACKAGES=(rdgram rdgram-dkms librdgram1 librdgram-dev libfabric-rdgram)

release()
{
	cat "$(tools/vm/fetch "$1")/release"
}

# in_system SCRIPT: its mounts are private, and go when it ends.
in_system()
{
	# shellcheck disable=SC2016 # for the inner shell to expand
	unshare --mount --pid --fork --mount-proc="$TMP/root/proc" \
		env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root \
		DEBIAN_FRONTEND=noninteractive chroot "$TMP/root" sh -ec "$1"
}

# The lab runs Kbuild's programs through scripts that need its cache. Undo that.
unwrap_kbuild()
{
	local program

	find "$TMP"/root/usr/lib/linux-kbuild-* -name '*.elf' | while read -r program; do
		mv "$program" "${program%.elf}"
	done
}

# Give the system a kernel's headers, and the stock modules that guests use.
add_kernel()
{
	local kernel release root=$TMP/root

	kernel=$(tools/vm/fetch "$1")
	release=$(release "$1")
	cp -a "$kernel"/root/usr/src/* "$root/usr/src"
	cp -a "$kernel"/root/usr/lib/linux-kbuild-* "$root/usr/lib"
	unwrap_kbuild
	cp "$kernel/build/.config" "$root/boot/config-$release"
	touch "$root/boot/vmlinuz-$release"
	sed -i "s|$kernel/root||" "$root/usr/src/linux-headers-$release/Makefile"

	mkdir -p "$root/usr/lib/modules"
	cp -rL "build/kmod/$1/root/lib/modules/$release" "$root/usr/lib/modules"
	rm -r "$root/usr/lib/modules/$release/updates"
	ln -s "/usr/src/linux-headers-$release" "$root/usr/lib/modules/$release/build"
	depmod -b "$root" "$release"
}

# make_system SUITE KERNEL...
make_system()
{
	local kernel

	cp -a "$(tools/vm/fetch "system-$1")/root" "$TMP/root"
	for kernel in "${@:2}"; do
		add_kernel "$kernel"
	done
}

# build_examples DIR: away from the checkout, with what pkg-config says alone.
build_examples()
{
	in_system "mkdir /srv/examples; cd /srv/examples; cp $1/*.[ch] ."
	# shellcheck disable=SC2016 # for the inner shell to expand
	in_system 'cd /srv/examples; for name in request reply; do
		cc -Wall -Werror -o $name $name.c $(pkg-config --cflags --libs rdgram); done'
	expect_eq "$(in_system 'pkg-config --modversion rdgram')" "$(cat VERSION)"
}

# boot KERNEL [-t CASE]...
boot()
{
	local kernel=$1
	shift

	tools/vm/run -k "$kernel" -t 600 --root "$TMP/root" --no-load \
		selftests/packaging/installed.sh "$@" | tee "$TMP/tap"
	expect_eq "${PIPESTATUS[0]}" 0
	note "on $kernel: $(grep -c '^ok' "$TMP/tap") checks passed in the guest"
}

# /srv holds this test's own files.
expect_no_files_left()
{
	expect_eq "$(cd "$TMP/root" && find . -path ./srv -prune -o -iname '*rdgram*' -print)" ""
	expect_fail grep -rl rdgram "$TMP"/root/usr/lib/modules/*/modules.dep "$TMP/root/etc/ld.so.cache"
}

test_the_packages_install_work_and_go_without_trace()
{
	make_system bookworm 6.1 6.12
	cp build/deb/*.deb "$TMP/root/srv"
	echo 'autoinstall_all_kernels=yes' >>"$TMP/root/etc/dkms/framework.conf"
	in_system 'dpkg -i /srv/*.deb'
	expect_eq "$(in_system 'dkms status' | grep -c '^rdgram/.*: installed$')" 2
	build_examples /usr/share/doc/librdgram-dev/examples

	boot 6.1
	boot 6.12
	tools/vm/run --root "$TMP/root" --no-load -t 600 sh -ec "
		modprobe rdgram_rdma
		dpkg --purge ${PACKAGES[*]}
		test ! -e /dev/rdgram
		! modprobe rdgram"

	in_system "dpkg --purge ${PACKAGES[*]}"
	expect_no_files_left
	expect_fail grep rdgram "$TMP/root/etc/group"
}

# add_odd_kernel RELEASE FUNCTION
add_odd_kernel()
{
	local kdir modules=$TMP/root/usr/lib/modules/$1

	kdir=$(copy_headers "$TMP/root/usr" "$1")
	unwrap_kbuild
	"$2" "$kdir"
	sed -i "s|$TMP/root||" "$kdir/Makefile"
	mkdir -p "$modules"
	ln -s "${kdir#"$TMP/root"}" "$modules/build"
	touch "$TMP/root/boot/vmlinuz-$1"
	cp "$kdir/.config" "$TMP/root/boot/config-$1"
}

test_dkms_skips_an_old_kernel_and_needs_no_rdma()
{
	make_system bookworm
	add_odd_kernel 5.15.0 make_too_old
	add_odd_kernel 6.1.0 remove_rdma
	cp build/deb/rdgram-dkms*.deb "$TMP/root/srv"
	echo 'autoinstall_all_kernels=yes' >>"$TMP/root/etc/dkms/framework.conf"
	in_system 'dpkg -i /srv/*.deb' 2>&1 | tee "$TMP/log"
	expect_eq "${PIPESTATUS[0]}" 0
	grep -q 'Linux 5.15.0 is too old' "$TMP/log"
	expect_eq "$(cd "$TMP/root/usr/lib/modules" && find . -name 'rdgram*')" \
		./6.1.0/updates/dkms/rdgram.ko
	# As when the old kernel's own package is installed afterwards.
	in_system 'dkms autoinstall -k 5.15.0'
}

# clone_installs SUITE KERNEL
clone_installs()
{
	local make

	make_system "$1" "$2"
	git clone -q "file://$PWD" "$TMP/root/srv/clone"
	make="make -C /srv/clone KDIR=/lib/modules/$(release "$2")/build"
	in_system "$make -j$(nproc) install"
	build_examples /srv/clone/tools/examples

	mv "$TMP/root/srv/clone" "$TMP"
	boot "$2"
	mv "$TMP/clone" "$TMP/root/srv"

	in_system "$make uninstall"
	expect_no_files_left
}

test_a_clone_installs_works_and_uninstalls_on_debian_12()
{
	clone_installs bookworm 6.12
}

test_a_clone_installs_works_and_uninstalls_on_debian_13()
{
	clone_installs trixie 7.3
}

run_tests "$@"
