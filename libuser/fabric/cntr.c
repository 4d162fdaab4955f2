// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counters. Reaping moves them. One that is bound to a memory region can be
 * moved by any endpoint, so every counter reaps and waits for all the endpoints
 * of its domain that count anything.
 */
#include <sched.h>
#include <stdlib.h>

#include "provider.h"

static struct rdfi_cntr *to_cntr(struct fid *fid)
{
	return container_of(fid, struct rdfi_cntr, fid.fid);
}

static void cntr_ring(struct rdfi_cntr *cntr)
{
	rdfi_wait_ring(&cntr->wait, cntr->behind || (cntr->polled && cntr->changed));
}

/* Each sleeper has a threshold of its own, so all must look. */
static void cntr_changed(struct rdfi_cntr *cntr)
{
	cntr->changes++;
	cntr->changed = true;
	cntr->behind = cntr->wait.sleepers;
	cntr_ring(cntr);
}

/* @cntr may be NULL. */
void rdfi_cntr_add(struct rdfi_cntr *cntr, uint64_t count, bool failed)
{
	if (!cntr)
		return;
	*(failed ? &cntr->errors : &cntr->value) += count;
	cntr_changed(cntr);
}

/* Returns whether @cntr has changed since the last time. */
static bool cntr_progress(struct rdfi_cntr *cntr)
{
	struct rdfi_ep *ep;
	bool changed;

	LIST_FOREACH(ep, &cntr->domain->endpoints, domain_link)
		if (ep->counts)
			rdfi_progress(ep, NULL);
	changed = cntr->changed;
	cntr->changed = false;
	cntr_ring(cntr);
	return changed;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	struct rdfi_cntr *cntr = to_cntr(&fid->fid);
	uint64_t value;

	pthread_mutex_lock(&cntr->domain->lock);
	cntr_progress(cntr);
	value = cntr->value;
	pthread_mutex_unlock(&cntr->domain->lock);
	return value;
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	struct rdfi_cntr *cntr = to_cntr(&fid->fid);
	uint64_t errors;

	pthread_mutex_lock(&cntr->domain->lock);
	cntr_progress(cntr);
	errors = cntr->errors;
	cntr->errors_seen = errors;
	pthread_mutex_unlock(&cntr->domain->lock);
	return errors;
}

static int cntr_update(struct fid_cntr *fid, uint64_t value, bool errors, bool set)
{
	struct rdfi_cntr *cntr = to_cntr(&fid->fid);

	pthread_mutex_lock(&cntr->domain->lock);
	if (set)
		*(errors ? &cntr->errors : &cntr->value) = 0;
	rdfi_cntr_add(cntr, value, errors);
	if (set && errors)
		cntr->errors_seen = value;
	pthread_mutex_unlock(&cntr->domain->lock);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return cntr_update(fid, value, false, false);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return cntr_update(fid, value, false, true);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return cntr_update(fid, value, true, false);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return cntr_update(fid, value, true, true);
}

/* Returns false at the deadline. A signal does not end the wait. */
static bool cntr_sleep(struct rdfi_cntr *cntr, uint64_t deadline)
{
	uint64_t changes = cntr->changes;
	int err;

	/* libfabric forbids a wait without a wait object, but its own tests make one. */
	if (cntr->wait.epoll_fd < 0) {
		pthread_mutex_unlock(&cntr->domain->lock);
		sched_yield();
		pthread_mutex_lock(&cntr->domain->lock);
		return rdgram_deadline(0) < deadline;
	}
	err = rdfi_wait_sleep(&cntr->wait, &cntr->domain->lock, deadline);
	if (cntr->changes != changes)
		cntr->behind--;
	return err != -ETIMEDOUT;
}

/* An error that came before the call ends it too, unless the program has heard of it. */
static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	uint64_t deadline = rdfi_wait_deadline(timeout), errors;
	struct rdfi_cntr *cntr = to_cntr(&fid->fid);
	int err = -FI_ETIMEDOUT;

	pthread_mutex_lock(&cntr->domain->lock);
	errors = cntr->errors_seen;
	do {
		cntr_progress(cntr);
		if (cntr->value >= threshold) {
			err = 0;
		} else if (cntr->errors != errors) {
			cntr->errors_seen = cntr->errors;
			err = -FI_EAVAIL;
		}
	} while (err == -FI_ETIMEDOUT && cntr_sleep(cntr, deadline));
	pthread_mutex_unlock(&cntr->domain->lock);
	return err;
}

int rdfi_cntr_trywait(struct fid *fid)
{
	struct rdfi_cntr *cntr = to_cntr(fid);
	int err;

	if (cntr->wait.epoll_fd < 0)
		return -FI_EINVAL;
	pthread_mutex_lock(&cntr->domain->lock);
	cntr->polled = true;
	err = cntr_progress(cntr) ? -FI_EAGAIN : 0;
	pthread_mutex_unlock(&cntr->domain->lock);
	return err;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	return rdfi_wait_control(&to_cntr(fid)->wait, command, arg);
}

static int cntr_close(struct fid *fid)
{
	struct rdfi_cntr *cntr = to_cntr(fid);

	if (cntr->users)
		return -FI_EBUSY;
	rdfi_wait_close(&cntr->wait);
	cntr->domain->users--;
	free(cntr);
	return 0;
}

static struct fi_ops cntr_fid_ops = RDFI_FID_OPS(cntr_close, RDFI_UNSUPPORTED, cntr_control);

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(cntr_ops),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

int rdfi_cntr_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **result,
		   void *context)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid);
	struct rdfi_cntr *cntr;
	int err;

	if (!domain->extended)
		return -FI_ENOSYS;
	if (!attr)
		return -FI_EINVAL;
	if (attr->events != FI_CNTR_EVENTS_COMP || attr->flags ||
	    !rdfi_wait_supported(attr->wait_obj))
		return -FI_ENOSYS;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;

	cntr->fid.fid = (struct fid){ FI_CLASS_CNTR, context, &cntr_fid_ops };
	cntr->fid.ops = &cntr_ops;
	cntr->domain = domain;
	domain->users++;
	pthread_mutex_lock(&domain->lock);
	err = rdfi_wait_open(&cntr->wait, attr->wait_obj) ?: rdfi_domain_open_epoll(domain) ?:
	      rdfi_wait_watch(cntr->wait.epoll_fd, domain->epoll_fd);
	pthread_mutex_unlock(&domain->lock);
	if (err) {
		cntr_close(&cntr->fid.fid);
		return err;
	}
	*result = &cntr->fid;
	return 0;
}
