/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What an administrator sets and sees. */
#ifndef RDGRAM_ADMIN_H
#define RDGRAM_ADMIN_H

#include <linux/sysfs.h>

#include "../proto/endpoint.h"

struct file;
struct rdgram_binding;
struct rdgram_queue;
struct seq_file;

/* Flushes that report through a completion, pending or unreaped, on one queue. */
#define RDGRAM_FLUSH_LIMIT	1024

/* params.c. The values can change at any time. */
struct rdgram_params {
	u64 budget;
	u64 window;
	u64 max_peers;
	u64 max_envelopes;
	u64 peer_timeout_ms;
	u64 stall_ms;
	u64 max_regions;
	u64 flows;
	u64 max_handshakes;
	u64 reply_rate;
	u64 user_queues;
	u64 user_endpoints;
	u64 user_held;
	u64 user_worker_percent;
	bool newreno;
};

extern struct rdgram_params rdgram_params;

int rdgram_params_setup(struct rdgram_setup *setup);
int rdgram_params_endpoint(struct rdgram_config *config, const struct rdgram_endpoint_opts *opts);

/* registry.c. These sleep. */
void rdgram_registry_add_queue(struct rdgram_queue *queue);
void rdgram_registry_remove_queue(struct rdgram_queue *queue);
int rdgram_registry_prepare(struct rdgram_binding *binding);
void rdgram_registry_add(struct rdgram_binding *binding);
void rdgram_registry_remove(struct rdgram_binding *binding);
u64 rdgram_registry_total(enum rdgram_counter counter);

/* netlink.c */
int rdgram_admin_init(void);
void rdgram_admin_exit(void);

/* notify.c: under the queue's lock. It cannot fail. @peer may be NULL. */
void rdgram_notify(struct rdgram_binding *binding, const struct rdgram_peer *peer,
		   enum rdgram_notice type);

/* fdinfo.c */
void rdgram_show_fdinfo(struct seq_file *seq, struct file *file);

/* sysfs.c */
const struct attribute_group **rdgram_sysfs_groups(void);

#endif
