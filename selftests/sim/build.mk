# SPDX-License-Identifier: GPL-2.0 OR MIT

ifndef SIM_KERNEL
include selftests/sim/rules.mk
endif

sim_tests := $(basename $(notdir $(wildcard selftests/sim/sim_*.c)))
$(call sim_program,build/sim/soak,checked,selftests/sim/soak.c $(SIM_SOURCES))
$(foreach name,$(sim_tests), \
	$(call sim_program,build/selftests/$(name),checked,selftests/sim/$(name).c $(SIM_SOURCES)) \
	$(call sim_program,build/sim/coverage/$(name),coverage, \
		selftests/sim/$(name).c $(SIM_SOURCES)))
TESTS += $(sim_tests:%=build/selftests/%:host:timeout=300)

.PHONY: soak coverage
soak: packages
	+@$(SUBMAKE) -s build/sim/soak
	build/sim/soak $(addprefix -s ,$(SEED)) -n $(or $(RUNS),100000)
	build/sim/soak $(addprefix -s ,$(SEED)) -n $(or $(LARGE_RUNS),1000) -H 64

coverage: packages
	+@$(SUBMAKE) -s $(sim_tests:%=build/sim/coverage/%)
	@selftests/sim/coverage $(sim_tests:%=build/sim/coverage/%)

HELP += 'soak: run the simulator on new seeds (RUNS small ones, LARGE_RUNS with 64 hosts)' \
	'coverage: show which lines of kmod/proto the simulator reaches'
