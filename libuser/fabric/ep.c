// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints: opening, enabling, naming and closing. */
#include <stdlib.h>
#include <sys/param.h>

#include "provider.h"

#define MIN_MULTI_RECV	1024

static struct rdfi_ep *to_ep(struct fid *fid)
{
	return container_of(fid, struct rdfi_ep, fid.fid);
}

static int watch_for_counters(struct rdfi_ep *ep)
{
	if (!ep->counts)
		return 0;
	return rdfi_domain_open_epoll(ep->domain) ?:
	       rdfi_wait_watch(ep->domain->epoll_fd, rdgram_queue_fd(ep->queue));
}

static int ep_enable(struct rdfi_ep *ep)
{
	struct rdgram_addr wanted = ep->name;
	int err;

	if (ep->queue)
		return 0;
	if (!ep->av)
		return -FI_ENOAV;
	if (((ep->caps & (FI_SEND | FI_READ | FI_WRITE)) && !ep->tx.cq) ||
	    ((ep->caps & FI_RECV) && !ep->rx.cq))
		return -FI_ENOCQ;
	if (ep->needs_stx && !ep->stx)
		return -FI_EOPBADSTATE;

	err = rdfi_ep_open_queue(ep) ?: rdfi_cq_attach(&ep->tx) ?: rdfi_cq_attach(&ep->rx) ?:
	      rdfi_mrs_expose(ep) ?: watch_for_counters(ep);
	if (err) {
		FI_WARN(&rdfi_provider, FI_LOG_EP_CTRL, "cannot enable an endpoint: %s\n",
			rdgram_strerror(err));
		rdfi_cq_detach(&ep->rx);
		rdfi_cq_detach(&ep->tx);
		rdgram_queue_close(ep->queue, 0);
		ep->queue = NULL;
		ep->name = wanted;
		return -rdfi_errno(err);
	}

	LIST_INSERT_HEAD(&ep->domain->endpoints, ep, domain_link);
	LIST_INSERT_HEAD(&ep->av->endpoints, ep, av_link);
	for (fi_addr_t addr = 0; addr < ep->av->capacity; addr++)
		if (rdfi_av_has(ep->av, addr))
			rdfi_peer_inserted(ep, addr);
	return 0;
}

