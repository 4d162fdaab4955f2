# SPDX-License-Identifier: GPL-2.0 OR MIT

# Without the compiler's start files, no code runs when the library is loaded.
$(call program,$(LIBRDGRAM),$(wildcard libuser/*.c),-shared -nostartfiles \
	-Wl$(comma)-soname=$(notdir $(LIBRDGRAM)) -Wl$(comma)--no-undefined \
	-Wl$(comma)-Bsymbolic-functions -Wl$(comma)--version-script=libuser/librdgram.map)
$(LIBRDGRAM): libuser/librdgram.map

$(call archive,$(LIBRDGRAM_A),$(wildcard libuser/*.c))

CFLAGS_libuser = -fno-semantic-interposition
USER += $(LIBRDGRAM) $(LIBRDGRAM_A)
