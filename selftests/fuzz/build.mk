# SPDX-License-Identifier: GPL-2.0 OR MIT

ifndef SIM_KERNEL
include selftests/sim/rules.mk
endif

FUZZERS := packet peer address
CFLAGS_selftests/fuzz = $(CFLAGS_selftests/sim)

$(foreach name,packet peer,$(call sim_program,build/fuzz/$(name),fuzz, \
	selftests/fuzz/$(name).c $(SIM_SOURCES),-fsanitize=fuzzer))
$(call sim_program,build/fuzz/address,fuzz,selftests/fuzz/address.c libuser/addr.c libuser/text.c, \
	-fsanitize=fuzzer -Wl$(comma)--wrap=getaddrinfo)

selftests/fuzz/fuzz_smoke.sh: | $(FUZZERS:%=build/fuzz/%)
TESTS += selftests/fuzz/fuzz_smoke.sh:host:timeout=300

.PHONY: fuzz
fuzz: packages
	+@$(SUBMAKE) -s $(FUZZERS:%=build/fuzz/%)
	for name in $(or $(T),$(FUZZERS)); do \
		selftests/fuzz/run $$name build/fuzz/$$name.corpus \
			-max_total_time=$(or $(TIME),600) || exit; \
	done

HELP += 'fuzz: run each fuzzer, or fuzzer T, for TIME seconds (600)'