static int control_op_flags(struct rdfi_ep *ep, int command, uint64_t *flags)
{
	uint64_t direction = *flags & (FI_TRANSMIT | FI_RECV), rest = *flags & ~direction;
	struct rdfi_side *side = direction == FI_RECV ? &ep->rx : &ep->tx;

	if (direction != FI_TRANSMIT && direction != FI_RECV)
		return -FI_EINVAL;
	if (command == FI_GETOPSFLAG) {
		*flags = side->op_flags;
		return 0;
	}
	if (rest & ~(side->call_flags & ~(FI_MORE | FI_FENCE)))
		return -FI_EBADFLAGS;
	side->op_flags = rest;
	return 0;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct rdfi_ep *ep = to_ep(fid);
	int err = -FI_ENOSYS;

	pthread_mutex_lock(&ep->domain->lock);
	if (command == FI_ENABLE)
		err = ep_enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		err = arg ? control_op_flags(ep, command, arg) : -FI_EINVAL;
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* The application has no way to wait for injected or silent sends, so closing does. */
static void linger(struct rdfi_ep *ep)
{
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	uint64_t deadline, mark = 0;
	int err;

	if (!ep->lingers || rdgram_endpoint_query(ep->queue, ep->number, &info))
		return;
	deadline = rdgram_deadline(info.peer_timeout_ms * 1000000ULL);
	do {
		err = rdgram_flush(ep->queue, ep->number, 0, deadline, &mark);
	} while (err == -EINTR);
	if (err)
		FI_WARN(&rdfi_provider, FI_LOG_EP_CTRL, "closing with messages undelivered: %s\n",
			rdgram_strerror(err));
}

static void ep_unlist(struct rdfi_ep *ep)
{
	struct rdfi_domain *domain = ep->domain;

	pthread_mutex_lock(&domain->lock);
	LIST_REMOVE(ep, domain_link);
	LIST_REMOVE(ep, av_link);
	rdfi_mrs_withdraw(ep);
	if (ep->counts)
		rdfi_wait_unwatch(domain->epoll_fd, rdgram_queue_fd(ep->queue), domain->owner);
	rdfi_cq_detach(&ep->tx);
	rdfi_cq_detach(&ep->rx);
	pthread_mutex_unlock(&domain->lock);
}

static int ep_close(struct fid *fid)
{
	struct rdfi_ep *ep = to_ep(fid);

	if (ep->queue) {
		ep_unlist(ep);
		linger(ep);
		rdgram_queue_close(ep->queue, 0);
	}
	rdfi_pool_free(&ep->tx);
	rdfi_pool_free(&ep->rx);
	rdfi_ep_unbind(ep);
	ep->domain->users--;
	free(ep->peers);
	rdfi_key_clear(&ep->key);
	free(ep);
	return 0;
}

/* A wildcard would make a name that nobody can send to, so it only sets the port. */
static int set_name(struct rdfi_ep *ep, const void *bytes, size_t len)
{
	uint8_t link = ep->domain->source.link;
	struct rdgram_addr addr;

	if (rdfi_addr_import(&addr, ep->domain->addr_format, link, bytes, len) || addr.link != link)
		return -FI_EINVAL;
	ep->name = rdfi_addr_is_wildcard(&addr) ? ep->domain->source : addr;
	ep->name.port = addr.port;
	return 0;
}

static int ep_setname(struct fid *fid, void *addr, size_t len)
{
	struct rdfi_ep *ep = to_ep(fid);
	int err;

	pthread_mutex_lock(&ep->domain->lock);
	err = ep->queue ? -FI_EOPBADSTATE : set_name(ep, addr, len);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static int ep_getname(struct fid *fid, void *addr, size_t *len)
{
	struct rdfi_ep *ep = to_ep(fid);
	int err = -FI_EOPBADSTATE;

	pthread_mutex_lock(&ep->domain->lock);
	if (ep->name.port || *len < rdfi_addr_len(ep->domain->addr_format))
		err = rdfi_addr_export(&ep->name, ep->domain->addr_format, addr, len);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static bool has_option(const struct rdfi_ep *ep, int level, int name)
{
	return ep->domain->extended && level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV;
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *len)
{
	struct rdfi_ep *ep = to_ep(fid);
	size_t room;

	if (!has_option(ep, level, name))
		return -FI_ENOPROTOOPT;
	room = *len;
	*len = sizeof(ep->min_multi_recv);
	if (room < *len)
		return -FI_ETOOSMALL;
	pthread_mutex_lock(&ep->domain->lock);
	memcpy(value, &ep->min_multi_recv, *len);
	pthread_mutex_unlock(&ep->domain->lock);
	return 0;
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t len)
{
	struct rdfi_ep *ep = to_ep(fid);

	if (!has_option(ep, level, name))
		return -FI_ENOPROTOOPT;
	if (len != sizeof(ep->min_multi_recv))
		return -FI_EINVAL;
	pthread_mutex_lock(&ep->domain->lock);
	memcpy(&ep->min_multi_recv, value, len);
	pthread_mutex_unlock(&ep->domain->lock);
	return 0;
}

static struct fi_ops ep_fid_ops = RDFI_FID_OPS(ep_close, rdfi_ep_bind, ep_control);

static struct fi_ops_ep ep_ops = {
	.size = sizeof(ep_ops),
	.cancel = rdfi_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = RDFI_UNSUPPORTED,
	.rx_ctx = RDFI_UNSUPPORTED,
	.rx_size_left = RDFI_UNSUPPORTED,
	.tx_size_left = RDFI_UNSUPPORTED,
};

static struct fi_ops_cm cm_ops = {
	.size = sizeof(cm_ops),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = RDFI_UNSUPPORTED,
	.connect = RDFI_UNSUPPORTED,
	.listen = RDFI_UNSUPPORTED,
	.accept = RDFI_UNSUPPORTED,
	.reject = RDFI_UNSUPPORTED,
	.shutdown = RDFI_UNSUPPORTED,
	.join = RDFI_UNSUPPORTED,
};

static int side_init(struct rdfi_side *side, struct rdfi_ep *ep, size_t size, uint64_t op_flags)
{
	side->ep = ep;
	side->op_flags = op_flags;
	return rdfi_pool_init(side, size);
}

/* Of the attributes' capabilities, only those that @info itself has count. */
static void set_caps(struct rdfi_ep *ep, const struct fi_info *info)
{
	struct fi_rx_attr rx = { .op_flags = info->rx_attr->op_flags };
	struct fi_info asked = {
		.caps = info->caps, .rx_attr = &rx, .domain_attr = info->domain_attr,
	};
	struct rdfi_domain *domain = ep->domain;

	ep->caps = rdfi_caps_grant(&asked, domain->extended);
	ep->fid.rma = ep->caps & FI_RMA ? &rdfi_rma_ops : &rdfi_no_rma_ops;
	ep->fid.atomic = ep->caps & FI_ATOMIC ? &rdfi_atomic_ops : &rdfi_no_atomic_ops;
	ep->tx.call_flags = RDFI_TX_OP_FLAGS | FI_MORE | (ep->caps & FI_FENCE);
	if (!domain->extended)
		ep->tx.call_flags &= ~FI_DELIVERY_COMPLETE;
	ep->rx.call_flags = FI_COMPLETION | FI_MORE | (ep->caps & FI_MULTI_RECV);
	ep->counts = ep->caps & FI_RMA_EVENT;

	/* Open MPI opens its domain for messages, and uses it for windows too. */
	pthread_mutex_lock(&domain->lock);
	domain->target |= !!(ep->caps & RDFI_REMOTE_CAPS);
	pthread_mutex_unlock(&domain->lock);
}

int rdfi_ep_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result,
		 void *context)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid);
	struct rdfi_ep *ep;
	int err;

	if (!info || !info->tx_attr || !info->rx_attr || !info->ep_attr ||
	    !rdfi_hints_acceptable(info, domain->fabric->fid.api_version, domain->extended))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;

	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &ep_fid_ops },
		.ops = &ep_ops,
		.cm = &cm_ops,
		.msg = &rdfi_msg_ops,
		.tagged = &rdfi_tagged_ops,
		.collective = &rdfi_collective_ops,
	};
	ep->domain = domain;
	ep->domain->users++;
	set_caps(ep, info);
	ep->needs_stx = info->ep_attr->tx_ctx_cnt == FI_SHARED_CONTEXT;
	ep->min_multi_recv = MIN_MULTI_RECV;
	if (info->rx_attr->total_buffered_recv)
		ep->budget = MAX(info->rx_attr->total_buffered_recv, RDFI_BUDGET_MIN);
	ep->dscp = domain->params.dscp;
	if (rdfi_tclass_grant(info->tx_attr->tclass))
		ep->dscp = fi_tc_dscp_get(info->tx_attr->tclass);
	ep->name = ep->domain->source;
	ep->key = domain->params.key;
	rdfi_key_set(&ep->key, info->ep_attr->auth_key, info->ep_attr->auth_key_size);

	err = side_init(&ep->tx, ep, info->tx_attr->size ?: domain->params.tx_size,
			info->tx_attr->op_flags) ?:
	      side_init(&ep->rx, ep, info->rx_attr->size ?: domain->params.rx_size,
			info->rx_attr->op_flags);
	if (!err && info->src_addr)
		err = set_name(ep, info->src_addr, info->src_addrlen);
	if (err) {
		ep_close(&ep->fid.fid);
		return err;
	}
	*result = &ep->fid;
	return 0;
}
