// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The counts that a user's limits apply to, across all namespaces. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/user_namespace.h>

#include "queue.h"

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
