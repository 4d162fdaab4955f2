# SPDX-License-Identifier: GPL-2.0 OR MIT
ccflags-y += -I$(src)/include/uapi -DRDGRAM_VERSION='"$(shell cat $(src)/VERSION)"'

obj-m += rdgram.o

rdgram-y += kmod/datapath.o
rdgram-y += $(addprefix kmod/queue/, chunk.o device.o endpoint.o fault.o module.o user.o)
rdgram-y += $(addprefix kmod/link/, addr.o link.o udp.o udp_path.o)
rdgram-y += $(addprefix kmod/admin/, attrs.o bookmark.o debugfs.o dump.o endings.o fdinfo.o \
	namespace.o netlink.o notify.o params.o registry.o sysfs.o trace.o)

# Most of datapath.c's functions have a caller or two. KASAN's frames would grow too large.
ifndef CONFIG_KASAN
CFLAGS_kmod/datapath.o += $(call cc-option,-finline-limit=250 --param=inline-unit-growth=200 \
	--param=large-function-growth=400)
endif

# The tracing macros include trace.h again, through the search path.
CFLAGS_kmod/admin/trace.o += -I$(src)/kmod/admin

# A kernel without the RDMA connection manager gets rdgram.ko alone.
ifdef CONFIG_INFINIBAND_ADDR_TRANS
obj-m += rdgram_rdma.o
rdgram_rdma-y += $(addprefix kmod/link/rdma/, main.o path.o qp.o query.o recv.o route.o send.o)
endif
