# SPDX-License-Identifier: GPL-2.0 OR MIT

PACKAGES += libfabric-bin openmpi-bin libopenmpi-dev netpipe-openmpi hpcc nftables

CFLAGS_selftests/fabric = $(call pkg_cflags,libfabric)
CFLAGS_selftests/fabric/mpi = $(call pkg_cflags,ompi-c)
# Plain "make" reads this too, and needs no MPI.
MPI_LIBS := $(call pkg_libs,ompi-c)

RANK := build/selftests/librank.a
$(call archive,$(RANK),selftests/fabric/rank.c selftests/fabric/log.c)
fabric_test = $(call selftest,selftests/fabric/$1.c,$2,$(RANK) $(SUPPORT) -lfabric)

$(call fabric_test,fabric_info,stock)
$(call fabric_test,fabric_objects,stock)
$(call fabric_test,fabric_messages,links)
$(call fabric_test,fabric_queues)
$(call fabric_test,fabric_failure,links)
$(call fabric_test,fabric_contact,stock:links)
$(call fabric_test,fabric_outages,stock)
$(call fabric_test,fabric_limits,stock)
$(call fabric_test,fabric_signals,stock)

$(call program,build/selftests/libfabric_dlsym_guard.so,selftests/fabric/dlsym_guard.c,-shared)
$(call program,build/selftests/mpi_cases,selftests/fabric/mpi/mpi_cases.c, \
	$(SUPPORT) $(LIBRDGRAM) -pthread $(MPI_LIBS))
$(call program,build/selftests/mpi_backlog,selftests/fabric/mpi/mpi_backlog.c, \
	$(SUPPORT) $(LIBRDGRAM) -pthread $(MPI_LIBS))
$(call program,build/selftests/mpi_ring,selftests/fabric/mpi/mpi_ring.c,$(MPI_LIBS))
TEST_DEPS += build/selftests/libfabric_dlsym_guard.so
X86_TEST_DEPS += build/selftests/mpi_cases build/selftests/mpi_backlog

TESTS += selftests/fabric/fabric_symbols.sh:host \
	 selftests/fabric/fabric_tools.sh:stock:x86:timeout=400 \
	 selftests/fabric/fabric_programs.sh:stock:x86:timeout=600 \
	 selftests/fabric/fabric_backlog.sh:stock:x86:timeout=900 \
	 selftests/fabric/fabric_mpi.sh:stock:x86:links:timeout=600 \
	 selftests/fabric/fabric_mpi.sh:stock:x86:pair:timeout=600

.PHONY: demo-mpi
demo-mpi: lab
	+@$(SUBMAKE) build/selftests/mpi_ring
	@tools/vm/run -k $(LAB_KERNEL) $(LAB_LINK) --pair -t 600 selftests/fabric/demo

HELP += 'demo-mpi: run a small MPI job across two guests (also with LINK=rdma)'
