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

# The same provider under conda-forge's Open MPI 5 and the libfabric that comes with that.
MPI5 = $(eval MPI5 := $(shell selftests/fabric/fetch-mpi5))$(or $(MPI5),$(error no Open MPI 5))
MPI5_LINK = $(SUPPORT) $(LIBRDGRAM) -pthread -Wl,-rpath,$(MPI5)/lib
MPI5_TESTS := $(addprefix build/mpi5/fabric_,info objects messages queues failure) \
	      selftests/fabric/fabric_mpi.sh:links:timeout=600 \
	      selftests/fabric/fabric_mpi.sh:pair:timeout=600 \
	      selftests/fabric/fabric_backlog.sh:timeout=900

build/mpi5/mpi_%: selftests/fabric/mpi/mpi_%.c $(SUPPORT) $(LIBRDGRAM)
	$(show) CC $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -isystem $(MPI5)/include $(call source_flags,$<) -o $@ $< \
		$(MPI5_LINK) $(MPI5)/lib/libmpi.so

# Linked with the newer library, these reach the provider with that version's structs.
build/mpi5/fabric_%: build/obj/selftests/fabric/fabric_%.o $(RANK) $(SUPPORT) $(LIBRDGRAM)
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -o $@ $< $(RANK) $(MPI5_LINK) $(MPI5)/lib/libfabric.so.1

.PHONY: test-mpi5
test-mpi5: lab
	+@$(SUBMAKE) -s $(filter build/%,$(MPI5_TESTS)) build/mpi5/mpi_cases build/mpi5/mpi_backlog
	@RDGRAM_TEST_MPI=$(MPI5) selftests/run --args='$(addprefix -t ,$(CASE))' \
		$(addprefix --only ,$(T)) $(addprefix -r ,$(call rounds,$(LAB_KERNEL),udp rdma,all)) \
		$(MPI5_TESTS)

HELP += 'demo-mpi: run a small MPI job across two guests (also with LINK=rdma)' \
	'test-mpi5: test the provider under Open MPI 5 and libfabric 2 (needs micromamba)'
