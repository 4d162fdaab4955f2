# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# libfabric and Open MPI on the provider, in a guest or a pair of them.

# libfabric's verbs provider reads /proc/kallsyms twice in every process, which
# takes seconds under emulation. Start again where that file is empty.
if read -r _ </proc/kallsyms; then
	exec unshare --mount sh -c 'mount --bind /dev/null /proc/kallsyms && exec "$@"' sh \
		"$BASH" "$0" "$@"
fi

export FI_RDGRAM_LINK=$RDGRAM_TEST_LINK

# RDGRAM_TEST_MPI is the prefix of an Open MPI to use in place of the system's.
# shellcheck disable=SC2034 # used by the scripts that source this file
if [ -n "${RDGRAM_TEST_MPI-}" ]; then
	PATH=$RDGRAM_TEST_MPI/bin:$PATH
	MPI_PROGRAMS=build/mpi5
else
	MPI_PROGRAMS=build/selftests
fi

# mpi_run MPIRUN_ARGUMENT...
# The first line is the manual's. The rest suits a small guest: ranks share its
# processors, and every plug-in that is not loaded saves time.
mpi_run()
{
	HWLOC_PLUGINS_PATH=/nonexistent \
	mpirun --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include rdgram -x FI_RDGRAM_LINK \
		--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 \
		--mca btl self --mca osc ^ucx,rdma --mca coll basic,tuned,libnbc,self \
		-x FI_PROVIDER=rdgram "$@"
}

# For more ranks than processors. They take turns anyway, and on a busy host a
# message to another virtual processor waits until the host runs that.
use_one_processor()
{
	taskset --pid --cpu-list 0 $BASHPID
}

# mpi_run_pair MPIRUN_ARGUMENT...
# Both guests call this. The launcher runs on a, and in place of ssh leaves its
# command for b in the directory that they share.
mpi_run_pair()
{
	export MPI_AGENT_FILE=$LAB_SYNC.mpi-command

	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		mpi_run --host guest-a:2,guest-b:2 --map-by node --leave-session-attached \
			--mca plm_rsh_agent "$LAB_TOP/selftests/fabric/mpi-agent" "$@"
		labsync mpi-over
	else
		labsync mpi-launched
		bash "$MPI_AGENT_FILE"
		labsync mpi-over
	fi
}
