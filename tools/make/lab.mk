# SPDX-License-Identifier: GPL-2.0 OR MIT
# Targets that use guests. Each installs missing packages and then builds in a
# second make, so that pkg-config is asked only once they are there.

STOCK_KERNELS := $(shell awk '/^[^\043]/ { print $$1 }' tools/vm/kernels)
LAB_KERNEL := $(or $(K),6.12)
LAB_LINK := $(if $(filter rdma,$(LINK)),--rdma)
ifneq ($(filter-out $(STOCK_KERNELS) debug,$(K)),)
$(error K must be one of: $(STOCK_KERNELS) debug)
endif
ifneq ($(filter-out udp rdma,$(LINK)),)
$(error LINK must be udp or rdma)
endif

PACKAGES += build-essential pkg-config libelf-dev libjansson-dev libnl-3-dev \
	    libnl-genl-3-dev libnl-route-3-dev libibverbs-dev libfabric-dev \
	    qemu-system-x86 busybox-static kmod iproute2 ibverbs-providers python3

SUBMAKE = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) WERROR=1

.PHONY: packages lab shell demo test test-all test-debug cross FORCE
packages:
	@tools/vm/need $(PACKAGES)

$(addprefix modules-,$(STOCK_KERNELS) debug): modules-%: FORCE
	+$(Q)tools/vm/build-modules $*

# What runs in an arm64 guest. CROSS names test programs.
modules-arm64: cross
cross:
	+$(Q)tools/vm/build-cross user $(if $(CROSS),$(CROSS) $(TEST_DEPS))

lab: packages
	+@$(SUBMAKE) user $(addprefix modules-,$(LAB_KERNEL))

shell: lab
	@tools/vm/run -k $(LAB_KERNEL) $(LAB_LINK) --shell

demo: lab
	@tools/vm/run -k $(LAB_KERNEL) $(if $(LAB_LINK),--rdma --pair) -t 300 \
		tools/vm/guest/demo "$$(tools/vm/fetch $(LAB_KERNEL))/vmlinuz"

include selftests/sets.mk

# $(call rounds,KERNELS,LINKS,SET) and $(call host_round,SET), narrowed by LINK and SET.
rounds = $(foreach kernel,$1,$(patsubst %,$(kernel):%:$(or $(SET),$3),$(filter $(or $(LINK),%),$2)))
host_round = $(if $(LINK),,host::$(or $(SET),$1))

# $(call run_tests,ROUNDS)
define run_tests
+@needs=$$(selftests/run --needs $(test_options) $(addprefix -r ,$1) $(TESTS)) && \
	$(SUBMAKE) -s user $(TEST_DEPS) $(X86_TEST_DEPS) $$needs
@selftests/run $(test_options) $(addprefix -r ,$1) $(TESTS)
endef
test_options = $(addprefix --only ,$(T)) $(addprefix --jobs ,$(GUESTS)) \
	       $(addprefix --slow ,$(SLOW_TESTS)) $(addprefix --short ,$(SHORT_TESTS)) \
	       --args='$(addprefix -t ,$(CASE)) $(ARGS)'

test: packages
	$(call run_tests,$(call host_round,quick) $(call rounds,$(LAB_KERNEL),udp,quick) \
		$(call rounds,$(LAB_KERNEL),rdma,short) $(if $(K)$(T),,$(call rounds,6.1,udp,short)))

test-all: packages
	$(call run_tests,$(call host_round,all) $(call rounds,$(or $(K),$(STOCK_KERNELS)),udp rdma,all))

test-debug: packages
	$(call run_tests,$(call rounds,debug,udp rdma,all))

HELP += 'lab: install packages, and build what a guest of kernel K needs' \
	'shell: open a shell in a guest, with the module loaded' \
	'demo: send a file over a lossy link (LINK=rdma: between two guests)' \
	'test: run all but the slow tests on one kernel, and a short set on a second and on rdma' \
	'test-all: run every test, on every stock kernel and link' \
	'test-debug: run the guest tests on a kernel with KASAN, lockdep and kmemleak'
