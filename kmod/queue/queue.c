// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of a queue. */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "../admin/admin.h"
#include "../compat/compat.h"
#include "queue.h"

static void rdgram_queue_orphaned(struct work_struct *work)
{
	rdgram_queue_shutdown(container_of(work, struct rdgram_queue, orphaned), true);
}

struct rdgram_queue *rdgram_queue_create(void)
{
	struct rdgram_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	int i;

	if (!queue)
		return NULL;
	kref_init(&queue->kref);
	spin_lock_init(&queue->lock);
	mutex_init(&queue->mutex);
	mutex_init(&queue->submit_mutex);
	init_waitqueue_head(&queue->wait);
	init_waitqueue_head(&queue->idle);
	INIT_LIST_HEAD(&queue->sending);
	for (i = 0; i < RDGRAM_CHUNK_ORDERS; i++)
		INIT_LIST_HEAD(&queue->chunks[i]);
	INIT_WORK(&queue->orphaned, rdgram_queue_orphaned);
	rdgram_progress_init(queue);
	rdgram_worker_init(queue);
	rdgram_faulters_init(queue);
	return queue;
}

static int rdgram_queue_start(struct rdgram_queue *queue, struct rdgram_setup *setup)
{
	struct rdgram_user *user = rdgram_user_get();
	int err = -EMFILE;

	if (!user)
		return -ENOMEM;
	if (atomic_inc_return(&user->queues) > READ_ONCE(rdgram_params.user_queues))
		goto uncount;
	err = rdgram_rings_create(&queue->rings, setup);
	if (err)
		goto uncount;

	rdgram_core_init(&queue->core, setup->peer_send_limit,
			 setup->arena_size ? RDGRAM_ARENA_INLINE_SIZE : RDGRAM_INLINE_SIZE);
	queue->limits[RDGRAM_KIND_SEND].max = setup->send_limit;
	queue->limits[RDGRAM_KIND_RECV].max = setup->recv_limit;
	queue->limits[RDGRAM_KIND_FLUSH].max = RDGRAM_FLUSH_LIMIT;
	queue->limits[RDGRAM_KIND_PART].max = setup->recv_limit;
	queue->limits[RDGRAM_KIND_SERVICE].max = setup->recv_limit;
	queue->event_mask = EPOLLPRI;
	if (setup->flags & RDGRAM_SETUP_READABLE_EVENTS)
		queue->event_mask |= EPOLLIN | EPOLLRDNORM;
	queue->user = user;
	queue->memcg = get_mem_cgroup_from_mm(current->mm);
	get_task_comm(queue->comm, current->group_leader);
	WRITE_ONCE(queue->owner, get_pid(task_tgid(current)));
	queue->uid = current_uid();
	mmgrab(current->mm);
	rdgram_registry_add_queue(queue);
	/* Whoever sees the address space may use all of the above. */
	smp_store_release(&queue->mm, current->mm);
	return 0;

uncount:
	atomic_dec(&user->queues);
	rdgram_user_put(user);
	return err;
}

int rdgram_queue_setup(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_setup setup;
	int err;

	err = rdgram_arg_get_grown(&setup, sizeof(setup), offsetof(typeof(setup), arena_size),
				   arg) ?: rdgram_params_setup(&setup);
	if (err)
		return err;
	setup.abi_version = RDGRAM_ABI_VERSION;
	setup.features = RDGRAM_FEATURE_TRAFFIC_CLASS | RDGRAM_FEATURE_PATIENT |
			 RDGRAM_FEATURE_ARENA | RDGRAM_FEATURE_QUIET | RDGRAM_FEATURE_SERVERS |
			 RDGRAM_FEATURE_REGIONS | RDGRAM_FEATURE_PATHS;
	setup.buffered_max = RDGRAM_EAGER_MAX;

	mutex_lock(&queue->mutex);
	err = queue->mm ? -EBUSY : rdgram_queue_start(queue, &setup);
	mutex_unlock(&queue->mutex);
	return err ?: rdgram_arg_put(arg, &setup, min_t(size_t, setup.size, sizeof(setup)));
}

/* On return, whoever did the work, every operation is complete and every port is free. */
void rdgram_queue_shutdown(struct rdgram_queue *queue, bool died)
{
	mutex_lock(&queue->mutex);
	if (!queue->shut)
		rdgram_bindings_close(queue, died);
	mutex_unlock(&queue->mutex);
}

/* The last reference can go in a softirq. */
static void rdgram_queue_free(struct kref *kref)
{
	struct rdgram_queue *queue = container_of(kref, struct rdgram_queue, kref);

	if (queue->user)
		rdgram_user_put(queue->user);
	mem_cgroup_put(queue->memcg);
	put_pid(queue->thread);
	put_pid(queue->owner);
	kfree(queue);
}

void rdgram_queue_put(struct rdgram_queue *queue)
{
	kref_put(&queue->kref, rdgram_queue_free);
}

/*
 * The file is closed and unmapped. Calls from links and faulters that are
 * still under way hold references, but find nothing left to act on.
 */
void rdgram_queue_release(struct rdgram_queue *queue)
{
	if (queue->mm) {
		rdgram_queue_shutdown(queue, true);
		rdgram_registry_remove_queue(queue);
		rdgram_progress_stop(queue);
		timer_delete_sync(&queue->tick);
		cancel_work_sync(&queue->worker);
		cancel_work_sync(&queue->orphaned);

		rdgram_rings_destroy(queue);
		rdgram_chunks_free(queue);
		rdgram_freelists_empty(queue);
		atomic_dec(&queue->user->queues);
		mmdrop(queue->mm);
	}
	rdgram_queue_put(queue);
}
