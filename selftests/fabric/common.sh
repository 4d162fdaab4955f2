# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# libfabric and MPI on the provider, in a guest or a pair of them.

# libfabric's verbs provider reads /proc/kallsyms twice in every process, which
# takes seconds under emulation. Start again where that file is empty.
if read -r _ </proc/kallsyms; then
	exec unshare --mount sh -c 'mount --bind /dev/null /proc/kallsyms && exec "$@"' sh \
		"$BASH" "$0" "$@"
fi

export FI_RDGRAM_LINK=$RDGRAM_TEST_LINK

# RDGRAM_TEST_MPI is the prefix of an Open MPI or MPICH to use in place of the system's.
# shellcheck disable=SC2034 # used by the scripts that source this file
if [ -n "${RDGRAM_TEST_MPI-}" ]; then
	PATH=$RDGRAM_TEST_MPI/bin:$PATH
	MPI_PROGRAMS=build/${RDGRAM_TEST_MPI##*/}
else
	MPI_PROGRAMS=build/selftests
fi

# Every plug-in that is not loaded saves time.
export HWLOC_PLUGINS_PATH=/nonexistent

is_mpich()
{
	[[ ${RDGRAM_TEST_MPI-} = */mpich5 ]]
}

# Open MPI 4 alone can carry windows as messages.
is_open_mpi_4()
{
	[ -z "${RDGRAM_TEST_MPI-}" ] &&
		compgen -G '/usr/lib/*/openmpi/lib/*/mca_osc_pt2pt.so' >/dev/null
}

# The first line is the manual's. The rest suits a small guest, whose ranks share its processors.
open_mpi_run()
{
	local windows=(--mca btl 'self,ofi' --mca osc rdma)

	! is_open_mpi_4 || windows=(--mca btl self --mca osc pt2pt)
	mpirun --mca pml cm --mca mtl ofi "${windows[@]}" -x FI_PROVIDER=rdgram \
		-x FI_RDGRAM_LINK --allow-run-as-root --oversubscribe --bind-to none \
		--mca mpi_yield_when_idle 1 --mca coll basic,tuned,libnbc,self "$@"
}

# The last line is the manual's. Ranks of one host would use shared memory.
mpich_run()
{
	[ -n "${RDGRAM_TEST_ROLE-}" ] || set -- -genv MPIR_CVAR_NOLOCAL 1 "$@"
	mpiexec -genv MPIR_CVAR_CH4_NETMOD ofi -genv FI_PROVIDER rdgram "$@"
}

# mpi_run LAUNCHER_ARGUMENT...
mpi_run()
{
	if is_mpich; then
		mpich_run "$@"
	else
		open_mpi_run "$@"
	fi
}

# For more ranks than processors. They take turns anyway, and on a busy host a
# message to another virtual processor waits until the host runs that.
use_one_processor()
{
	taskset --pid --cpu-list 0 $BASHPID
}

# mpi_run_pair MPIRUN_ARGUMENT...
# Both guests call this, at most once from one function. The launcher runs on a, and
# in place of ssh leaves its command for b in the directory that they share.
mpi_run_pair()
{
	local agent=$LAB_TOP/selftests/fabric/mpi-agent status=0
	local hosts=(--host 'guest-a:2,guest-b:2' --map-by node --leave-session-attached
		--mca plm_rsh_agent "$agent")

	! is_mpich || hosts=(-hosts 'guest-a,guest-b' -launcher rsh -launcher-exec "$agent")
	export MPI_JOB=${FUNCNAME[1]}
	export MPI_AGENT_FILE=$LAB_SYNC.$MPI_JOB.command

	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		mpi_run "${hosts[@]}" "$@"
		labsync "$MPI_JOB.over"
	else
		labsync "$MPI_JOB.launched"
		bash "$MPI_AGENT_FILE" || status=$?
		touch "$MPI_AGENT_FILE.done"
		labsync "$MPI_JOB.over"
	fi
	return $status
}
