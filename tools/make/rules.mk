# SPDX-License-Identifier: GPL-2.0 OR MIT
# The rules for user space, and the lists that a build.mk appends to.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

# What "make user" builds. The login name has the same variable, so keep
# this one from the recipes' environment.
USER :=
unexport USER

# Test programs with their options (see selftests/run), and what they run:
# on every machine, or only where the option x86 allows.
TESTS :=
TEST_DEPS :=
X86_TEST_DEPS :=

# The Debian packages that the lab installs.
PACKAGES :=

# Lines of "make help", each as 'target: text'.
HELP :=

# More targets for "make lint", and patterns of files that a checker skips.
LINT :=
NO_CHECKPATCH :=
NO_SPARSE :=
NO_TIDY :=

LIBRDGRAM := build/lib/librdgram.so.1
LIBRDGRAM_A := build/lib/librdgram.a

comma := ,
ifeq ($(V),1)
Q :=
show := @:
else
Q := @
show := @printf '  %-7s %s\n'
endif

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

# Programs find the library beside them, in build/ and under any prefix.
RPATH ?= -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/..'

DEVTOOLS = $(eval DEVTOOLS := $(shell tools/vm/fetch --path devtools))$(DEVTOOLS)

pkg_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $1))
# Asked for every target, so it is left to pkg_cflags to name what is missing.
pkg_libs = $(shell $(PKG_CONFIG) --libs $1 2>/dev/null)
objects = $(patsubst %.c,build/obj/%.o,$1)

# $(call source_flags,FILE): how to parse it, for the compiler and the linters.
source_flags = -std=gnu11 -D_GNU_SOURCE -DRDGRAM_VERSION='"$(VERSION)"' \
	-Iinclude -Iinclude/uapi \
	$(if $(filter selftests/%,$1),-Iselftests -isystem $(DEVTOOLS)/include) \
	$(WARNINGS) $(CFLAGS_$(patsubst %/,%,$(dir $1)))

build/obj/%.o: %.c VERSION
	$(show) CC $<
	@mkdir -p $(@D)
	$(Q)$(CC) -fPIC $(CPPFLAGS) $(CFLAGS) $(call source_flags,$<) -MMD -MP -c $< -o $@

# $(call program,OUTPUT,SOURCES,LINK ARGUMENTS)
program = $(eval $(program_rule))
define program_rule
$1: private link_arguments := $(subst $$,$$$$,$3)
$1: $(call objects,$2) $(filter build/%,$3)
	$$(show) LD $$@
	@mkdir -p $$(@D)
	$$(Q)$$(CC) $$(CFLAGS) $$(LDFLAGS) $(if $(filter $(LIBRDGRAM),$3),$$(RPATH)) -o $$@ \
		$(call objects,$2) $$(link_arguments)
$(call objects,$(filter selftests/%,$2)): | devtools
endef

# $(call archive,OUTPUT,SOURCES)
archive = $(eval $(archive_rule))
define archive_rule
$1: $(call objects,$2)
	$$(show) AR $$@
	@mkdir -p $$(@D)
	$$(Q)rm -f $$@ && $$(AR) rcs $$@ $(call objects,$2)
$(call objects,$(filter selftests/%,$2)): | devtools
endef

build/lib/librdgram.so: $(LIBRDGRAM)
	$(Q)ln -sf $(<F) $@
USER += $(if $(wildcard libuser/build.mk),build/lib/librdgram.so)

.PHONY: devtools
devtools:
	@tools/vm/fetch devtools >/dev/null
