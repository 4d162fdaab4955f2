# SPDX-License-Identifier: GPL-2.0 OR MIT
ccflags-y += -I$(src)/include/uapi -DRDGRAM_VERSION='"$(shell cat $(src)/VERSION)"'

obj-m += rdgram.o

rdgram-y += $(addprefix kmod/proto/, ack.o bulk.o congestion.o credit.o directory.o endpoint.o \
	event.o flush.o frames.o handshake.o index.o input.o job.o message.o op.o output.o peer.o \
	pmtu.o posted.o reassembly.o recovery.o recv.o room.o rtt.o send.o stranger.o timer.o \
	train.o unexpected.o wire.o)
rdgram-y += $(addprefix kmod/queue/, cgroup.o chunk.o control.o copy.o device.o endpoint.o fault.o \
	memory.o module.o queue.o receive.o rings.o submit.o transmit.o user.o wait.o worker.o)
rdgram-y += $(addprefix kmod/link/, addr.o link.o udp.o udp_path.o)
rdgram-y += $(addprefix kmod/admin/, attrs.o bookmark.o debugfs.o dump.o endings.o fdinfo.o \
	namespace.o netlink.o notify.o params.o registry.o sysfs.o trace.o)

# The tracing macros include trace.h again, through the search path.
CFLAGS_kmod/admin/trace.o += -I$(src)/kmod/admin

# A kernel without the RDMA connection manager gets rdgram.ko alone.
ifdef CONFIG_INFINIBAND_ADDR_TRANS
obj-m += rdgram_rdma.o
rdgram_rdma-y += $(addprefix kmod/link/rdma/, main.o path.o qp.o query.o recv.o route.o send.o)
endif
