# SPDX-License-Identifier: GPL-2.0 OR MIT
# "make lint". A file that passes leaves a stamp, and is not checked again
# until it changes.

PACKAGES += git perl clang-tidy sparse shellcheck mypy mandoc

# Between them, these two take both sides of most probes.
SPARSE_KERNELS := 6.1 6.12

.PHONY: lint lint-all
lint: packages
	+@$(SUBMAKE) --keep-going --output-sync lint-all

HELP += 'lint: run checkpatch, sparse, clang-tidy, shellcheck, mypy and mandoc'

ifneq ($(filter lint-all,$(MAKECMDGOALS)),)
lint_files := $(wildcard $(shell git ls-files --cached --others --exclude-standard $(F)))
ifeq ($(lint_files),)
$(error git knows no files to check$(if $(F), in $(F)))
endif
user_sources := $(filter-out kmod/%,$(filter %.c,$(lint_files)))

lint-all: $(lint_files:%=build/lint/%.style) $(user_sources:%=build/lint/%.code) \
	  $(if $(filter Kbuild kmod/%.c,$(lint_files)),$(SPARSE_KERNELS:%=sparse-%)) \
	  $(if $(F),,$(LINT))
	@echo "lint: $(words $(lint_files)) files are clean"
endif

$(SPARSE_KERNELS:%=sparse-%): sparse-%: FORCE
	+$(Q)tools/vm/build-modules $* --sparse

build/lint/%.style: % tools/make/check-style .checkpatch.conf | devtools
	@mkdir -p $(@D)
	$(Q)CHECKPATCH=$(if $(filter $(NO_CHECKPATCH),$<),true,$(DEVTOOLS)/scripts/checkpatch.pl) \
		tools/make/check-style $<
	@touch $@

# sparse does not know where the compiler keeps the C library's headers.
SPARSE_FLAGS = -gcc-base-dir $(shell $(CC) -print-file-name=) \
	       -multiarch-dir $(shell $(CC) -print-multiarch) -D__STDC_NO_VLA__

# The kselftest harness defines functions that have no declaration.
build/lint/selftests/%: SPARSE_FLAGS += -Wno-decl

build/lint/%.c.code: %.c .clang-tidy | devtools
	$(show) LINT $<
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(call source_flags,$<) -MMD -MP -MF $@.d -MT $@ -S $< -o /dev/null
	$(Q)$(if $(filter $(NO_SPARSE),$<),:,tools/make/sparse) $(CURDIR)/ \
		$(SPARSE_FLAGS) $(call source_flags,$<) $<
	$(Q)$(if $(filter $(NO_TIDY),$<),:,clang-tidy) --quiet $< -- \
		$(call source_flags,$<) -w -fno-caret-diagnostics
	@touch $@
