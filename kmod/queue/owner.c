// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A worker borrows the owner's address space, memory cgroup and memory policy.
 *
 * It cannot borrow the cpu cgroup. No exported call charges time to one, and a
 * kernel thread that joined it would keep it from ever being reported frozen.
 * The time is taken from a share that each user has instead.
 */
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>

#include "owner.h"

#ifdef CONFIG_NUMA
/* A copy, since a module cannot drop a reference to a policy. */
static void rdgram_policy_copy(struct mempolicy *policy, struct task_struct *task)
{
	int node = cpu_to_mem(task_cpu(task));

	task_lock(task);
	if (task->mempolicy && task->mempolicy->mode != MPOL_LOCAL) {
		*policy = *task->mempolicy;
	} else {
		*policy = (struct mempolicy){ .mode = MPOL_PREFERRED };
		node_set(node, policy->nodes);
	}
	task_unlock(task);
	/* The nearest of several nodes is the one nearest to @task, wherever the worker runs. */
	policy->home_node = node;
	atomic_set(&policy->refcnt, 1);
}

static struct mempolicy *rdgram_policy_swap(struct mempolicy *policy)
{
	task_lock(current);
	swap(current->mempolicy, policy);
	task_unlock(current);
	return policy;
}
#else
static void rdgram_policy_copy(struct mempolicy *policy, struct task_struct *task)
{
}

static struct mempolicy *rdgram_policy_swap(struct mempolicy *policy)
{
	return NULL;
}
#endif

static void rdgram_owner_get_policy(struct rdgram_queue *queue, struct mempolicy *policy)
{
	struct task_struct *task;

	rcu_read_lock();
	spin_lock_bh(&queue->lock);
	task = pid_task(queue->thread, PIDTYPE_PID) ?: pid_task(queue->owner, PIDTYPE_TGID);
	spin_unlock_bh(&queue->lock);
	rdgram_policy_copy(policy, task ?: current);
	rcu_read_unlock();
}

void rdgram_owner_borrow(struct rdgram_queue *queue, struct rdgram_loan *loan)
{
	loan->start = ktime_get_ns();
	loan->start_runtime = READ_ONCE(current->se.sum_exec_runtime);
	kthread_use_mm(queue->mm);
	loan->old_memcg = set_active_memcg(queue->memcg);
	rdgram_owner_get_policy(queue, &loan->policy);
	loan->old_policy = rdgram_policy_swap(&loan->policy);
}

/* The clock also counts sleep, and the scheduler's figure can be a tick behind. */
static u64 rdgram_loan_time(const struct rdgram_loan *loan)
{
	u64 runtime = READ_ONCE(current->se.sum_exec_runtime) - loan->start_runtime;

	return min(ktime_get_ns() - loan->start, runtime + TICK_NSEC);
}

void rdgram_owner_return(struct rdgram_queue *queue, struct rdgram_loan *loan)
{
	rdgram_policy_swap(loan->old_policy);
	set_active_memcg(loan->old_memcg);
	kthread_unuse_mm(queue->mm);

	spin_lock_bh(&queue->lock);
	queue->worker_at = rdgram_user_charge(queue->user, rdgram_loan_time(loan));
	spin_unlock_bh(&queue->lock);
}
