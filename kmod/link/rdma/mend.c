// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Repairs. A queue pair that has broken, or whose address has gone to another
 * port, is replaced together with all that belongs to its device. Peers see
 * packets lost, and ask for the new number. Where a reset is safe it is tried
 * first, since it saves them that question.
 */
#include <rdma/ib_cache.h>

#include "ud.h"

/* The pause after a repair has failed. It doubles, and the last try is after 6.3 s. */
#define RDGRAM_UD_MEND_PAUSE	(HZ / 10)
#define RDGRAM_UD_MEND_TRIES	7

/* While the work item pauses after a failure, new chores wait for it. */
static void rdgram_ud_mend_after(struct rdgram_ud *ud, unsigned long chores, unsigned long delay)
{
	struct rdgram_ud_mender *mender = &ud->mender;
	unsigned long flags;

	spin_lock_irqsave(&mender->lock, flags);
	mender->chores |= chores;
	if (mender->enabled)
		queue_delayed_work(rdgram_ud_slow_wq, &mender->work, delay);
	spin_unlock_irqrestore(&mender->lock, flags);
}

void rdgram_ud_mend_soon(struct rdgram_ud *ud, enum rdgram_ud_chore chore)
{
	rdgram_ud_mend_after(ud, BIT(chore), 0);
}

/*
 * One failed request stops a queue pair. Soft RoCE fails a send that has no
 * route or whose source address is gone, so the handles are suspect too.
 */
void rdgram_ud_break(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->lock);

	if (ud->broken)
		return;
	ud->broken = true;
	atomic_inc(&ud->breaks);
	rdgram_ud_mend_after(ud, 0, 0);
}

static bool rdgram_ud_is_on(const struct rdgram_ud *ud, const struct rdma_cm_id *id)
{
	return id->device == ud->device && id->port_num == ud->port;
}

/* Bind and listen where @place is. A closed endpoint gives -ESHUTDOWN. */
static int rdgram_ud_move_listener(struct rdgram_ud *ud, const struct rdma_cm_id *place)
{
	int err = -ESHUTDOWN;

	mutex_lock(&ud->mutex);
	if (!rcu_access_pointer(ud->link))
		goto unlock;
	rdgram_ud_unbind(ud);
	err = rdgram_ud_bind(ud);
	if (err)
		goto unlock;
	if (ud->listener->device != place->device || ud->listener->port_num != place->port_num)
		err = -EAGAIN;
	else
		err = rdgram_ud_listen(ud);
	if (err)
		rdgram_ud_unbind(ud);
unlock:
	mutex_unlock(&ud->mutex);
	return err;
}

/* Leaves it on the port of @place, with no queue pair. */
static void rdgram_ud_move(struct rdgram_ud *ud, struct rdma_cm_id *place)
{
	down_write(&ud->verbs);
	rdgram_ud_qp_destroy(ud);
	if (place->device != ud->device)
		rdgram_ud_uncharge(ud);
	rdgram_ud_device_leave(ud);
	rdgram_ud_settle(ud, place);
	rdgram_ud_device_join(ud);
	up_write(&ud->verbs);
}

/* The listener must be on the queue pair's port, and know its MAC address to hear of changes. */
static bool rdgram_ud_listens_at(struct rdgram_ud *ud, const struct rdma_cm_id *place)
{
	const struct rdma_dev_addr *now = &place->route.addr.dev_addr;
	bool listens;

	mutex_lock(&ud->mutex);
	listens = ud->listener && rdgram_ud_is_on(ud, place) &&
		  !memcmp(ud->listener->route.addr.dev_addr.src_dev_addr, now->src_dev_addr,
			  sizeof(now->src_dev_addr));
	mutex_unlock(&ud->mutex);
	return listens;
}

