// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ioctls on regions. Neither looks at a page, so they cost the same at any size. */
#include "../compat/pkeys.h"
#include "queue.h"

#define RDGRAM_REGION_FLAGS \
	(RDGRAM_REGION_READ | RDGRAM_REGION_WRITE | RDGRAM_REGION_KEY | RDGRAM_REGION_EVENTS)

static bool rdgram_region_valid(const struct rdgram_region *arg)
{
	return !(arg->flags & ~RDGRAM_REGION_FLAGS) && !arg->reserved &&
	       (arg->flags & RDGRAM_REGION_KEY || !arg->key) &&
	       arg->addr <= ULONG_MAX && arg->len <= ULONG_MAX - arg->addr;
}

static int rdgram_region_remove(struct rdgram_queue *queue, u32 endpoint, u64 key)
{
	struct rdgram_registration *region = NULL;
	struct rdgram_binding *binding;
	int err;

	rdgram_queue_lock(queue);
	binding = rdgram_binding_find(queue, endpoint);
	if (binding)
		region = rdgram_region_find(&binding->ep, key);
	err = region ? 0 : binding ? -ENOKEY : -EBADF;
	if (region) {
		rdgram_region_withdraw(region);
		while (!rdgram_region_clear(&queue->core, region))
			rdgram_queue_relax(queue);
		rdgram_queue_progress(queue, RDGRAM_STEPS);
		rdgram_work_quiesce(queue);
	}
	rdgram_queue_unlock(queue);
	kfree(region);
	return err;
}

int rdgram_region_register(struct rdgram_queue *queue, void __user *uarg)
{
	struct rdgram_registration *region;
	struct rdgram_binding *binding;
	struct rdgram_region arg;
	int err = rdgram_arg_get(&arg, sizeof(arg), uarg);

	if (err)
		return err;
	if (!rdgram_region_valid(&arg))
		return -EINVAL;
	region = kmalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return -ENOMEM;
	region->base = u64_to_user_ptr(arg.addr);
	region->len = arg.len;
	region->context = arg.context;
	region->flags = arg.flags;
	region->pkeys = rdgram_pkeys_read();
	region->key.key = arg.key;

	rdgram_queue_lock(queue);
	binding = rdgram_binding_find(queue, arg.endpoint);
	err = binding ? rdgram_region_add(&binding->ep, region) : -EBADF;
	arg.key = region->key.key;
	rdgram_queue_unlock(queue);
	if (err) {
		kfree(region);
		return err;
	}
	err = rdgram_arg_put(uarg, &arg, sizeof(arg));
	if (err)
		rdgram_region_remove(queue, arg.endpoint, arg.key);
	return err;
}

int rdgram_region_deregister(struct rdgram_queue *queue, void __user *uarg)
{
	struct rdgram_region arg;
	int err = rdgram_arg_get(&arg, sizeof(arg), uarg);

	if (err)
		return err;
	return arg.reserved ? -EINVAL : rdgram_region_remove(queue, arg.endpoint, arg.key);
}
