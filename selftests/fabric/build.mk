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
$(call fabric_test,fabric_rma,links)
$(call fabric_test,fabric_atomics,stock)
$(call fabric_test,fabric_counters,stock)
$(call fabric_test,fabric_pools,stock)
$(call fabric_test,fabric_addresses,stock)
$(call fabric_test,fabric_paths,stock)
$(call fabric_test,fabric_failure,links)
$(call fabric_test,fabric_contact,stock:links)
$(call fabric_test,fabric_outages,stock)
$(call fabric_test,fabric_limits,stock)
$(call fabric_test,fabric_signals,stock)
$(call fabric_test,fabric_released,released:stock:x86)

$(call program,build/selftests/libfabric_dlsym_guard.so,selftests/fabric/dlsym_guard.c,-shared)
MPI_CASES := $(addprefix selftests/fabric/mpi/,mpi_cases.c windows.c)
$(call program,build/selftests/mpi_cases,$(MPI_CASES),$(SUPPORT) $(LIBRDGRAM) -pthread $(MPI_LIBS))
$(call program,build/selftests/mpi_backlog,selftests/fabric/mpi/mpi_backlog.c, \
	$(SUPPORT) $(LIBRDGRAM) -pthread $(MPI_LIBS))
$(call program,build/selftests/mpi_ring,selftests/fabric/mpi/mpi_ring.c,$(MPI_LIBS))
$(call program,build/selftests/mpi_until,selftests/fabric/mpi/mpi_until.c, \
	$(SUPPORT) $(LIBRDGRAM) -pthread $(MPI_LIBS))
TEST_DEPS += build/selftests/libfabric_dlsym_guard.so
X86_TEST_DEPS += $(addprefix build/selftests/mpi_,cases backlog ring until)

TESTS += selftests/fabric/fabric_symbols.sh:host \
	 selftests/fabric/fabric_tools.sh:stock:x86:timeout=400 \
	 selftests/fabric/fabric_programs.sh:stock:x86:timeout=600 \
	 selftests/fabric/fabric_backlog.sh:stock:x86:timeout=900 \
	 selftests/fabric/fabric_mpi.sh:stock:x86:links:timeout=600 \
	 selftests/fabric/fabric_mpi.sh:stock:x86:pair:timeout=600 \
	 selftests/fabric/fabric_mpi_paths.sh:stock:x86:pair:rdma:timeout=600

.PHONY: demo-mpi
demo-mpi: lab
	+@$(SUBMAKE) build/selftests/mpi_ring
	@tools/vm/run -k $(LAB_KERNEL) $(LAB_LINK) --pair -t 600 selftests/fabric/demo

# The same provider under conda-forge's Open MPI 5 and MPICH 5, and their libfabric.
CONDA_MPI_TESTS := selftests/fabric/fabric_mpi.sh:links:timeout=900 \
		   selftests/fabric/fabric_mpi.sh:pair:links:timeout=900 \
		   selftests/fabric/fabric_backlog.sh:timeout=900
LIBFABRIC2_TESTS := $(addprefix build/openmpi5/fabric_,info objects messages queues failure \
		      rma atomics counters pools addresses)

# $(call conda_prefix,NAME) and $(call conda_link,NAME), for openmpi or mpich.
conda_prefix = $(or $(shell selftests/fabric/fetch-mpi $1),$(error no $1 5))
conda_link = $(SUPPORT) $(LIBRDGRAM) -pthread -Wl,-rpath,$(call conda_prefix,$1)/lib

# $(call conda_program,NAME)
define conda_program
	$(show) CC $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -isystem $(call conda_prefix,$1)/include $(call source_flags,$<) -o $@ \
		$(filter %.c,$^) $(call conda_link,$1) $(call conda_prefix,$1)/lib/libmpi.so
endef

build/openmpi5/mpi_cases build/mpich5/mpi_cases: $(MPI_CASES) selftests/fabric/mpi/cases.h

build/openmpi5/mpi_%: selftests/fabric/mpi/mpi_%.c $(SUPPORT) $(LIBRDGRAM)
	$(call conda_program,openmpi)

build/mpich5/mpi_%: selftests/fabric/mpi/mpi_%.c $(SUPPORT) $(LIBRDGRAM)
	$(call conda_program,mpich)

# Linked with the newer library, these reach the provider with that version's structs.
build/openmpi5/fabric_%: build/obj/selftests/fabric/fabric_%.o $(RANK) $(SUPPORT) $(LIBRDGRAM)
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -o $@ $< $(RANK) $(call conda_link,openmpi) \
		$(call conda_prefix,openmpi)/lib/libfabric.so.1

# $(call conda_tests,NAME,TESTS)
define conda_tests
	+@$(SUBMAKE) -s $(filter build/%,$2) build/$15/mpi_cases build/$15/mpi_backlog
	@RDGRAM_TEST_MPI=$(call conda_prefix,$1) selftests/run --args='$(addprefix -t ,$(CASE))' \
		$(addprefix --only ,$(T)) \
		$(addprefix -r ,$(call rounds,$(LAB_KERNEL),udp rdma,all)) $2
endef

.PHONY: test-mpi5 test-mpich
test-mpi5: lab
	$(call conda_tests,openmpi,$(LIBFABRIC2_TESTS) $(CONDA_MPI_TESTS))

test-mpich: lab
	$(call conda_tests,mpich,$(CONDA_MPI_TESTS))

.PHONY: test-fabric
test-fabric: lab
	@dir=$$(selftests/fabric/fetch-fabtests) && tools/vm/run -k $(LAB_KERNEL) -t 3600 -m 4096 \
		selftests/fabric/fabtests "$$dir" '$(or $(PROVIDERS),rdgram tcp)' '$(CASE)'

HELP += 'demo-mpi: run a small MPI job across two guests (also with LINK=rdma)' \
	'test-mpi5: test the provider under Open MPI 5 and libfabric 2 (needs micromamba)' \
	'test-mpich: test the provider under MPICH 5 (needs micromamba)' \
	'test-fabric: run fabtests on the provider and on tcp (CASE=REGEX, PROVIDERS=NAME...)'
