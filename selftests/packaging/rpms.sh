#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The RPM packages, as far as they can be judged without installing them.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_they_hold_what_make_installs()
{
	local version file

	version=$(<VERSION)
	make -s rpm
	expect_eq "$(rpm -qp --qf '%{NAME}\n' build/rpm/*.rpm | LC_ALL=C sort | xargs)" \
		"libfabric-rdgram librdgram librdgram-devel rdgram rdgram-dkms"
	for file in build/rpm/*.rpm; do
		rpm2archive - <"$file" | tar -xz -C "$TMP"
	done
	expect_match "$(LD_LIBRARY_PATH=$TMP$(rpm -E '%{_libdir}') "$TMP/usr/bin/rdgram" --version)" \
		"$version"
	grep -qx "PACKAGE_VERSION=\"$version\"" "$TMP/usr/src/rdgram-$version/dkms.conf"
	diff -r kmod "$TMP/usr/src/rdgram-$version/kmod"
	rpm -qp --qf '%{PREIN}\n%{POSTIN}\n%{PREUN}\n' build/rpm/rdgram-dkms-*.rpm | sh -n
}

run_tests "$@"
