# SPDX-License-Identifier: GPL-2.0 OR MIT
ccflags-y += -I$(src)/include/uapi -DRDGRAM_VERSION='"$(shell cat $(src)/VERSION)"'

obj-m += rdgram.o

rdgram-y += kmod/datapath.o
rdgram-y += $(addprefix kmod/proto/, drain.o message/cancel.o message/pool.o peer/port.o \
	region/region.o)
rdgram-y += $(addprefix kmod/proto/multipath/, candidates.o choice.o local.o pairing.o proof.o \
	set.o)
rdgram-y += $(addprefix kmod/queue/, attachment.o binding.o chunk.o device.o fault.o module.o \
	owner.o queue.o regions.o share.o user.o)
rdgram-y += $(addprefix kmod/link/, addr.o link.o udp.o udp_anchor.o udp_dest.o udp_later.o)
rdgram-y += $(addprefix kmod/admin/, attrs.o debugfs.o dump.o endings.o fdinfo.o \
	namespace.o netlink.o notify.o params.o registry.o sysfs.o trace.o)

# Most of datapath.c's functions have a caller or two. KASAN's frames would grow too large.
ifndef CONFIG_KASAN
CFLAGS_kmod/datapath.o += $(call cc-option,-finline-limit=600 --param=inline-unit-growth=200 \
	--param=large-function-growth=1000)
endif

# The tracing macros include trace.h again, through the search path.
CFLAGS_kmod/admin/trace.o += -I$(src)/kmod/admin

# MLNX_OFED and DOCA replace the kernel's RDMA core, so their headers and symbols come first.
ofed := $(shell sh $(src)/kmod/compat/inspect ofed $(objtree))
ifneq ($(ofed),)
KBUILD_EXTRA_SYMBOLS += $(ofed)/Module.symvers
$(obj)/kmod/link/rdma/%.o: private NOSTDINC_FLAGS += -I$(ofed)/include -I$(ofed)/include/uapi
$(obj)/kmod/link/rdma/%.o: private ccflags-y += \
	$(addprefix -include ,$(wildcard $(ofed)/include/linux/compat-2.6.h))
endif

# A kernel without the RDMA connection manager gets rdgram.ko alone.
ifneq ($(CONFIG_INFINIBAND_ADDR_TRANS)$(ofed),)
obj-m += rdgram_rdma.o
rdgram_rdma-y += $(addprefix kmod/link/rdma/, bind.o dest.o device.o main.o mend.o path.o \
	poller.o qp.o query.o recv.o route.o send.o)
endif

include $(src)/kmod/compat/probes.mk
