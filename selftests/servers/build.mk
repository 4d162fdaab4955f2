# SPDX-License-Identifier: GPL-2.0 OR MIT

# $(call server_test,NAME,OPTIONS)
server_test = $(call selftest,selftests/servers/$1.c \
	$(addprefix selftests/failure/,peers.c reports.c traps.c),$2)

$(call server_test,draining,links)
$(call server_test,cancels,links:timeout=240)
$(call server_test,unheard)
$(call server_test,pools,links)
$(call server_test,send_reserve,links)
$(call server_test,threads,links)
$(call server_test,shared_ports,timeout=240)
$(call server_test,restarts,links:timeout=300)

TESTS += selftests/servers/server_examples.sh:links:timeout=300
