# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/release/released_programs.sh:history:stock:x86:timeout=600 \
	 selftests/release/released_module.sh:released:links:stock:x86:timeout=300

$(call program,build/selftests/exchange,selftests/release/exchange.c,\
	$(SUPPORT) $(LIBRDGRAM) -pthread)
$(call program,build/selftests/older_client,selftests/release/older_client.c,\
	$(SUPPORT) $(LIBRDGRAM) -pthread)
$(call program,build/selftests/older_target,selftests/release/older_target.c \
	selftests/regions/common.c selftests/failure/reports.c,$(SUPPORT) $(LIBRDGRAM) -pthread)
TEST_DEPS += $(addprefix build/selftests/,exchange older_client older_target)

.PHONY: release
release:
	@tools/vm/fetch release >/dev/null
