# SPDX-License-Identifier: GPL-2.0 OR MIT

loads := $(addprefix selftests/sharing/,crowds.c flow.c links.c)
$(call selftest,selftests/sharing/fair_shares.c $(loads),timeout=300)
$(call selftest,selftests/sharing/overload.c $(loads),timeout=400)