/* The listener goes first, because peers are refused until it has. */
static int rdgram_ud_follow_address(struct rdgram_ud *ud)
{
	struct rdma_cm_id *place = rdgram_ud_locate(ud);
	int err = 0;

	/* An address that no port has counts as loss. Its return will be an event. */
	if (IS_ERR(place))
		return PTR_ERR(place) == -ENOMEM || !READ_ONCE(ud->listener) ? PTR_ERR(place) : 0;

	down_read(&rdgram_ud_moves);
	if (!rdgram_ud_device_is_present(ud->device) ||
	    !rdgram_ud_device_is_present(place->device)) {
		err = -ENODEV;
	} else if (!rdgram_ud_listens_at(ud, place)) {
		err = rdgram_ud_move_listener(ud, place);
		if (!err && !rdgram_ud_is_on(ud, place))
			rdgram_ud_move(ud, place);
	}
	up_read(&rdgram_ud_moves);
	rdma_destroy_id(place);
	return err;
}

static bool rdgram_ud_pkey_has_moved(struct rdgram_ud *ud)
{
	u16 index;

	return ib_find_cached_pkey(ud->device, ud->port, ud->pkey, &index) ||
	       index != ud->pkey_index;
}

/* New buffers may pass the owner's memory limit, as those that they replace did not. */
static int rdgram_ud_replace(struct rdgram_ud *ud)
{
	int err;

	down_write(&ud->verbs);
	rdgram_ud_qp_destroy(ud);
	err = rdgram_ud_qp_create(ud, GFP_ATOMIC);
	up_write(&ud->verbs);
	return err;
}

static int rdgram_ud_repair(struct rdgram_ud *ud, unsigned long chores)
{
	bool replace = chores & BIT(RDGRAM_UD_REPLACE);
	bool broken;
	int err = 0;

	broken = replace || (chores & BIT(RDGRAM_UD_CHECK_PKEY) && rdgram_ud_pkey_has_moved(ud));
	spin_lock_bh(&ud->lock);
	if (broken)
		rdgram_ud_break(ud);
	broken = ud->broken;
	spin_unlock_bh(&ud->lock);
	if (!broken)
		return 0;

	if (replace || rdgram_ud_qp_reset(ud))
		err = rdgram_ud_replace(ud);
	if (!err)
		rdgram_ud_qp_resume(ud);
	return err;
}

static void rdgram_ud_mend(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, mender.work.work);
	struct rdgram_ud_mender *mender = &ud->mender;
	unsigned long chores;
	int err = 0;

	spin_lock_irq(&mender->lock);
	chores = mender->chores;
	mender->chores = 0;
	spin_unlock_irq(&mender->lock);

	if (chores & BIT(RDGRAM_UD_CHECK_ADDRESS))
		err = rdgram_ud_follow_address(ud);
	err = err ?: rdgram_ud_repair(ud, chores);
	if (!err) {
		mender->failures = 0;
	} else if (++mender->failures < RDGRAM_UD_MEND_TRIES) {
		/* Breaking has queued another run, which must not cut the pause short. */
		cancel_delayed_work(&mender->work);
		rdgram_ud_mend_after(ud, chores, RDGRAM_UD_MEND_PAUSE << (mender->failures - 1));
	} else {
		ibdev_warn_ratelimited(ud->device, "rdgram: cannot repair [%pI6c]:%u: %pe\n",
				       &ud->ip, ud->addr.port, ERR_PTR(err));
		rdgram_ud_fail(ud);
	}
}

void rdgram_ud_mend_init(struct rdgram_ud *ud)
{
	spin_lock_init(&ud->mender.lock);
	INIT_DELAYED_WORK(&ud->mender.work, rdgram_ud_mend);
}

/* Something may have happened while the endpoint was being opened. */
void rdgram_ud_mend_start(struct rdgram_ud *ud)
{
	struct rdgram_ud_mender *mender = &ud->mender;
	bool due;

	spin_lock_irq(&mender->lock);
	mender->enabled = true;
	due = mender->chores || READ_ONCE(ud->broken);
	spin_unlock_irq(&mender->lock);
	if (due)
		rdgram_ud_mend_after(ud, 0, 0);
}

void rdgram_ud_mend_stop(struct rdgram_ud *ud)
{
	spin_lock_irq(&ud->mender.lock);
	ud->mender.enabled = false;
	spin_unlock_irq(&ud->mender.lock);
	cancel_delayed_work_sync(&ud->mender.work);
}
