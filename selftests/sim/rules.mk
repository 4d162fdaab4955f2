# SPDX-License-Identifier: GPL-2.0 OR MIT
# kmod/proto in user space, for the simulator and the fuzzers. Its objects come in three
# flavours, each under build/sim/: checked (ASan and UBSan), fuzz and coverage.

PACKAGES += clang libclang-rt-dev llvm
CLANG ?= clang

# The kernel's own lists, trees, timer queue and SipHash. The other headers that they and
# the protocol include are empty, because shim.h has what is needed of them.
SIM_KERNEL := build/sim/kernel
sim_kernel_sources := lib/rbtree.c lib/siphash.c lib/timerqueue.c
sim_kernel_files := $(sim_kernel_sources) $(patsubst %,include/linux/%.h, \
	err list rbtree rbtree_augmented rbtree_types siphash timerqueue timerqueue_types)
sim_empty_headers := asm/barrier.h $(patsubst %,linux/%.h, \
	bitops bits bug build_bug compiler container_of export math math64 minmax nospec poison \
	rcupdate time64 unaligned)

$(SIM_KERNEL)/.extracted: selftests/sim/rules.mk
	$(show) TAR $(@D)
	@mkdir -p $(@D)
	$(Q)tarball=$$(tools/vm/fetch tarball) && \
		tar -C $(@D) -I 'xz -T0' -xmf "$$tarball/linux.tar.xz" --strip-components=1 \
		--occurrence $(addprefix linux-source-6.12/,$(sim_kernel_files))
	@touch $@

$(SIM_KERNEL)/.ready: $(SIM_KERNEL)/.extracted
	$(Q)cd $(@D)/include && mkdir -p asm && touch $(sim_empty_headers)
	@touch $@

$(addprefix $(SIM_KERNEL)/,$(sim_kernel_sources)): | $(SIM_KERNEL)/.ready ;

CFLAGS_selftests/sim = -include selftests/sim/shim.h -Ikmod/proto -isystem $(SIM_KERNEL)/include
$(patsubst %,build/lint/%.code,$(wildcard selftests/sim/*.c selftests/fuzz/*.c)): \
	| $(SIM_KERNEL)/.ready

SIM_SOURCES := $(filter-out %/soak.c selftests/sim/sim_%,$(wildcard selftests/sim/*.c)) \
	       $(wildcard kmod/proto/*.c kmod/proto/*/*.c) \
	       $(addprefix $(SIM_KERNEL)/,$(sim_kernel_sources))

sim_sanitize := -fsanitize=address,undefined -fno-sanitize-recover=all
sim_flags_checked := $(sim_sanitize)
sim_flags_fuzz := $(sim_sanitize) -fsanitize=fuzzer-no-link
sim_flags_coverage := -fprofile-instr-generate -fcoverage-mapping

# The kernel is built with these, and without these warnings.
sim_dialect := -fno-strict-aliasing -Wno-sign-compare -Wno-missing-field-initializers \
	       -D'EXPORT_SYMBOL(name)=' -D'EXPORT_SYMBOL_GPL(name)='

define sim_compile_rule
build/sim/$1/%.o: %.c | $(SIM_KERNEL)/.ready devtools
	$$(show) CC '$$< ($1)'
	@mkdir -p $$(@D)
	$$(Q)$$(CLANG) -O2 -g -fno-omit-frame-pointer $$(sim_flags_$1) \
		$$(call source_flags,$$(if $$(filter kmod/% build/%,$$<),selftests/sim/,$$<)) \
		$$(sim_dialect) -MMD -MP -c $$< -o $$@
endef
$(foreach flavour,checked fuzz coverage,$(eval $(call sim_compile_rule,$(flavour))))

# $(call sim_program,OUTPUT,FLAVOUR,SOURCES,LINK ARGUMENTS)
sim_program = $(eval $(sim_program_rule))
define sim_program_rule
$1: $(patsubst %.c,build/sim/$2/%.o,$3)
	$$(show) LD $$@
	@mkdir -p $$(@D)
	$$(Q)$$(CLANG) $$(sim_flags_$2) -o $$@ $$^ $4
endef

-include $(shell find build/sim -name '*.d' 2>/dev/null)
