# SPDX-License-Identifier: GPL-2.0 OR MIT

# Without the compiler's start files, no code runs when the library is loaded.
$(call program,$(LIBRDGRAM),$(wildcard libuser/*.c),-shared -nostartfiles \
	-Wl$(comma)-soname=$(notdir $(LIBRDGRAM)) -Wl$(comma)--no-undefined \
	-Wl$(comma)-Bsymbolic-functions -Wl$(comma)--version-script=libuser/librdgram.map)
$(LIBRDGRAM): libuser/librdgram.map

$(call archive,$(LIBRDGRAM_A),$(wildcard libuser/*.c))

# The stamp has memcheck.c built again once valgrind's headers are installed.
VALGRIND := $(shell $(CC) $(CPPFLAGS) -E -include valgrind/memcheck.h -x c /dev/null \
	>/dev/null 2>&1 && echo HAVE_VALGRIND || echo NO_VALGRIND)
build/obj/libuser/memcheck.o: build/obj/libuser/$(VALGRIND)
build/obj/libuser/$(VALGRIND):
	@mkdir -p $(@D) && rm -f $(@D)/*_VALGRIND && touch $@

CFLAGS_libuser = -fno-semantic-interposition -D$(VALGRIND)
USER += $(LIBRDGRAM) $(LIBRDGRAM_A)
