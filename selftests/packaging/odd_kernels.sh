# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Headers of kernels that the lab does not have, made by altering a copy of 6.1's.

# copy_headers DIR RELEASE: prints the new kernel's KDIR. DIR stands for /usr.
copy_headers()
{
	local from release kdir=$1/src/linux-headers-$2

	from=$(tools/vm/fetch 6.1)
	release=$(<"$from/release")
	mkdir -p "$1/src" "$1/lib"
	cp -a "$from"/root/usr/lib/linux-kbuild-* "$1/lib"
	cp -a "$from/root/usr/src/linux-headers-$release" "$kdir"
	cp -a "$from"/root/usr/src/linux-headers-*-common "$kdir-common"
	echo "include $kdir-common/Makefile" >"$kdir/Makefile"
	sed -i "s/$release/$2/" "$kdir"/{.kernelvariables,include/generated/utsrelease.h}
	echo "$kdir"
}

# make_too_old KDIR
make_too_old()
{
	sed -i /resv_start_op/d "$1-common/include/net/genetlink.h"
}

# remove_rdma KDIR
remove_rdma()
{
	sed -i /CONFIG_INFINIBAND/d "$1"/{.config,include/config/auto.conf,include/generated/autoconf.h}
	sed -i '\|drivers/infiniband|d' "$1/Module.symvers"
}
