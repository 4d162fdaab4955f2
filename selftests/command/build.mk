# SPDX-License-Identifier: GPL-2.0 OR MIT

CFLAGS_selftests/command = -Itools/rdgram $(call pkg_cflags,jansson)
$(call program,build/selftests/formatting,selftests/command/formatting.c \
	$(addprefix tools/rdgram/,message.c options.c table.c text.c),\
	$(LIBRDGRAM) $(call pkg_libs,jansson))

TESTS += build/selftests/formatting:host selftests/command/usage.sh:host
TESTS += selftests/command/streams.sh:stock:timeout=400
TESTS += selftests/command/probes.sh:stock:timeout=300
TESTS += selftests/command/probes.sh:stock:rdma:timeout=300
TESTS += selftests/command/transfers.sh:timeout=300
TESTS += selftests/command/batching.sh:count
PACKAGES += jq
