#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# libfabric's own tools, unmodified.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

CONTROL_PORT=47592

listening()
{
	ss -Hltn | grep -q ":$CONTROL_PORT "
}

# pingpong MODE
pingpong()
{
	local command=(fi_pingpong -p rdgram -e rdm -m "$1" -c -S all -I 1) before sizes

	before=$(counter rx_messages)
	"${command[@]}" >/dev/null &
	wait_for 60 listening
	"${command[@]}" 127.0.0.1 | tee "$TMP/out"
	wait $!
	grep -q '^0 ' "$TMP/out"
	grep -q '^6m ' "$TMP/out"
	sizes=$(grep -c '^[0-9]' "$TMP/out")
	(($(counter rx_messages) - before >= 2 * sizes))
}

test_fi_info_lists_the_provider_and_its_parameters()
{
	local name

	fi_info -p rdgram | tee "$TMP/out"
	expect_eq "$(grep -c 'provider: rdgram$' "$TMP/out")" 1
	grep -q 'type: FI_EP_RDM' "$TMP/out"
	fi_info -p rdgram -v | grep 'FI_DIRECTED_RECV'
	fi_info -g RDGRAM >"$TMP/out"
	for name in IFACE LINK PORTS KEY KEY_FILE TIMEOUT TX_SIZE PEER_TX_SIZE RX_SIZE BUDGET \
		MAX_ENVELOPES MAX_PEERS WINDOW DSCP; do
		grep -a "FI_RDGRAM_$name:" "$TMP/out"
	done
}

test_pingpong_checks_messages_of_every_size()
{
	pingpong msg
}

test_pingpong_checks_tagged_messages_of_every_size()
{
	pingpong tagged
}

test_without_the_module_nothing_is_offered_or_disturbed()
{
	wait_for 10 rmmod rdgram
	FI_LOG_LEVEL=warn expect_fail fi_info -p rdgram
	expect_match "$OUTPUT" 'the module is not loaded.*modprobe rdgram'
	fi_info >"$TMP/with" 2>&1
	FI_PROVIDER_PATH=$TMP fi_info >"$TMP/without" 2>&1
	grep -q 'provider: tcp' "$TMP/with"
	cmp "$TMP/with" "$TMP/without"
	modprobe rdgram
}

set -o pipefail
run_tests "$@"
