// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/rdgram */
#include <linux/compat.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "../admin/admin.h"
#include "queue.h"

/* Fetch a struct that starts with its size, and had @least bytes when it was first released. */
int rdgram_arg_get_grown(void *arg, size_t size, size_t least, const void __user *from)
{
	u32 given;

	if (get_user(given, (const u32 __user *)from))
		return -EFAULT;
	if (given < least)
		return -EINVAL;
	if (given > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(arg, size, from, given);
}

int rdgram_arg_get(void *arg, size_t size, const void __user *from)
{
	return rdgram_arg_get_grown(arg, size, size, from);
}

int rdgram_arg_put(void __user *to, const void *arg, size_t size)
{
	return copy_to_user(to, arg, size) ? -EFAULT : 0;
}

static int rdgram_open(struct inode *inode, struct file *file)
{
	file->private_data = rdgram_queue_create();
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int rdgram_release(struct inode *inode, struct file *file)
{
	rdgram_queue_release(file->private_data);
	return 0;
}

/*
 * Release may come long after the owner's death, if a child has the fd. This
 * runs in the owner's last thread, and before its parent is told. It also sees
 * an exec while a worker that is stuck in a fault keeps the old mapping alive.
 */
static int rdgram_file_flush(struct file *file, fl_owner_t id)
{
	struct rdgram_queue *queue = file->private_data;
	bool dying = current->flags & PF_EXITING && !atomic_read(&current->signal->live);

	if ((dying || current->in_execve) && READ_ONCE(queue->owner) == task_tgid(current))
		rdgram_queue_shutdown(queue, true);
	return 0;
}

static int rdgram_check_owner(struct rdgram_queue *queue)
{
	/* Pairs with rdgram_queue_start(), which sets it last. */
	struct mm_struct *mm = smp_load_acquire(&queue->mm);

	if (!mm)
		return -ENXIO;
	return mm == current->mm ? 0 : -EPERM;
}

static int rdgram_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct rdgram_queue *queue = file->private_data;

	return rdgram_check_owner(queue) ?: rdgram_rings_map(queue, vma);
}

static __poll_t rdgram_poll(struct file *file, poll_table *wait)
{
	struct rdgram_queue *queue = file->private_data;

	poll_wait(file, &queue->wait, wait);
	return rdgram_check_owner(queue) == -ENXIO ? EPOLLERR : rdgram_poll_mask(queue);
}

static long rdgram_ioctl(struct file *file, unsigned int cmd, unsigned long value)
{
	struct rdgram_queue *queue = file->private_data;
	void __user *arg = (void __user *)value;
	int err;

	if (unlikely(cmd == RDGRAM_IOC_ALIAS(cmd)))
		cmd = _IO(RDGRAM_IOC_MAGIC, _IOC_NR(cmd));
	if (cmd < RDGRAM_IOC_SETUP || cmd > RDGRAM_IOC_PATH_QUERY)
		return -ENOTTY;
	if (cmd == RDGRAM_IOC_SETUP)
		return rdgram_queue_setup(queue, arg);
	err = rdgram_check_owner(queue);
	if (err)
		return err;
	/* The mapping is how we learn of an exec, so nothing starts without it. */
	if (!READ_ONCE(queue->mapped))
		return -ENXIO;
	if (cmd == RDGRAM_IOC_SUBMIT)
		return value ? -EINVAL : rdgram_enter_submit(queue);
	if (cmd == RDGRAM_IOC_ENTER)
		return rdgram_enter(queue, arg);
	if (cmd == RDGRAM_IOC_READABLE)
		return value > 1 ? -EINVAL : rdgram_set_readable(queue, value);
	if (READ_ONCE(queue->shut))
		return -ESHUTDOWN;

	switch (cmd) {
	case RDGRAM_IOC_WAKE:
		return value ? -EINVAL : rdgram_wake(queue);
	case RDGRAM_IOC_SHUTDOWN:
		if (value)
			return -EINVAL;
		rdgram_queue_shutdown(queue, false);
		return 0;
	case RDGRAM_IOC_ENDPOINT_OPEN:
		return rdgram_binding_open(queue, arg);
	case RDGRAM_IOC_ENDPOINT_CLOSE:
		return rdgram_binding_close(queue, value);
	case RDGRAM_IOC_ENDPOINT_DRAIN:
		return rdgram_control_drain(queue, value);
	case RDGRAM_IOC_ENDPOINT_QUERY:
		return rdgram_control_endpoint(queue, arg);
	case RDGRAM_IOC_PEER_LOOKUP:
		return rdgram_control_lookup(queue, arg);
	case RDGRAM_IOC_PEER_CONTEXT:
		return rdgram_control_context(queue, arg);
	case RDGRAM_IOC_PEER_QUERY:
		return rdgram_control_peer(queue, arg);
	case RDGRAM_IOC_FLUSH:
		return rdgram_flush(queue, arg);
	case RDGRAM_IOC_DISCARD:
		return rdgram_control_discard(queue, arg);
	case RDGRAM_IOC_GET_EVENT:
		return rdgram_control_event(queue, arg);
	case RDGRAM_IOC_REGION_REGISTER:
		return rdgram_region_register(queue, arg);
	case RDGRAM_IOC_REGION_DEREGISTER:
		return rdgram_region_deregister(queue, arg);
	case RDGRAM_IOC_ADDRESS_ADD:
		return rdgram_address_add(queue, arg);
	case RDGRAM_IOC_ADDRESS_DROP:
		return rdgram_address_drop(queue, arg);
	case RDGRAM_IOC_PEER_ADDRESS:
		return rdgram_control_candidate(queue, arg);
	case RDGRAM_IOC_PATH_QUERY:
		return rdgram_control_path(queue, arg);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations rdgram_fops = {
	.owner		= THIS_MODULE,
	.open		= rdgram_open,
	.flush		= rdgram_file_flush,
	.release	= rdgram_release,
	.mmap		= rdgram_mmap,
	.poll		= rdgram_poll,
	.unlocked_ioctl	= rdgram_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
	.show_fdinfo	= rdgram_show_fdinfo,
};

struct miscdevice rdgram_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "rdgram",
	.fops	= &rdgram_fops,
};
