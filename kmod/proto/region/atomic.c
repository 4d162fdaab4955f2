// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What atomics mean. Their words travel in the initiator's byte order. */
#include "../proto.h"

#define RDGRAM_ATOMIC_KNOWN	(U32_MAX | RDGRAM_WIRE_ATOMIC_FETCH | RDGRAM_WIRE_ATOMIC_BIG_ENDIAN)

/* The length of the request for @atomic, or -EINVAL. */
int rdgram_atomic_operand_bytes(u64 atomic)
{
	u32 bytes = rdgram_atomic_bytes(atomic), width = rdgram_atomic_width(atomic);
	u8 op = rdgram_atomic_op(atomic);

	if (atomic & ~RDGRAM_ATOMIC_KNOWN || !op || op > RDGRAM_ATOMIC_UMAX || !bytes ||
	    bytes > RDGRAM_ATOMIC_BYTES || width > sizeof(u64) || width & (width - 1))
		return -EINVAL;
	if (op == RDGRAM_ATOMIC_LOAD)
		return atomic & RDGRAM_WIRE_ATOMIC_FETCH ? 0 : -EINVAL;
	return op == RDGRAM_ATOMIC_CSWAP ? 2 * bytes : bytes;
}

int rdgram_atomic_init(struct rdgram_op *op, const struct rdgram_atomic *atomic)
{
	int len;

	op->data = (u64)atomic->count << 16 | atomic->width << 8 | atomic->op;
	if (atomic->results)
		op->data |= RDGRAM_WIRE_ATOMIC_FETCH;
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		op->data |= RDGRAM_WIRE_ATOMIC_BIG_ENDIAN;
	len = rdgram_atomic_operand_bytes(op->data);
	if (len < 0 || (!len && atomic->operands) ||
	    (atomic->comparands && atomic->op != RDGRAM_ATOMIC_CSWAP) ||
	    (atomic->results && op->flags & RDGRAM_F_BUFFERED))
		return -EINVAL;
	op->tx.len = len;
	op->result.cqe.len = rdgram_atomic_bytes(op->data);
	op->buffer.len = atomic->results ? op->result.cqe.len : 0;
	return 0;
}

/* How far byte @i of a word is shifted. */
static u32 rdgram_atomic_shift(u64 atomic, u32 i)
{
	if (atomic & RDGRAM_WIRE_ATOMIC_BIG_ENDIAN)
		i = rdgram_atomic_width(atomic) - 1 - i;
	return 8 * i;
}

static u64 rdgram_atomic_get(u64 atomic, const u8 *from)
{
	u64 word = 0;
	u32 i;

	for (i = 0; i < rdgram_atomic_width(atomic); i++)
		word |= (u64)from[i] << rdgram_atomic_shift(atomic, i);
	return word;
}

u64 rdgram_atomic_apply(const struct rdgram_job *job, u64 old)
{
	const u8 *at = job->words + job->offset + job->done;
	u64 atomic = job->atomic, sign = 1ULL << (8 * rdgram_atomic_width(atomic) - 1), operand;
	u8 op = rdgram_atomic_op(atomic);

	if (op == RDGRAM_ATOMIC_LOAD)
		return old;
	operand = rdgram_atomic_get(atomic, at);
	switch (op) {
	case RDGRAM_ATOMIC_CSWAP:
		at += rdgram_atomic_bytes(atomic);
		return old == rdgram_atomic_get(atomic, at) ? operand : old;
	case RDGRAM_ATOMIC_ADD:
		return (old + operand) & (sign | (sign - 1));
	case RDGRAM_ATOMIC_AND:
		return old & operand;
	case RDGRAM_ATOMIC_OR:
		return old | operand;
	case RDGRAM_ATOMIC_XOR:
		return old ^ operand;
	case RDGRAM_ATOMIC_MIN:
		return min(old ^ sign, operand ^ sign) ^ sign;
	case RDGRAM_ATOMIC_MAX:
		return max(old ^ sign, operand ^ sign) ^ sign;
	case RDGRAM_ATOMIC_UMIN:
		return min(old, operand);
	case RDGRAM_ATOMIC_UMAX:
		return max(old, operand);
	default:
		return operand;
	}
}

/* The result takes the place of its operand. */
void rdgram_atomic_commit(struct rdgram_job *job, u64 old)
{
	u32 i, width = rdgram_atomic_width(job->atomic);
	u8 *to = job->words + job->offset + job->done;

	for (i = 0; i < width; i++)
		to[i] = old >> rdgram_atomic_shift(job->atomic, i);
	job->done += width;
}
