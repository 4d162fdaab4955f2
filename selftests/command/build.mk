# SPDX-License-Identifier: GPL-2.0 OR MIT

CFLAGS_selftests/command = -Itools/rdgram $(call pkg_cflags,jansson)
$(call program,build/selftests/formatting,selftests/command/formatting.c \
	$(addprefix tools/rdgram/,key.c message.c options.c table.c text.c),\
	$(LIBRDGRAM) $(call pkg_libs,jansson))

TESTS += build/selftests/formatting:host selftests/command/usage.sh:host
TESTS += selftests/command/streams.sh:6.1:6.12:timeout=400
TESTS += selftests/command/probes.sh:6.1:6.12:timeout=300
TESTS += selftests/command/probes.sh:6.12:rdma:timeout=300
TESTS += selftests/command/transfers.sh:timeout=300
PACKAGES += jq
