# SPDX-License-Identifier: GPL-2.0 OR MIT

# Linked statically, so that the archive is tested too.
$(call program,build/selftests/parsing,selftests/library/parsing.c,$(LIBRDGRAM_A))
$(call selftest,selftests/library/helpers.c,links)
$(call selftest,selftests/library/interruptions.c)
$(call selftest,selftests/library/key_files.c)
$(call selftest,selftests/library/shortages.c)

TESTS += build/selftests/parsing:host selftests/library/symbols.sh:host
PACKAGES += binutils
