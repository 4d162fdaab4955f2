// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The call forms of fi_atomic(3), reduced to one. */
#include "provider.h"

#define WORDS(ioc, count)	((struct rdfi_words){ ioc, count })
#define ONE_IOC(buf, count)	(&(struct fi_ioc){ (void *)(buf), count })
#define NO_WORDS		WORDS(NULL, 0)

static struct rdfi_ep *to_ep(struct fid_ep *fid)
{
	return container_of(fid, struct rdfi_ep, fid);
}

static ssize_t atomic_ioc(struct fid_ep *fid, uint64_t form, struct rdfi_words operands,
			  struct rdfi_words comparands, struct rdfi_words results, fi_addr_t addr,
			  uint64_t offset, uint64_t key, enum fi_datatype datatype, enum fi_op op,
			  void *context, uint64_t flags)
{
	const struct rdfi_atomic_call call = {
		.form = form, .operands = op == FI_ATOMIC_READ ? NO_WORDS : operands,
		.comparands = comparands, .results = results, .addr = addr,
		.target = { .addr = offset, .count = SIZE_MAX, .key = key },
		.datatype = datatype, .op = op, .context = context,
		.flags = rdfi_tx_flags(to_ep(fid), flags),
	};

	return rdfi_atomic(to_ep(fid), &call);
}

static ssize_t atomic_msg(struct fid_ep *fid, uint64_t form, const struct fi_msg_atomic *msg,
			  struct rdfi_words comparands, struct rdfi_words results, uint64_t flags)
{
	struct rdfi_atomic_call call = {
		.form = form, .comparands = comparands, .results = results, .addr = msg->addr,
		.datatype = msg->datatype, .op = msg->op, .context = msg->context,
		.flags = flags | to_ep(fid)->tx.forced_flags,
	};

	if (msg->rma_iov_count != 1 || !msg->rma_iov)
		return -FI_EINVAL;
	call.target = *msg->rma_iov;
	if (msg->op != FI_ATOMIC_READ)
		call.operands = WORDS(msg->msg_iov, msg->iov_count);
	return rdfi_atomic(to_ep(fid), &call);
}

static ssize_t update_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
			enum fi_op op, void *context)
{
	return atomic_ioc(fid, 0, WORDS(iov, count), NO_WORDS, NO_WORDS, addr, offset, key,
			  datatype, op, context, 0);
}

static ssize_t update(struct fid_ep *fid, const void *buf, size_t count, void *desc, fi_addr_t addr,
		      uint64_t offset, uint64_t key, enum fi_datatype datatype, enum fi_op op,
		      void *context)
{
	return update_v(fid, ONE_IOC(buf, count), NULL, 1, addr, offset, key, datatype, op,
			context);
}

static ssize_t update_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return atomic_msg(fid, 0, msg, NO_WORDS, NO_WORDS, flags);
}

static ssize_t inject(struct fid_ep *fid, const void *buf, size_t count, fi_addr_t addr,
		      uint64_t offset, uint64_t key, enum fi_datatype datatype, enum fi_op op)
{
	return atomic_ioc(fid, 0, WORDS(ONE_IOC(buf, count), 1), NO_WORDS, NO_WORDS, addr, offset,
			  key, datatype, op, NULL, FI_INJECT);
}

static ssize_t fetch_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
		       struct fi_ioc *resultv, void **result_desc, size_t result_count,
		       fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	return atomic_ioc(fid, FI_FETCH_ATOMIC, WORDS(iov, count), NO_WORDS,
			  WORDS(resultv, result_count), addr, offset, key, datatype, op, context,
			  0);
}

static ssize_t fetch(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		     void *result_desc, fi_addr_t addr, uint64_t offset, uint64_t key,
		     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return fetch_v(fid, ONE_IOC(buf, count), NULL, 1, ONE_IOC(result, count), NULL, 1, addr,
		       offset, key, datatype, op, context);
}

static ssize_t fetch_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			 struct fi_ioc *resultv, void **result_desc, size_t result_count,
			 uint64_t flags)
{
	return atomic_msg(fid, FI_FETCH_ATOMIC, msg, NO_WORDS, WORDS(resultv, result_count), flags);
}

static ssize_t compare_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			 const struct fi_ioc *comparev, void **compare_desc, size_t compare_count,
			 struct fi_ioc *resultv, void **result_desc, size_t result_count,
			 fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
			 enum fi_op op, void *context)
{
	return atomic_ioc(fid, FI_COMPARE_ATOMIC, WORDS(iov, count), WORDS(comparev, compare_count),
			  WORDS(resultv, result_count), addr, offset, key, datatype, op, context,
			  0);
}

static ssize_t compare(struct fid_ep *fid, const void *buf, size_t count, void *desc,
		       const void *comparands, void *compare_desc, void *result, void *result_desc,
		       fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	return compare_v(fid, ONE_IOC(buf, count), NULL, 1, ONE_IOC(comparands, count), NULL, 1,
			 ONE_IOC(result, count), NULL, 1, addr, offset, key, datatype, op, context);
}

static ssize_t compare_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			   const struct fi_ioc *comparev, void **compare_desc, size_t compare_count,
			   struct fi_ioc *resultv, void **result_desc, size_t result_count,
			   uint64_t flags)
{
	return atomic_msg(fid, FI_COMPARE_ATOMIC, msg, WORDS(comparev, compare_count),
			  WORDS(resultv, result_count), flags);
}

static int valid(enum fi_datatype datatype, enum fi_op op, size_t *count, uint64_t form)
{
	struct rdgram_atomic atomic;
	int err = rdfi_atomic_describe(&atomic, datatype, op, form);

	if (count)
		*count = err ? 0 : atomic.count;
	return err;
}

static int update_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(datatype, op, count, 0);
}

static int fetch_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(datatype, op, count, FI_FETCH_ATOMIC);
}

static int compare_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
			 size_t *count)
{
	return valid(datatype, op, count, FI_COMPARE_ATOMIC);
}

struct fi_ops_atomic rdfi_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = update,
	.writev = update_v,
	.writemsg = update_msg,
	.inject = inject,
	.readwrite = fetch,
	.readwritev = fetch_v,
	.readwritemsg = fetch_msg,
	.compwrite = compare,
	.compwritev = compare_v,
	.compwritemsg = compare_msg,
	.writevalid = update_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
