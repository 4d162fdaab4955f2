// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Atomics: which ones the module has, and one as a submission. */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

#define ATOMIC_FLAGS	(FI_ATOMIC | FI_READ | FI_WRITE)

static const struct type {
	uint8_t	width;
	bool	integer;
	bool	is_signed;
} types[] = {
	[FI_INT8] = { 1, true, true },	[FI_UINT8] = { 1, true },
	[FI_INT16] = { 2, true, true },	[FI_UINT16] = { 2, true },
	[FI_INT32] = { 4, true, true },	[FI_UINT32] = { 4, true },
	[FI_INT64] = { 8, true, true },	[FI_UINT64] = { 8, true },
	[FI_FLOAT] = { 4 },		[FI_DOUBLE] = { 8 },
};

/* Results that the module puts in one piece, and that go to several buffers. */
struct rdfi_scatter {
	size_t		count;
	struct iovec	iov[RDGRAM_IOV_MAX];
	char		bytes[];
};

/* Returns 0 if there is none. Floating-point words can only be moved. */
static uint8_t find_op(const struct type *type, enum fi_op op, uint64_t form)
{
	if (form == FI_COMPARE_ATOMIC)
		return type->integer && op == FI_CSWAP ? RDGRAM_ATOMIC_CSWAP : 0;
	if (op == FI_ATOMIC_READ)
		return form == FI_FETCH_ATOMIC ? RDGRAM_ATOMIC_LOAD : 0;
	if (op == FI_ATOMIC_WRITE)
		return RDGRAM_ATOMIC_SWAP;
	if (!type->integer)
		return 0;

	switch (op) {
	case FI_MIN:
		return type->is_signed ? RDGRAM_ATOMIC_MIN : RDGRAM_ATOMIC_UMIN;
	case FI_MAX:
		return type->is_signed ? RDGRAM_ATOMIC_MAX : RDGRAM_ATOMIC_UMAX;
	case FI_SUM:
		return RDGRAM_ATOMIC_ADD;
	case FI_BOR:
		return RDGRAM_ATOMIC_OR;
	case FI_BAND:
		return RDGRAM_ATOMIC_AND;
	case FI_BXOR:
		return RDGRAM_ATOMIC_XOR;
	default:
		return 0;
	}
}

/* Fill in the operation, the width and the largest count. */
int rdfi_atomic_describe(struct rdgram_atomic *atomic, enum fi_datatype datatype, enum fi_op op,
			 uint64_t form)
{
	if ((size_t)datatype >= ARRAY_SIZE(types))
		return -FI_EOPNOTSUPP;
	*atomic = (struct rdgram_atomic){
		.size = sizeof(*atomic),
		.op = find_op(&types[datatype], op, form),
		.width = types[datatype].width,
		.count = RDGRAM_ATOMIC_BYTES / types[datatype].width,
	};
	return atomic->op ? 0 : -FI_EOPNOTSUPP;
}

int rdfi_atomic_query(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
		      struct fi_atomic_attr *attr, uint64_t flags)
{
	struct rdgram_atomic atomic;

	if (!container_of(fid, struct rdfi_domain, fid)->extended)
		return -FI_ENOSYS;
	if (flags & FI_TAGGED)
		return -FI_EOPNOTSUPP;
	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return -FI_EBADFLAGS;
	if (rdfi_atomic_describe(&atomic, datatype, op, flags))
		return -FI_EOPNOTSUPP;
	if (attr)
		*attr = (struct fi_atomic_attr){ .count = atomic.count, .size = atomic.width };
	return 0;
}

/* Returns SIZE_MAX if the sum overflows. */
static size_t count_words(const struct rdfi_words *words)
{
	size_t total = 0;

	for (size_t i = 0; i < words->count; i++)
		if (__builtin_add_overflow(total, words->ioc[i].count, &total))
			return SIZE_MAX;
	return total;
}

/* The address of @words in one piece, which is @space if they were in several. */
static uintptr_t gather(const struct rdfi_words *words, size_t width, char *space)
{
	char *to = space;

	if (words->count == 1)
		return (uintptr_t)words->ioc->addr;
	for (size_t i = 0; i < words->count; i++)
		if (words->ioc[i].count)
			to = mempcpy(to, words->ioc[i].addr, words->ioc[i].count * width);
	return (uintptr_t)space;
}

