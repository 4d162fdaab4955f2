// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The call forms of fi_msg(3) and fi_tagged(3), reduced to one send and one receive. */
#include "provider.h"

static struct rdfi_ep *to_ep(struct fid_ep *fid)
{
	return container_of(fid, struct rdfi_ep, fid);
}

static ssize_t send_iov(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t addr,
			uint64_t tag, uint64_t data, void *context, uint64_t flags)
{
	const struct fi_msg_tagged msg = {
		.msg_iov = iov, .iov_count = count, .addr = addr,
		.tag = tag, .data = data, .context = context,
	};
	struct rdfi_ep *ep = to_ep(fid);

	return rdfi_send(ep, &msg, rdfi_tx_flags(ep, flags));
}

static ssize_t recv_iov(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t addr,
			uint64_t tag, uint64_t ignore, void *context, uint64_t kind)
{
	const struct fi_msg_tagged msg = {
		.msg_iov = iov, .iov_count = count, .addr = addr,
		.tag = tag, .ignore = ignore, .context = context,
	};
	struct rdfi_ep *ep = to_ep(fid);
	uint64_t flags = ep->rx.op_flags & ~(kind == FI_TAGGED ? FI_MULTI_RECV : 0);

	return rdfi_recv(ep, &msg, kind | flags | ep->rx.forced_flags);
}

static struct fi_msg_tagged with_no_tag(const struct fi_msg *msg)
{
	return (struct fi_msg_tagged){
		.msg_iov = msg->msg_iov, .iov_count = msg->iov_count, .addr = msg->addr,
		.data = msg->data, .context = msg->context,
	};
}

static ssize_t msg_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return recv_iov(fid, ONE_BUFFER(buf, len), 1, addr, 0, 0, context, FI_MSG);
}

static ssize_t msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	return recv_iov(fid, iov, count, addr, 0, 0, context, FI_MSG);
}

static ssize_t msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	const struct fi_msg_tagged full = with_no_tag(msg);
	struct rdfi_ep *ep = to_ep(fid);

	return rdfi_recv(ep, &full, (flags & ~FI_TAGGED) | FI_MSG | ep->rx.forced_flags);
}

static ssize_t msg_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			fi_addr_t addr, void *context)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, 0, 0, context, FI_MSG);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	return send_iov(fid, iov, count, addr, 0, 0, context, FI_MSG);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	const struct fi_msg_tagged full = with_no_tag(msg);
	struct rdfi_ep *ep = to_ep(fid);

	return rdfi_send(ep, &full, (flags & ~FI_TAGGED) | FI_MSG | ep->tx.forced_flags);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, 0, 0, NULL, FI_MSG | FI_INJECT);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t addr, void *context)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, 0, data, context,
			FI_MSG | FI_REMOTE_CQ_DATA);
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, 0, data, NULL,
			FI_MSG | FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg rdfi_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			   uint64_t tag, uint64_t ignore, void *context)
{
	return recv_iov(fid, ONE_BUFFER(buf, len), 1, addr, tag, ignore, context, FI_TAGGED);
}

static ssize_t tagged_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context)
{
	return recv_iov(fid, iov, count, addr, tag, ignore, context, FI_TAGGED);
}

static ssize_t tagged_recvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdfi_ep *ep = to_ep(fid);

	return rdfi_recv(ep, msg, (flags & ~FI_MSG) | FI_TAGGED | ep->rx.forced_flags);
}

static ssize_t tagged_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			   fi_addr_t addr, uint64_t tag, void *context)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, tag, 0, context, FI_TAGGED);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, void *context)
{
	return send_iov(fid, iov, count, addr, tag, 0, context, FI_TAGGED);
}

static ssize_t tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdfi_ep *ep = to_ep(fid);

	return rdfi_send(ep, msg, (flags & ~FI_MSG) | FI_TAGGED | ep->tx.forced_flags);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr,
			     uint64_t tag)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, tag, 0, NULL, FI_TAGGED | FI_INJECT);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			       uint64_t data, fi_addr_t addr, uint64_t tag, void *context)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, tag, data, context,
			FI_TAGGED | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
				 fi_addr_t addr, uint64_t tag)
{
	return send_iov(fid, ONE_BUFFER(buf, len), 1, addr, tag, data, NULL,
			FI_TAGGED | FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged rdfi_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
