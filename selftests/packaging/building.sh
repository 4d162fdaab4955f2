#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# "make modules" for kernels that are old, or whose RDMA is missing or another's.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/packaging/odd_kernels.sh
. "$(dirname "$0")/odd_kernels.sh"

PATH=$(tools/vm/fetch gcc-bookworm-amd64)/path:$PATH
unset MAKEFLAGS MAKELEVEL

build()
{
	make -s -j"$(nproc)" host-modules KDIR="$1" KBUILD_DIR="$TMP/out"
}

modules()
{
	(cd "$TMP/out" && echo *.ko)
}

test_a_kernel_that_is_too_old_gets_one_line()
{
	local kdir

	kdir=$(copy_headers "$TMP" 5.15.0)
	make_too_old "$kdir"
	expect_fail build "$kdir"
	expect_eq "$(grep -v '^make: ' <<<"$OUTPUT")" \
		"Linux 5.15.0 is too old: rdgram needs Linux 6.1 or Enterprise Linux 9.4."
}

test_an_old_number_on_new_headers_is_no_obstacle()
{
	expect_fail kmod/compat/inspect too-old "$(copy_headers "$TMP" 5.14.0)"
	expect_eq "$OUTPUT" ""
}

# The second half builds against a stand-in for MLNX_OFED.
test_without_rdma_there_is_one_module_and_with_ofed_two()
{
	local kdir ofed=$TMP/ofa_kernel/x86_64/6.1.0

	kdir=$(copy_headers "$TMP" 6.1.0)
	mkdir -p "$TMP/stand-in/include/linux"
	grep drivers/infiniband "$kdir/Module.symvers" | sed 's|drivers/infiniband.*/|ofed_|' \
		>"$TMP/stand-in/Module.symvers"
	cp -r "$kdir-common/include/rdma" "$TMP/stand-in/include"
	grep CONFIG_INFINIBAND "$kdir/include/generated/autoconf.h" \
		>"$TMP/stand-in/include/linux/compat-2.6.h"
	remove_rdma "$kdir"
	echo '#error The wrong RDMA headers' >"$kdir-common/include/rdma/ib_verbs.h"
	export RDGRAM_OFED=$TMP/ofa_kernel

	build "$kdir"
	expect_eq "$(modules)" rdgram.ko
	expect_fail kmod/compat/inspect rdma "$kdir"

	mkdir -p "${ofed%/*}"
	mv "$TMP/stand-in" "$ofed"
	build "$kdir"
	expect_eq "$(modules)" "rdgram.ko rdgram_rdma.ko"
	expect_match "$(/sbin/modinfo -F depends "$TMP/out/rdgram_rdma.ko")" ofed_ib_core
	kmod/compat/inspect rdma "$kdir"
}

run_tests "$@"
