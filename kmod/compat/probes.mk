# SPDX-License-Identifier: GPL-2.0 OR MIT
# Kbuild's rules for have.h, which holds the answers to probes.c.

probe_source := $(src)/kmod/compat/probes.c
probes := $(shell sed -n 's|^.ifdef PROBE_\(.*\)|kmod/compat/\1.probe|p' $(probe_source))
probe_flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	      $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME='"rdgram"' \
	      -DKBUILD_BASENAME='"probes"' -Wno-error -Werror=implicit-function-declaration

# The compiler's reasons for a "no" stay in NAME.probe.log.
quiet_cmd_probe = PROBE   $*
      cmd_probe = if $(CC) $(probe_flags) -DPROBE_$* -fsyntax-only $< 2>$@.log; \
		  then echo '$(pound)define RDGRAM_HAVE_$* 1'; fi >$@

$(addprefix $(obj)/,$(probes)): $(obj)/kmod/compat/%.probe: $(probe_source) \
		$(objtree)/include/generated/utsrelease.h FORCE
	$(call if_changed,probe)

$(obj)/kmod/compat/have.h: $(addprefix $(obj)/,$(probes))
	$(Q)cat $^ >$@

$(addprefix $(obj)/,$(rdgram-y) $(rdgram_rdma-y)): | $(obj)/kmod/compat/have.h

ccflags-y += -I$(obj)/kmod/compat
targets += $(probes) kmod/compat/have.h
clean-files += $(probes:=.log)
