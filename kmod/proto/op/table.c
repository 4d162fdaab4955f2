// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of opcodes, and what each asks of its entry. */
#include <linux/nospec.h>

#include "../proto.h"

static bool rdgram_send_check(const struct rdgram_sqe *sqe)
{
	return !sqe->ignore && (sqe->flags & RDGRAM_F_DATA || !sqe->data);
}

static bool rdgram_recv_check(const struct rdgram_sqe *sqe)
{
	u16 flags = sqe->flags;

	if (flags & RDGRAM_F_DROP && (sqe->buf || sqe->len || flags & RDGRAM_F_IOVEC))
		return false;
	if (flags & RDGRAM_F_INLINE && flags & (RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_DROP))
		return false;
	if (flags & RDGRAM_F_POOL)
		return !(flags & (RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_DROP |
				  RDGRAM_F_CLAIM));
	return flags & RDGRAM_F_CLAIM ? !(flags & RDGRAM_F_TAGGED) : !sqe->data;
}

static bool rdgram_peek_check(const struct rdgram_sqe *sqe)
{
	return !sqe->buf && !sqe->len && !sqe->data;
}

static bool rdgram_cancel_check(const struct rdgram_sqe *sqe)
{
	return !sqe->peer && rdgram_peek_check(sqe);
}

static bool rdgram_write_check(const struct rdgram_sqe *sqe)
{
	return sqe->flags & RDGRAM_F_DATA || !sqe->data;
}

static bool rdgram_read_check(const struct rdgram_sqe *sqe)
{
	return !sqe->data &&
	       !(sqe->flags & RDGRAM_F_INLINE && sqe->flags & (RDGRAM_F_IOVEC | RDGRAM_F_QUIET));
}

static bool rdgram_atomic_check(const struct rdgram_sqe *sqe)
{
	return !sqe->len && rdgram_read_check(sqe);
}

const struct rdgram_opdef rdgram_opdefs[] = {
	[RDGRAM_OP_SEND] = {
		.flags	= RDGRAM_F_TAGGED | RDGRAM_F_DATA | RDGRAM_F_IOVEC | RDGRAM_F_BUFFERED |
			  RDGRAM_F_QUIET | RDGRAM_F_FENCE | RDGRAM_F_PLACED,
		.kind	= RDGRAM_KIND_SEND,
		.target	= RDGRAM_TARGET_PEER,
		.sends	= true,
		.check	= rdgram_send_check,
		.init	= rdgram_send_init,
		.submit	= rdgram_send_submit,
	},
	[RDGRAM_OP_RECV] = {
		.flags	= RDGRAM_F_TAGGED | RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_CLAIM |
			  RDGRAM_F_DROP | RDGRAM_F_INLINE | RDGRAM_F_POOL,
		.kind	= RDGRAM_KIND_RECV,
		.target	= RDGRAM_TARGET_ENDPOINT,
		.check	= rdgram_recv_check,
		.init	= rdgram_recv_init,
		.submit	= rdgram_recv_submit,
	},
	[RDGRAM_OP_PEEK] = {
		.flags	= RDGRAM_F_TAGGED | RDGRAM_F_WAIT | RDGRAM_F_CLAIM,
		.kind	= RDGRAM_KIND_RECV,
		.target	= RDGRAM_TARGET_ENDPOINT,
		.check	= rdgram_peek_check,
		.init	= rdgram_recv_init,
		.submit	= rdgram_recv_submit,
	},
	[RDGRAM_OP_CANCEL] = {
		.flags	= RDGRAM_F_DROP,
		.kind	= RDGRAM_KIND_NONE,
		.target	= RDGRAM_TARGET_QUEUE,
		.check	= rdgram_cancel_check,
		.init	= rdgram_recv_init,
		.submit	= rdgram_cancel_submit,
	},
	[RDGRAM_OP_FLUSH] = {
		.kind	= RDGRAM_KIND_FLUSH,
		.target	= RDGRAM_TARGET_QUEUE,
		.init	= rdgram_flush_init,
		.submit	= rdgram_flush_submit,
	},
	[RDGRAM_OP_CANCEL_SEND] = {
		.flags	= RDGRAM_F_WAIT,
		.kind	= RDGRAM_KIND_NONE,
		.target	= RDGRAM_TARGET_PEER,
		.check	= rdgram_peek_check,
		.init	= rdgram_recv_init,
		.submit	= rdgram_cancel_send_submit,
	},
	[RDGRAM_OP_WRITE] = {
		.flags	= RDGRAM_F_DATA | RDGRAM_F_IOVEC | RDGRAM_F_BUFFERED | RDGRAM_F_QUIET |
			  RDGRAM_F_FENCE,
		.kind	= RDGRAM_KIND_SEND,
		.target	= RDGRAM_TARGET_PEER,
		.sends	= true,
		.keyed	= true,
		.check	= rdgram_write_check,
		.init	= rdgram_one_sided_init,
		.submit	= rdgram_send_submit,
	},
	[RDGRAM_OP_READ] = {
		.flags	= RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_INLINE | RDGRAM_F_FENCE,
		.kind	= RDGRAM_KIND_SEND,
		.target	= RDGRAM_TARGET_PEER,
		.keyed	= true,
		.check	= rdgram_read_check,
		.init	= rdgram_one_sided_init,
		.submit	= rdgram_fetch_submit,
	},
	[RDGRAM_OP_ATOMIC] = {
		.flags	= RDGRAM_F_BUFFERED | RDGRAM_F_QUIET | RDGRAM_F_INLINE | RDGRAM_F_FENCE,
		.kind	= RDGRAM_KIND_SEND,
		.target	= RDGRAM_TARGET_PEER,
		.keyed	= true,
		.check	= rdgram_atomic_check,
		.init	= rdgram_one_sided_init,
		.submit	= rdgram_fetch_submit,
	},
	[RDGRAM_OP_WRITTEN] = {
		.kind	= RDGRAM_KIND_SERVICE,
		.init	= rdgram_send_init,
	},
};

bool rdgram_sqe_valid(const struct rdgram_sqe *sqe)
{
	const struct rdgram_opdef *def;
	u16 flags = sqe->flags;

	if (sqe->opcode >= ARRAY_SIZE(rdgram_opdefs) || sqe->reserved || sqe->len > S64_MAX ||
	    (flags & RDGRAM_F_IOVEC && sqe->len > RDGRAM_IOV_MAX))
		return false;
	def = &rdgram_opdefs[array_index_nospec(sqe->opcode, ARRAY_SIZE(rdgram_opdefs))];
	if (!(flags & RDGRAM_F_TAGGED) && (sqe->tag || sqe->ignore) && !def->keyed)
		return false;
	return def->check && !(flags & ~def->flags) && def->check(sqe);
}
