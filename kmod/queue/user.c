// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The counts that a user's limits apply to, across all namespaces. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/user_namespace.h>

#include "../admin/admin.h"
#include "queue.h"

/*
 * A queue tells its user's count only of whole units, so its first needs
 * nobody's leave, and queues seldom touch the memory that they share.
 */
#define RDGRAM_HELD_UNIT	SZ_256K
/* A user's workers can save up their share of the processors for this long. */
#define RDGRAM_WORKER_BURST_NS	(100 * NSEC_PER_MSEC)

static DEFINE_HASHTABLE(rdgram_users, 6);
/* The last reference can go in a softirq. */
static DEFINE_SPINLOCK(rdgram_users_lock);

/* Anybody but root who makes a user namespace answers for all the ids in it. */
static kuid_t rdgram_current_user(void)
{
	struct user_namespace *ns = current_user_ns();
	kuid_t uid = current_uid();

	for (; ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

struct rdgram_user *rdgram_user_get(void)
{
	struct rdgram_user *user, *new = kzalloc(sizeof(*new), GFP_KERNEL);
	kuid_t uid = rdgram_current_user();

	if (!new)
		return NULL;
	spin_lock_bh(&rdgram_users_lock);
	hash_for_each_possible(rdgram_users, user, node, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			break;
	if (user) {
		refcount_inc(&user->refs);
		kfree(new);
	} else {
		user = new;
		user->uid = uid;
		refcount_set(&user->refs, 1);
		hash_add(rdgram_users, &user->node, __kuid_val(uid));
	}
	spin_unlock_bh(&rdgram_users_lock);
	return user;
}

void rdgram_user_put(struct rdgram_user *user)
{
	spin_lock_bh(&rdgram_users_lock);
	if (refcount_dec_and_test(&user->refs)) {
		hash_del(&user->node);
		kfree(user);
	}
	spin_unlock_bh(&rdgram_users_lock);
}

/*
 * Take @time from the user's share of the processors, and return when that will
 * have been paid for. A queue waits only until then, so queues take turns.
 */
u64 rdgram_user_charge(struct rdgram_user *user, u64 time)
{
	u32 percent = READ_ONCE(rdgram_params.user_worker_percent) * num_online_cpus();
	s64 earliest = ktime_get_ns() - RDGRAM_WORKER_BURST_NS;
	s64 old = atomic64_read(&user->paid_at), new;

	do {
		new = max(old, earliest) + div_u64(time * 100, percent);
	} while (!atomic64_try_cmpxchg(&user->paid_at, &old, new));
	return new;
}

static void rdgram_held_set(struct rdgram_queue *queue, u64 held)
{
	long change = round_down(held, RDGRAM_HELD_UNIT) -
		      round_down(queue->held, RDGRAM_HELD_UNIT);

	queue->held = held;
	if (change)
		atomic_long_add(change, &queue->user->held);
}

bool rdgram_host_hold(struct rdgram_core *core, u32 bytes, bool vital)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	u64 held = queue->held + bytes;

	if (held >= RDGRAM_HELD_UNIT &&
	    atomic_long_read(&queue->user->held) >= READ_ONCE(rdgram_params.user_held) << vital)
		return false;
	rdgram_held_set(queue, held);
	return true;
}

void rdgram_host_unhold(struct rdgram_core *core, u32 bytes)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	rdgram_held_set(queue, queue->held - bytes);
}
