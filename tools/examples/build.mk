# SPDX-License-Identifier: GPL-2.0 OR MIT

EXAMPLES := $(patsubst tools/examples/%.c,%,$(wildcard tools/examples/*.c))
$(foreach name,$(EXAMPLES),\
	$(call program,build/examples/$(name),tools/examples/$(name).c,$(LIBRDGRAM) -pthread))

USER += $(EXAMPLES:%=build/examples/%)
