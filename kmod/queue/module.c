// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "../admin/admin.h"
#include "../link/udp.h"
#include "queue.h"

static int __init rdgram_init(void)
{
	int err = rdgram_memory_init();

	if (err)
		return err;
	err = -ENOMEM;
	rdgram_wq = alloc_workqueue("rdgram", WQ_UNBOUND, 0);
	if (!rdgram_wq)
		goto exit_memory;
	rdgram_fault_wq = alloc_workqueue("rdgram-fault", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rdgram_fault_wq)
		goto destroy_wq;
	err = rdgram_udp_init();
	if (err)
		goto destroy_fault_wq;
	err = rdgram_admin_init();
	if (err)
		goto unregister_link;
	rdgram_device.groups = rdgram_sysfs_groups();
	err = misc_register(&rdgram_device);
	if (err)
		goto exit_admin;
	return 0;

exit_admin:
	rdgram_admin_exit();
unregister_link:
	rdgram_udp_exit();
destroy_fault_wq:
	destroy_workqueue(rdgram_fault_wq);
destroy_wq:
	destroy_workqueue(rdgram_wq);
exit_memory:
	rdgram_memory_exit();
	return err;
}

static void __exit rdgram_exit(void)
{
	misc_deregister(&rdgram_device);
	rdgram_admin_exit();
	rdgram_udp_exit();
	destroy_workqueue(rdgram_fault_wq);
	destroy_workqueue(rdgram_wq);
	/* Endpoints, and through them queues, are freed after a grace period. */
	rcu_barrier();
	rdgram_memory_exit();
}

module_init(rdgram_init);
module_exit(rdgram_exit);

MODULE_DESCRIPTION("Reliable datagram endpoints and completion queues");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(RDGRAM_VERSION);
