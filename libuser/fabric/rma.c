// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The calls of fi_rma(3). None is buffered: a target can refuse a write and
 * stay alive, and only a completion says so.
 */
#include "provider.h"

#define RMA_FLAGS	(FI_RMA | FI_READ | FI_WRITE)

static struct rdfi_ep *to_ep(struct fid_ep *fid)
{
	return container_of(fid, struct rdfi_ep, fid);
}

static int check_rma(const struct rdfi_ep *ep, const struct fi_msg_rma *msg, bool reads,
		     uint64_t flags)
{
	if (flags & ~(RMA_FLAGS | ep->tx.call_flags | (reads ? 0 : FI_REMOTE_CQ_DATA)))
		return -FI_EBADFLAGS;
	if (msg->rma_iov_count != 1 || !msg->rma_iov)
		return -FI_EINVAL;
	return rdfi_check_call(&ep->tx, msg->msg_iov, msg->iov_count);
}

static ssize_t post_rma(struct rdfi_ep *ep, const struct fi_msg_rma *msg, bool reads,
			uint64_t flags)
{
	struct rdgram_sqe sqe = { .opcode = reads ? RDGRAM_OP_READ : RDGRAM_OP_WRITE };
	struct rdfi_op *op = NULL;
	size_t len;
	int err;

	err = check_rma(ep, msg, reads, flags);
	if (err)
		return err;
	len = rdfi_set_buffer(&sqe, msg->msg_iov, msg->iov_count);
	if (len > (flags & FI_INJECT ? ep->inject_size : SIZE_MAX / 2))
		return -FI_EMSGSIZE;
	if (len > msg->rma_iov->len)
		return -FI_EINVAL;
	sqe.tag = msg->rma_iov->key;
	sqe.ignore = msg->rma_iov->addr;
	if (reads && msg->iov_count == 1 && len <= RDGRAM_INLINE_SIZE)
		sqe.flags |= RDGRAM_F_INLINE;
	if (flags & FI_REMOTE_CQ_DATA) {
		sqe.flags |= RDGRAM_F_DATA;
		sqe.data = msg->data;
	}

	err = rdfi_begin(&ep->tx, &sqe, msg->context, FI_RMA | (reads ? FI_READ : FI_WRITE), flags,
			 &op);
	if (!err && (flags & FI_INJECT))
		err = rdfi_set_copy(op, &sqe, msg->msg_iov, msg->iov_count, len);
	return rdfi_transmit(ep, op, &sqe, msg->addr, flags, err);
}

static ssize_t rma(struct rdfi_ep *ep, const struct fi_msg_rma *msg, bool reads, uint64_t flags)
{
	ssize_t err;

	pthread_mutex_lock(&ep->domain->lock);
	err = post_rma(ep, msg, reads, reads ? flags & ~FI_INJECT : flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static ssize_t rma_iov(struct fid_ep *fid, const struct iovec *iov, size_t count, fi_addr_t addr,
		       uint64_t offset, uint64_t key, uint64_t data, void *context, uint64_t flags)
{
	const struct fi_rma_iov target = { .addr = offset, .len = SIZE_MAX, .key = key };
	const struct fi_msg_rma msg = {
		.msg_iov = iov, .iov_count = count, .addr = addr,
		.rma_iov = &target, .rma_iov_count = 1, .data = data, .context = context,
	};
	struct rdfi_ep *ep = to_ep(fid);

	return rma(ep, &msg, flags & FI_READ, rdfi_tx_flags(ep, flags));
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			uint64_t offset, uint64_t key, void *context)
{
	return rma_iov(fid, ONE_BUFFER(buf, len), 1, addr, offset, key, 0, context, FI_READ);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return rma_iov(fid, iov, count, addr, offset, key, 0, context, FI_READ);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return rma(to_ep(fid), msg, true, flags | to_ep(fid)->tx.forced_flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			 fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return rma_iov(fid, ONE_BUFFER(buf, len), 1, addr, offset, key, 0, context, 0);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return rma_iov(fid, iov, count, addr, offset, key, 0, context, 0);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return rma(to_ep(fid), msg, false, flags | to_ep(fid)->tx.forced_flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr,
			  uint64_t offset, uint64_t key)
{
	return rma_iov(fid, ONE_BUFFER(buf, len), 1, addr, offset, key, 0, NULL, FI_INJECT);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t addr, uint64_t offset, uint64_t key,
			     void *context)
{
	return rma_iov(fid, ONE_BUFFER(buf, len), 1, addr, offset, key, data, context,
		       FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr, uint64_t offset, uint64_t key)
{
	return rma_iov(fid, ONE_BUFFER(buf, len), 1, addr, offset, key, data, NULL,
		       FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma rdfi_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