static int set_results(struct rdfi_op *op, struct rdgram_atomic *atomic,
		       const struct rdfi_words *results)
{
	struct rdfi_scatter *scatter;

	if (results->count == 1) {
		atomic->results = (uintptr_t)results->ioc->addr;
		return atomic->results ? 0 : -EINVAL;
	}
	scatter = malloc(sizeof(*scatter) + (size_t)atomic->count * atomic->width);
	if (!scatter)
		return -ENOMEM;
	scatter->count = results->count;
	for (size_t i = 0; i < results->count; i++)
		scatter->iov[i] = *ONE_BUFFER(results->ioc[i].addr,
					      results->ioc[i].count * atomic->width);
	op->copy = scatter;
	atomic->results = (uintptr_t)scatter->bytes;
	return 0;
}

/* For an atomic that has succeeded. */
void rdfi_atomic_scatter(const struct rdfi_op *op)
{
	const struct rdfi_scatter *scatter = op->copy;
	size_t done = 0;

	for (size_t i = 0; scatter && i < scatter->count; i++) {
		if (scatter->iov[i].iov_len)
			memcpy(scatter->iov[i].iov_base, scatter->bytes + done,
			       scatter->iov[i].iov_len);
		done += scatter->iov[i].iov_len;
	}
}

/* Check @call, and fill in all of @atomic but its addresses. */
static int check_atomic(const struct rdfi_ep *ep, const struct rdfi_atomic_call *call,
			struct rdgram_atomic *atomic)
{
	size_t count;
	int err;

	if (call->flags & ~(ATOMIC_FLAGS | ep->tx.call_flags))
		return -FI_EBADFLAGS;
	err = rdfi_check_call(&ep->tx, call->operands.ioc, call->operands.count) ?:
	      rdfi_check_call(&ep->tx, call->comparands.ioc, call->comparands.count) ?:
	      rdfi_check_call(&ep->tx, call->results.ioc, call->results.count) ?:
	      rdfi_atomic_describe(atomic, call->datatype, call->op, call->form);
	if (err)
		return err;

	count = count_words(call->op == FI_ATOMIC_READ ? &call->results : &call->operands);
	if (count > atomic->count)
		return -FI_EMSGSIZE;
	if (!count || count > call->target.count ||
	    (call->form && count_words(&call->results) != count) ||
	    (call->form == FI_COMPARE_ATOMIC && count_words(&call->comparands) != count))
		return -FI_EINVAL;
	atomic->count = count;
	return 0;
}

/* The module reads the operands during submission, so FI_INJECT needs no copy. */
static ssize_t post_atomic(struct rdfi_ep *ep, const struct rdfi_atomic_call *call)
{
	char operands[RDGRAM_ATOMIC_BYTES], comparands[RDGRAM_ATOMIC_BYTES];
	struct rdgram_atomic atomic;
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_ATOMIC,
		.buf = (uintptr_t)&atomic,
		.tag = call->target.key,
		.ignore = call->target.addr,
	};
	struct rdfi_op *op = NULL;
	int err;

	err = check_atomic(ep, call, &atomic);
	if (err)
		return err;
	if (call->op != FI_ATOMIC_READ)
		atomic.operands = gather(&call->operands, atomic.width, operands);
	if (call->form == FI_COMPARE_ATOMIC)
		atomic.comparands = gather(&call->comparands, atomic.width, comparands);
	if (call->form && atomic.count * atomic.width <= RDGRAM_INLINE_SIZE)
		sqe.flags |= RDGRAM_F_INLINE;

	err = rdfi_begin(&ep->tx, &sqe, call->context,
			 FI_ATOMIC | (call->form ? FI_READ : FI_WRITE), call->flags, &op);
	if (!err && call->form)
		err = set_results(op, &atomic, &call->results);
	return rdfi_transmit(ep, op, &sqe, call->addr, call->flags, err);
}

ssize_t rdfi_atomic(struct rdfi_ep *ep, const struct rdfi_atomic_call *call)
{
	ssize_t err;

	pthread_mutex_lock(&ep->domain->lock);
	err = post_atomic(ep, call);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}
