# SPDX-License-Identifier: GPL-2.0 OR MIT

COMMAND_LIBS := jansson libibverbs libnl-genl-3.0 libnl-route-3.0

CFLAGS_tools/rdgram = $(call pkg_cflags,$(COMMAND_LIBS))
$(call program,build/bin/rdgram,$(wildcard tools/rdgram/*.c),\
	$(LIBRDGRAM) $(call pkg_libs,$(COMMAND_LIBS)) -lm -pthread)

USER += build/bin/rdgram
PACKAGES += libjansson-dev libnl-genl-3-dev
