# SPDX-License-Identifier: GPL-2.0 OR MIT

SUPPORT := build/selftests/libsupport.a
$(call archive,$(SUPPORT),$(wildcard selftests/support/*.c))

# $(call selftest,SOURCE,OPTIONS,MORE LINK ARGUMENTS): build DIR/NAME.c as
# build/selftests/NAME with the support library, and register it once for each
# word of OPTIONS ("links:timeout=200 pair:rdma"), or once with none.
selftest_path = build/selftests/$(basename $(notdir $(firstword $1)))
selftest = $(call program,$(selftest_path),$1,$(SUPPORT) $(LIBRDGRAM) -pthread $3) \
	   $(eval TESTS += $(if $2,$(addprefix $(selftest_path):,$2),$(selftest_path)))
