# SPDX-License-Identifier: GPL-2.0 OR MIT
# Targets that use guests. Each installs missing packages and then builds in a
# second make, so that pkg-config is asked only once they are there.

STOCK_KERNELS := 6.1 6.12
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

.PHONY: packages lab shell demo test test-debug FORCE
packages:
	@tools/vm/need $(PACKAGES)

$(addprefix modules-,$(STOCK_KERNELS) debug): modules-%: FORCE
	+$(Q)tools/vm/build-modules $*

lab: packages
	+@$(SUBMAKE) user $(addprefix modules-,$(LAB_KERNEL))

shell: lab
	@tools/vm/run -k $(LAB_KERNEL) $(LAB_LINK) --shell

demo: lab
	@tools/vm/run -k $(LAB_KERNEL) $(if $(LAB_LINK),--rdma --pair) -t 300 \
		tools/vm/guest/demo "$$(tools/vm/fetch $(LAB_KERNEL))/vmlinuz"

# $(call run_tests,KERNELS)
define run_tests
+@needs=$$(selftests/run --needs $(test_options) $(addprefix -k ,$1) $(TESTS)) && \
	$(SUBMAKE) -s user $(TEST_DEPS) $$needs
@selftests/run $(test_options) $(addprefix -k ,$1) $(TESTS)
endef
test_options = $(addprefix --only ,$(T)) $(addprefix --link ,$(LINK)) $(addprefix --jobs ,$(GUESTS)) \
	       --args='$(addprefix -t ,$(CASE)) $(ARGS)'

test: packages
	$(call run_tests,$(or $(K),$(STOCK_KERNELS)))

test-debug: packages
	$(call run_tests,debug)

HELP += 'lab: install packages, and build what a guest of kernel K needs' \
	'shell: open a shell in a guest, with the module loaded' \
	'demo: send a file over a lossy link (LINK=rdma: between two guests)' \
	'test: run the host tests, then the guest tests on both stock kernels' \
	'test-debug: run the guest tests on a kernel with KASAN, lockdep and kmemleak'
