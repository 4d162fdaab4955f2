#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The command's stream uses segmentation offload. The pacer puts about a millisecond's data into
# a buffer, so this runs in a guest whose speed does not depend on the host.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/common.sh"

test_bulk_data_travels_in_buffers_of_many_packets()
{
	local way

	make_file "$TMP/file" 8M
	labnet up
	# Load the program now: the clock leaps while the guest waits for the host's files.
	rdgram --version >/dev/null
	transfer :7400 192.0.2.2:7400
	# Acknowledgements, which travel singly, are in these totals too.
	for way in tx rx; do
		note "$way: $(counter ${way}_packets) packets in $(counter ${way}_buffers) buffers"
		(($(counter ${way}_packets) > 16 * $(counter ${way}_buffers)))
	done
}

run_tests "$@"
