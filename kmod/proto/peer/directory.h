/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finding an endpoint's peers. */
#ifndef RDGRAM_DIRECTORY_H
#define RDGRAM_DIRECTORY_H

#include <linux/siphash.h>

#include "../base.h"

struct rdgram_directory {
	struct list_head peers;
	struct rb_root by_conv, by_id, by_addr;
	struct rb_root by_age;		/* where a teardown or a dump can find its place */
	siphash_key_t addr_secret;	/* so that nobody can choose addresses that share a key */
	u64 last_age;
	u32 nr_peers;
	u32 nr_handshakes;		/* provisional peers, which are not in @nr_peers */
};

/* A peer's places in it, and among the queue's handles. */
struct rdgram_directory_entry {
	struct rdgram_index_node by_conv, by_id, by_addr;
	struct rdgram_ordered by_handle, by_age;
};

/* Whatever their ids. */
bool rdgram_addr_same_place(const struct rdgram_addr *a, const struct rdgram_addr *b);

void rdgram_directory_init(struct rdgram_endpoint *ep);
bool rdgram_directory_add(struct rdgram_peer *peer, const struct rdgram_addr *addr, bool urgent);
void rdgram_directory_promote(struct rdgram_peer *peer);
void rdgram_directory_refile(struct rdgram_peer *peer);
void rdgram_directory_del(struct rdgram_peer *peer);

void rdgram_peer_set_conv(struct rdgram_peer *peer, u64 conv, bool live);
void rdgram_peer_set_id(struct rdgram_peer *peer, u64 id);
void rdgram_peer_set_addr(struct rdgram_peer *peer, const struct rdgram_addr *addr);
void rdgram_peer_give_handle(struct rdgram_peer *peer);
void rdgram_peer_reveal(struct rdgram_peer *peer);

struct rdgram_peer *rdgram_peer_by_conv(struct rdgram_endpoint *ep, u64 conv, bool live);
struct rdgram_peer *rdgram_peer_by_id(struct rdgram_endpoint *ep, u64 id,
				      struct rdgram_peer *after);
struct rdgram_peer *rdgram_peer_by_addr(struct rdgram_endpoint *ep, const struct rdgram_addr *addr,
					struct rdgram_peer *after);

#define rdgram_for_each_by_id(peer, ep, id) \
	for ((peer) = NULL; ((peer) = rdgram_peer_by_id(ep, id, peer));)
#define rdgram_for_each_by_addr(peer, ep, addr) \
	for ((peer) = NULL; ((peer) = rdgram_peer_by_addr(ep, addr, peer));)

/* The rest is for the host too. This gives the oldest whose key is at least @age. */
struct rdgram_peer *rdgram_peer_by_age(struct rdgram_endpoint *ep, u64 age);
struct rdgram_peer *rdgram_peer_find(struct rdgram_core *core, u64 handle);
int rdgram_peer_lookup(struct rdgram_endpoint *ep, const struct rdgram_addr *addr, bool usable,
		       u64 *handle);

#endif
