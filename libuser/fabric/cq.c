// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Completion queues.
 *
 * The wait object watches the queues of the bound endpoints. Whoever reaps a
 * queue may move completions to a list that another thread waits for, so the
 * bell rings whenever the lock is free and the list has entries or a wake-up
 * is owed.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "provider.h"

/* Each format is a prefix of the next. */
static const size_t entry_sizes[] = {
	[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
	[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
	[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
	[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
	[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
};

static struct rdfi_cq *to_cq(struct fid_cq *fid)
{
	return container_of(fid, struct rdfi_cq, fid);
}

/* Bring the bell into line with the list. */
void rdfi_cq_ring(struct rdfi_cq *cq)
{
	rdfi_wait_ring(&cq->wait, !TAILQ_EMPTY(&cq->done) || cq->wakeups);
}

/* Start to poll the queue of an endpoint, once even if both sides lead here. */
int rdfi_cq_attach(struct rdfi_side *side)
{
	struct rdfi_ep *ep = side->ep;
	struct rdfi_cq *cq = side->cq;
	int err;

	if (!cq || (side == &ep->rx && cq == ep->tx.cq))
		return 0;
	err = rdfi_wait_watch(cq->wait.epoll_fd, rdgram_queue_fd(ep->queue));
	if (err)
		return err;
	LIST_INSERT_HEAD(&cq->sides, side, cq_link);
	side->polled = true;
	return 0;
}

/* Undo that, and throw away the completions of @side that were not read. */
void rdfi_cq_detach(struct rdfi_side *side)
{
	struct rdfi_cq *cq = side->cq;
	struct rdfi_op *op, *next;

	if (!cq)
		return;
	if (side->polled) {
		rdfi_wait_unwatch(cq->wait.epoll_fd, rdgram_queue_fd(side->ep->queue), cq->owner);
		LIST_REMOVE(side, cq_link);
		side->polled = false;
	}
	for (op = TAILQ_FIRST(&cq->done); op; op = next) {
		next = TAILQ_NEXT(op, link);
		if (op->side == side)
			rdfi_op_put(op, &cq->done);
	}
	if (cq->owner == getpid())
		rdfi_cq_ring(cq);
}

static int cq_progress(struct rdfi_cq *cq)
{
	struct rdfi_side *side;
	int err = 0;

	LIST_FOREACH(side, &cq->sides, cq_link)
		err = rdfi_progress(side->ep, cq) ?: err;
	return err;
}

/*
 * An error entry with no context crashes Open MPI, and no entry would leave it
 * waiting for ever. So the first read returns such an error itself, which it
 * reports cleanly; the entry is still there for those who carry on.
 */
static ssize_t announce_error(struct rdfi_op *op)
{
	if (!op->orphan)
		return -FI_EAVAIL;
	op->orphan = false;
	return -rdfi_errno(op->status);
}

static bool is_error(struct rdfi_op *op)
{
	return op->status || (op->stranger && rdfi_peer_still_strange(op));
}

static ssize_t take_entries(struct rdfi_cq *cq, char *buf, size_t count, fi_addr_t *sources)
{
	struct rdfi_op *op = TAILQ_FIRST(&cq->done);
	size_t taken;

	if (op && is_error(op))
		return announce_error(op);
	if (op && !count)
		return 0;

	for (taken = 0; taken < count && op && !is_error(op); taken++) {
		const struct fi_cq_tagged_entry entry = {
			.op_context = op->context, .flags = op->flags, .len = op->len,
			.buf = op->buf, .data = op->data, .tag = op->tag,
		};

		memcpy(buf + taken * cq->entry_size, &entry, cq->entry_size);
		if (sources)
			sources[taken] = op->source;
		rdfi_op_put(op, &cq->done);
		op = TAILQ_FIRST(&cq->done);
	}
	return taken ? (ssize_t)taken : -FI_EAGAIN;
}

static ssize_t read_locked(struct rdfi_cq *cq, void *buf, size_t count, fi_addr_t *sources)
{
	int err = cq_progress(cq);
	ssize_t ret = take_entries(cq, buf, count, sources);

	return ret == -FI_EAGAIN && err ? err : ret;
}

static void cq_unlock(struct rdfi_cq *cq)
{
	rdfi_cq_ring(cq);
	pthread_mutex_unlock(&cq->domain->lock);
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources)
{
	struct rdfi_cq *cq = to_cq(fid);
	ssize_t ret;

	pthread_mutex_lock(&cq->domain->lock);
	ret = read_locked(cq, buf, count, sources);
	cq_unlock(cq);
	return ret;
}

static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_readfrom(fid, buf, count, NULL);
}

/* The only data of an error is a stranger's address. */
static void set_err_data(struct rdfi_cq *cq, struct fi_cq_err_entry *entry,
			 const struct rdfi_op *op)
{
	/* Before 1.5 the struct ended at err_data. Since, that may be the caller's. */
	bool sized = FI_VERSION_GE(cq->domain->fabric->fid.api_version, FI_VERSION(1, 5));
	const struct rdgram_peer_info *sender = op->status ? NULL : op->copy;
	size_t len = sender ? sizeof(cq->err_data) : 0;

	if (sender)
		rdfi_addr_export(&sender->addr, cq->domain->addr_format, &cq->err_data, &len);
	if (sized && entry->err_data_size) {
		len = MIN(len, entry->err_data_size);
		if (len)
			memcpy(entry->err_data, &cq->err_data, len);
	} else {
		entry->err_data = sender ? &cq->err_data : NULL;
	}
	if (sized)
		entry->err_data_size = len;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct rdfi_cq *cq = to_cq(fid);
	ssize_t ret = -FI_EAGAIN;
	struct rdfi_op *op;

	pthread_mutex_lock(&cq->domain->lock);
	if (TAILQ_EMPTY(&cq->done))
		cq_progress(cq);
	op = TAILQ_FIRST(&cq->done);
	if (op && (op->status || op->stranger)) {
		int status = op->status ?: -EADDRNOTAVAIL;

		entry->op_context = op->context;
		entry->flags = op->flags;
		entry->len = op->len;
		entry->buf = op->buf;
		entry->data = op->data;
		entry->tag = op->tag;
		entry->olen = op->overflow;
		entry->err = rdfi_errno(status);
		entry->prov_errno = -status;
		set_err_data(cq, entry, op);
		rdfi_op_put(op, &cq->done);
		ret = 1;
	}
	cq_unlock(cq);
	return ret;
}

/* Drops the lock meanwhile. Returns false at the deadline, or if a handler ran. */
static bool cq_sleep(struct rdfi_cq *cq, uint64_t deadline)
{
	rdfi_cq_ring(cq);
	return !rdfi_wait_sleep(&cq->wait, &cq->domain->lock, deadline);
}

/* A threshold in @cond is only a hint, and is not needed. */
static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources,
			    const void *cond, int timeout)
{
	uint64_t deadline = rdfi_wait_deadline(timeout);
	struct rdfi_cq *cq = to_cq(fid);
	ssize_t ret;

	if (cq->wait.epoll_fd < 0)
		return -FI_EINVAL;

	pthread_mutex_lock(&cq->domain->lock);
	do {
		ret = read_locked(cq, buf, count, sources);
		if (ret == -FI_EAGAIN && cq->wakeups) {
			cq->wakeups--;
			break;
		}
	} while (ret == -FI_EAGAIN && cq_sleep(cq, deadline));
	cq_unlock(cq);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count, const void *cond, int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, cond, timeout);
}

/* Wakes every sleeper, or with none the next one. */
static int cq_signal(struct fid_cq *fid)
{
	struct rdfi_cq *cq = to_cq(fid);

	if (cq->wait.epoll_fd < 0)
		return -FI_EINVAL;
	pthread_mutex_lock(&cq->domain->lock);
	cq->wakeups = cq->wait.sleepers ?: 1;
	cq_unlock(cq);
	return 0;
}

int rdfi_cq_trywait(struct fid *fid)
{
	struct rdfi_cq *cq = container_of(fid, struct rdfi_cq, fid.fid);
	int err;

	if (cq->wait.epoll_fd < 0)
		return -FI_EINVAL;
	pthread_mutex_lock(&cq->domain->lock);
	err = cq_progress(cq);
	if (!TAILQ_EMPTY(&cq->done) || cq->wakeups)
		err = -FI_EAGAIN;
	if (cq->wakeups > cq->wait.sleepers)
		cq->wakeups--;
	cq_unlock(cq);
	return err;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno, const void *data, char *buf,
			       size_t len)
{
	return rdfi_strerror(prov_errno, buf, len);
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	struct rdfi_cq *cq = container_of(fid, struct rdfi_cq, fid.fid);

	return rdfi_wait_control(&cq->wait, command, arg);
}

static void cq_free(struct rdfi_cq *cq)
{
	rdfi_wait_close(&cq->wait);
	free(cq);
}

static int cq_close(struct fid *fid)
{
	struct rdfi_cq *cq = container_of(fid, struct rdfi_cq, fid.fid);

	if (cq->users)
		return -FI_EBUSY;
	cq->domain->users--;
	cq_free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = RDFI_FID_OPS(cq_close, RDFI_UNSUPPORTED, cq_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(cq_ops),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

int rdfi_cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result,
		 void *context)
{
	struct rdfi_cq *cq;
	int err;

	if (!attr || attr->format > FI_CQ_FORMAT_TAGGED)
		return -FI_EINVAL;
	if ((attr->flags & ~FI_AFFINITY) || !rdfi_wait_supported(attr->wait_obj))
		return -FI_ENOSYS;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;

	err = rdfi_wait_open(&cq->wait, attr->wait_obj);
	if (err) {
		cq_free(cq);
		return err;
	}
	attr->format = attr->format ?: FI_CQ_FORMAT_CONTEXT;
	cq->entry_size = entry_sizes[attr->format];
	cq->owner = getpid();
	TAILQ_INIT(&cq->done);
	cq->fid.fid = (struct fid){ FI_CLASS_CQ, context, &cq_fid_ops };
	cq->fid.ops = &cq_ops;
	cq->domain = container_of(fid, struct rdfi_domain, fid);
	cq->domain->users++;
	*result = &cq->fid;
	return 0;
}
