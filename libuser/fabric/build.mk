# SPDX-License-Identifier: GPL-2.0 OR MIT

PROVIDER := build/lib/libfabric/librdgram-fi.so

CFLAGS_libuser/fabric = -fvisibility=hidden -pthread $(call pkg_cflags,libfabric)
$(call program,$(PROVIDER),$(wildcard libuser/fabric/*.c), \
	-shared -pthread -Wl$(comma)--no-undefined $(LIBRDGRAM) -lfabric)
USER += $(PROVIDER)
