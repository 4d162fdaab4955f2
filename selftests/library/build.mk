# SPDX-License-Identifier: GPL-2.0 OR MIT

# Linked statically, so that the archive is tested too.
$(call program,build/selftests/parsing,selftests/library/parsing.c,$(LIBRDGRAM_A))
$(call program,build/selftests/receives,selftests/library/receives.c,$(SUPPORT) $(LIBRDGRAM))
$(call selftest,selftests/library/helpers.c,links)
$(call selftest,selftests/library/interruptions.c)
$(call selftest,selftests/library/key_files.c)
$(call selftest,selftests/library/shortages.c)

TESTS += build/selftests/parsing:host selftests/library/symbols.sh:host
TESTS += selftests/library/memcheck.sh:stock:x86
X86_TEST_DEPS += build/selftests/receives
PACKAGES += binutils valgrind
