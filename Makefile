# SPDX-License-Identifier: GPL-2.0 OR MIT
# One make for the whole tree. Each directory describes itself in a build.mk,
# with the hooks of tools/make/rules.mk. All output goes under build/.

VERSION := $(file <VERSION)
KDIR ?= /lib/modules/$(shell uname -r)/build
KRELEASE = $(or $(shell cut -d '"' -f 2 '$(KDIR)/include/generated/utsrelease.h' 2>/dev/null), \
		$(shell uname -r))
KBUILD_DIR = build/kmod/$(KRELEASE)

.PHONY: all user modules host-modules clean help
all: user

include tools/make/rules.mk
include $(sort $(wildcard libuser/build.mk libuser/*/build.mk tools/*/build.mk))
include selftests/build.mk $(sort $(wildcard selftests/*/build.mk))
include tools/make/lab.mk tools/make/lint.mk

user: $(USER)

# A container often has no headers for the kernel it runs on, and can still
# use the library and the lab.
ifneq ($(wildcard $(KDIR)/Makefile)$(filter-out file,$(origin KDIR)),)
all: modules
else
all:
	@echo "Built user space only: $(KDIR) has no kernel headers."
	@echo "For the modules, install linux-headers-$$(uname -r) or set KDIR."
endif

modules: $(if $(K),$(addprefix modules-,$(K)),host-modules)

host-modules:
	+$(Q)tools/make/kbuild $(KBUILD_DIR) '$(KDIR)' modules

clean:
	rm -rf build

HELP += 'all: build user space, and the modules for KDIR (the running kernel)' \
	'user: build the library, the command, the provider and the examples' \
	'modules: build the modules for KDIR, or for a lab kernel K' \
	'clean: remove build/'

help:
	@printf '%s\n' $(HELP) | sort | awk '{ sub(/:$$/, "", $$1); $$1 = sprintf("  %-14s", $$1); print }'
	@printf '%s\n' '' \
		'  K=NAME         the lab kernel: $(STOCK_KERNELS) debug' \
		'  LINK=udp|rdma  the link              SET=all|quick|short  the test programs' \
		'  T=NAME         one test program      CASE=NAME            one case of it' \
		'  F=PATH...      the files to lint     V=1                  show commands'

-include $(shell find build/obj build/lint -name '*.d' 2>/dev/null)
