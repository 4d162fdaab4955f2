# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Shared by the scripts that run in a guest.

# The host looks for this line in the kernel's log.
failed()
{
	echo "<3>lab: FAILED: $*" >/dev/kmsg
}

show_blocked_tasks()
{
	local level

	read -r level _ </proc/sys/kernel/printk
	echo 7 >/proc/sys/kernel/printk
	echo w >/proc/sysrq-trigger
	echo "$level" >/proc/sys/kernel/printk
}

# A killed process or a deleted namespace lets go of a module a little later.
unload_modules()
{
	local module deadline=$((SECONDS + 10 * RDGRAM_TEST_SLOWDOWN))

	for module in rdgram_rdma shim rdgram; do
		until [ ! -e /sys/module/$module ] || rmmod $module 2>/dev/null; do
			if ((SECONDS > deadline)); then
				failed "cannot unload $module"
				return 1
			fi
			sleep 0.1
		done
	done
}

# Put the test interface and soft RoCE in the state that tests start from.
reset_network()
{
	local dev=$RDGRAM_TEST_NETDEV

	if [ "$dev" != lo ]; then
		ip -batch - <<-EOF
		link set $dev mtu 1500 up
		address replace $RDGRAM_TEST_ADDR4/24 dev $dev
		address replace $RDGRAM_TEST_ADDR6/64 dev $dev nodad
		EOF
	fi
	# A send that fails stops the connection manager's queue pair for good.
	if [ -n "${RDGRAM_TEST_RDMADEV-}" ] &&
		rdma resource show qp 2>/dev/null | grep -q 'GSI state ERR'; then
		labrdma down
	fi
	if [ -n "${RDGRAM_TEST_RDMADEV-}" ] && [ ! -e "/sys/class/infiniband/$RDGRAM_TEST_RDMADEV" ]; then
		labrdma up
	fi
}
