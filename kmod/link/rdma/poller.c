// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Running rdgram_ud_poll(), one call at a time and with bottom halves off.
 *
 * That is irq_poll's job, but it leaves an entry at the head of its CPU's list
 * during the call. Under PREEMPT_RT one softirq can preempt another on a CPU and
 * would make the same call again, so there a work item takes its place.
 */
#include "ud.h"

#define RDGRAM_UD_POLL_WEIGHT	128
#define RDGRAM_UD_POLL_BY_WORK	IS_ENABLED(CONFIG_PREEMPT_RT)

/* From any context. It may do nothing while a call is running. */
void rdgram_ud_poller_schedule(struct rdgram_ud *ud)
{
	if (!RDGRAM_UD_POLL_BY_WORK)
		irq_poll_sched(&ud->poller.softirq);
	else if (READ_ONCE(ud->poller.started))
		queue_work(system_highpri_wq, &ud->poller.work);
}

/* The call has less to do than its budget, and can be scheduled again from here on. */
void rdgram_ud_poller_complete(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->lock);

	if (!RDGRAM_UD_POLL_BY_WORK)
		irq_poll_complete(&ud->poller.softirq);
}

static int rdgram_ud_poller_softirq(struct irq_poll *softirq, int budget)
{
	return rdgram_ud_poll(container_of(softirq, struct rdgram_ud, poller.softirq), budget);
}

static void rdgram_ud_poller_work(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, poller.work);

	/* A completion's event can race with stopping. */
	if (!READ_ONCE(ud->poller.started))
		return;
	local_bh_disable();
	if (rdgram_ud_poll(ud, RDGRAM_UD_POLL_WEIGHT) >= RDGRAM_UD_POLL_WEIGHT)
		rdgram_ud_poller_schedule(ud);
	local_bh_enable();
}

static void rdgram_ud_poller_kick(struct irq_work *work)
{
	rdgram_ud_poller_schedule(container_of(work, struct rdgram_ud, poller.kick));
}

/*
 * An adapter calls this from an interrupt, at whose end the softirq runs. A
 * software device calls from a thread, which would leave it to ksoftirqd.
 */
void rdgram_ud_poller_cq_event(struct ib_cq *cq, void *context)
{
	struct rdgram_ud *ud = context;

	if (!RDGRAM_UD_POLL_BY_WORK && in_task())
		irq_work_queue(&ud->poller.kick);
	else
		rdgram_ud_poller_schedule(ud);
}

/* The first poll arms the completion queue. */
void rdgram_ud_poller_start(struct rdgram_ud *ud)
{
	spin_lock_bh(&ud->lock);
	WRITE_ONCE(ud->poller.started, true);
	irq_poll_enable(&ud->poller.softirq);
	rdgram_ud_poller_schedule(ud);
	spin_unlock_bh(&ud->lock);
}

void rdgram_ud_poller_stop(struct rdgram_ud *ud)
{
	if (!ud->poller.started)
		return;
	irq_poll_disable(&ud->poller.softirq);
	/* Taking the lock also waits for a call that is past rdgram_ud_poller_complete(). */
	spin_lock_bh(&ud->lock);
	WRITE_ONCE(ud->poller.started, false);
	spin_unlock_bh(&ud->lock);
	cancel_work_sync(&ud->poller.work);
}

/* It begins stopped. */
void rdgram_ud_poller_init(struct rdgram_ud *ud)
{
	irq_poll_init(&ud->poller.softirq, RDGRAM_UD_POLL_WEIGHT, rdgram_ud_poller_softirq);
	irq_poll_disable(&ud->poller.softirq);
	init_irq_work(&ud->poller.kick, rdgram_ud_poller_kick);
	INIT_WORK(&ud->poller.work, rdgram_ud_poller_work);
}

/* It is stopped, and the completion queue is gone. */
void rdgram_ud_poller_destroy(struct rdgram_ud *ud)
{
	irq_work_sync(&ud->poller.kick);
	cancel_work_sync(&ud->poller.work);
}
