# SPDX-License-Identifier: GPL-2.0 OR MIT

CFLAGS_selftests/command = -Itools/rdgram $(call pkg_cflags,jansson)
$(call program,build/selftests/formatting,selftests/command/formatting.c \
	$(addprefix tools/rdgram/,key.c message.c options.c table.c text.c),\
	$(LIBRDGRAM) $(call pkg_libs,jansson))

TESTS += build/selftests/formatting:host selftests/command/usage.sh:host
PACKAGES += jq
