// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The queues, vector, counters and context that an endpoint is bound to. */
#include "provider.h"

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

static int bind_cntr(struct rdfi_ep *ep, struct rdfi_cntr *cntr, uint64_t flags)
{
	static const uint64_t kinds[RDFI_CNTR_KINDS] = {
		[RDFI_CNTR_SEND] = FI_SEND,
		[RDFI_CNTR_RECV] = FI_RECV,
		[RDFI_CNTR_READ] = FI_READ,
		[RDFI_CNTR_WRITE] = FI_WRITE,
		[RDFI_CNTR_REMOTE_READ] = FI_REMOTE_READ,
		[RDFI_CNTR_REMOTE_WRITE] = FI_REMOTE_WRITE,
	};
	uint64_t allowed = FI_SEND | FI_RECV | FI_READ | FI_WRITE |
			   (ep->caps & FI_RMA_EVENT ? RDFI_REMOTE_CAPS : 0);

	if (cntr->domain != ep->domain)
		return -FI_EDOMAIN;
	if (flags & ~allowed)
		return -FI_EBADFLAGS;
	for (int i = 0; i < RDFI_CNTR_KINDS; i++)
		if ((flags & kinds[i]) && ep->cntrs[i])
			return -FI_EINVAL;

	for (int i = 0; i < RDFI_CNTR_KINDS; i++) {
		if (flags & kinds[i]) {
			ep->cntrs[i] = cntr;
			ep->counts = true;
			cntr->users++;
		}
	}
	return 0;
}

static int bind_stx(struct rdfi_ep *ep, struct rdfi_stx *stx)
{
	if (stx->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->stx || !ep->needs_stx)
		return -FI_EINVAL;
	ep->stx = stx;
	ep->tx.op_flags |= stx->op_flags;
	stx->users++;
	return 0;
}

int rdfi_ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct rdfi_ep *ep = container_of(fid, struct rdfi_ep, fid.fid);
	int err;

	pthread_mutex_lock(&ep->domain->lock);
	if (ep->queue)
		err = -FI_EOPBADSTATE;
	else if (other->fclass == FI_CLASS_CQ)
		err = bind_cq(ep, container_of(other, struct rdfi_cq, fid.fid), flags);
	else if (other->fclass == FI_CLASS_AV)
		err = bind_av(ep, container_of(other, struct rdfi_av, fid.fid));
	else if (other->fclass == FI_CLASS_CNTR)
		err = bind_cntr(ep, container_of(other, struct rdfi_cntr, fid.fid), flags);
	else if (other->fclass == FI_CLASS_STX_CTX)
		err = bind_stx(ep, container_of(other, struct rdfi_stx, fid.fid));
	else
		err = rdfi_eq_bind(fid, other, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

void rdfi_ep_unbind(struct rdfi_ep *ep)
{
	if (ep->tx.cq)
		ep->tx.cq->users--;
	if (ep->rx.cq)
		ep->rx.cq->users--;
	for (int i = 0; i < RDFI_CNTR_KINDS; i++)
		if (ep->cntrs[i])
			ep->cntrs[i]->users--;
	if (ep->stx)
		ep->stx->users--;
	if (ep->av)
		ep->av->users--;
}
