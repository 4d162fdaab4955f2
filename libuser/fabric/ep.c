// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints: binding, enabling, naming and closing. */
#include <stdlib.h>
#include <sys/param.h>

#include "provider.h"

static struct rdfi_ep *to_ep(struct fid *fid)
{
	return container_of(fid, struct rdfi_ep, fid.fid);
}

static void bind_side(struct rdfi_side *side, struct rdfi_cq *cq, uint64_t flags)
{
	side->cq = cq;
	side->forced_flags = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	cq->users++;
}

static int bind_cq(struct rdfi_ep *ep, struct rdfi_cq *cq, uint64_t flags)
{
	if (cq->domain != ep->domain)
		return -FI_EDOMAIN;
	if (!(flags & (FI_TRANSMIT | FI_RECV)) ||
	    (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)))
		return -FI_EBADFLAGS;
	if (((flags & FI_TRANSMIT) && ep->tx.cq) || ((flags & FI_RECV) && ep->rx.cq))
		return -FI_EINVAL;

	if (flags & FI_TRANSMIT)
		bind_side(&ep->tx, cq, flags);
	if (flags & FI_RECV)
		bind_side(&ep->rx, cq, flags);
	return 0;
}

static int bind_av(struct rdfi_ep *ep, struct rdfi_av *av)
{
	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->av)
		return -FI_EINVAL;
	ep->av = av;
	av->users++;
	return 0;
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct rdfi_ep *ep = to_ep(fid);
	int err;

	pthread_mutex_lock(&ep->domain->lock);
	if (ep->queue)
		err = -FI_EOPBADSTATE;
	else if (other->fclass == FI_CLASS_CQ)
		err = bind_cq(ep, container_of(other, struct rdfi_cq, fid.fid), flags);
	else if (other->fclass == FI_CLASS_AV)
		err = bind_av(ep, container_of(other, struct rdfi_av, fid.fid));
	else
		err = rdfi_eq_bind(fid, other, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static int ep_enable(struct rdfi_ep *ep)
{
	int err;

	if (ep->queue)
		return 0;
	if (!ep->av)
		return -FI_ENOAV;
	if (((ep->caps & FI_SEND) && !ep->tx.cq) || ((ep->caps & FI_RECV) && !ep->rx.cq))
		return -FI_ENOCQ;

	err = rdfi_ep_open_queue(ep) ?: rdfi_cq_attach(&ep->tx) ?: rdfi_cq_attach(&ep->rx) ?:
	      rdgram_endpoint_name(ep->queue, ep->number, &ep->name);
	if (err) {
		FI_WARN(&rdfi_provider, FI_LOG_EP_CTRL, "cannot enable an endpoint: %s\n",
			rdgram_strerror(err));
		rdfi_cq_detach(&ep->rx);
		rdfi_cq_detach(&ep->tx);
		rdgram_queue_close(ep->queue, 0);
		ep->queue = NULL;
		return -rdfi_errno(err);
	}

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
	if (rest & ~(direction == FI_RECV ? RDFI_RX_OP_FLAGS : RDFI_TX_OP_FLAGS))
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

static void side_free(struct rdfi_side *side)
{
	rdfi_pool_free(side);
	if (side->cq)
		side->cq->users--;
}

static int ep_close(struct fid *fid)
{
	struct rdfi_ep *ep = to_ep(fid);

	if (ep->queue) {
		pthread_mutex_lock(&ep->domain->lock);
		LIST_REMOVE(ep, av_link);
		rdfi_cq_detach(&ep->tx);
		rdfi_cq_detach(&ep->rx);
		pthread_mutex_unlock(&ep->domain->lock);

		linger(ep);
		rdgram_queue_close(ep->queue, 0);
	}
	side_free(&ep->tx);
	side_free(&ep->rx);
	if (ep->av)
		ep->av->users--;
	ep->domain->users--;
	free(ep->peers);
	rdfi_key_clear(&ep->key);
	free(ep);
	return 0;
}

/* A wildcard would make a name that nobody can send to, so it only sets the port. */
static int set_name(struct rdfi_ep *ep, const void *bytes, size_t len)
{
	struct rdgram_addr addr;

	if (rdfi_addr_import(&addr, bytes, len) || addr.link != ep->domain->source.link)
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
	if (ep->name.port || *len < sizeof(ep->name))
		err = rdfi_addr_export(&ep->name, addr, len);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *len)
{
	return -FI_ENOPROTOOPT;
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t len)
{
	return -FI_ENOPROTOOPT;
}

static struct fi_ops ep_fid_ops = RDFI_FID_OPS(ep_close, ep_bind, ep_control);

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

int rdfi_ep_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result,
		 void *context)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid);
	struct rdfi_ep *ep;
	int err;

	if (!info || !info->tx_attr || !info->rx_attr || !info->ep_attr ||
	    !rdfi_hints_acceptable(info, domain->fabric->fid.api_version))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;

	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &ep_fid_ops },
		.ops = &ep_ops,
		.cm = &cm_ops,
		.msg = &rdfi_msg_ops,
		.rma = &rdfi_rma_ops,
		.tagged = &rdfi_tagged_ops,
		.atomic = &rdfi_atomic_ops,
		.collective = &rdfi_collective_ops,
	};
	ep->domain = domain;
	ep->domain->users++;
	ep->caps = rdfi_caps_grant(info->caps);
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
