# SPDX-License-Identifier: GPL-2.0 OR MIT
# "make qualify". Its programs are copied to the two hosts, so they need only the C library.

QUALIFY := build/qualify/delivery build/qualify/pair

$(call program,build/qualify/delivery,tools/qualify/delivery.c,$(LIBRDGRAM_A))
$(call program,build/qualify/pair,$(addprefix tools/bench/,pair.c sockets.c rdgram.c),$(LIBRDGRAM_A))

.PHONY: qualify
qualify: $(QUALIFY)
	@tools/qualify/qualify --hosts "$$HOSTS" --udp "$$UDP" --rdma "$$RDMA" $(ARGS)

HELP += 'qualify: test and measure between two real hosts (HOSTS=A,B UDP=IP,IP RDMA=IP,IP)'
