# SPDX-License-Identifier: GPL-2.0 OR MIT
# "make bench" and "make cost". Documentation/performance.md has the method.

$(call program,build/bench/pair,$(addprefix tools/bench/,pair.c sockets.c rdgram.c fabric.c ucx.c),\
	$(LIBRDGRAM) -lfabric -lucp -lucs)
$(call program,build/bench/share,tools/bench/share.c,$(LIBRDGRAM))
$(call program,build/bench/contention,tools/bench/contention.c \
	$(addprefix selftests/sharing/,crowds.c flow.c links.c),\
	build/selftests/libsupport.a $(LIBRDGRAM) -pthread)
$(call program,build/bench/reads,tools/bench/reads.c,$(LIBRDGRAM))
$(call program,build/bench/cost,tools/bench/cost.c,$(LIBRDGRAM))

$(call program,build/bench/paths,tools/bench/paths.c $(addprefix selftests/paths/,common.c traffic.c),\
	build/selftests/libsupport.a $(LIBRDGRAM) -pthread)

CFLAGS_tools/bench = -Iselftests

PACKAGES += libfabric-dev libucx-dev perftest openmpi-bin netpipe-openmpi

.PHONY: bench cost
cost: lab
	+@$(SUBMAKE) -s build/bench/cost
	@tools/bench/cost $(LAB_KERNEL) $(PROFILE)

# After the emulator's own crash, status 123, a new guest takes the groups that are left.
BENCH_PARTS := build/bench/parts
bench: lab
	+@$(SUBMAKE) build/bench/pair build/bench/share build/bench/contention build/bench/paths build/bench/reads
	@rm -rf $(BENCH_PARTS)
	@for boot in 1 2 3 4; do \
		tools/vm/run -k $(LAB_KERNEL) --rdma -t 3600 -o $(BENCH_PARTS) \
			tools/bench/rounds -k $(BENCH_PARTS) $(ARGS) && exit; \
		[ $$? = 123 ] || break; \
	done; false
	@cat $(BENCH_PARTS)/*.jsonl >build/bench/rounds.jsonl
	@python3 -B tools/bench/report.py build/bench/rounds.jsonl
	@echo "The figures are in build/bench/bench.json, and the plot in build/bench/bench.svg."

HELP += 'cost: count instructions beside TCP and UDP (PROFILE=64B: where they go)' \
	'bench: measure rdgram beside TCP and other transports (ARGS: see tools/bench/rounds)'
