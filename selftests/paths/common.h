/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Two endpoints with several paths between them, and what their paths do. */
#ifndef SELFTESTS_PATHS_COMMON_H
#define SELFTESTS_PATHS_COMMON_H

#include "traffic.h"

#define NETWORK		"selftests/paths/network "
#define LINK_KBIT	repeats(8000)
#define FOR_EVER_MS	3600000
/* Short, yet longer than a busy host keeps a guest's processor waiting. */
#define TIMEOUT_MS	(1000 + 1000 * slowdown())

#define SETTINGS(...)	(&(struct rdgram_endpoint_opts){ __VA_ARGS__ })

struct pair {
	struct node a, b;
	uint64_t peer, back;		/* a's handle, and b's */
	struct traffic traffic;
};

/* The bare address of @ns on one of the two links of "network links". */
const char *link_host(const char *ns, int link, bool ipv6);
/* Make those links, so slow that one of them is not enough. */
void links_up(void);
void link_cut(int link);
void link_heal(int link);

/* Unless @settings says otherwise, no peer times out and no stall is reported. */
void host_open(struct node *node, const char *ns, const char *host,
	       const struct rdgram_endpoint_opts *settings);
/* Returns the address with its port. @ns may be NULL. */
struct rdgram_addr host_add(const struct node *node, const char *ns, struct rdgram_addr addr);
void pair_connect(struct pair *pair);
/* From a to b, with messages of every size. Returns once some have arrived. */
void pair_start(struct pair *pair);
/* Also checks that both peers are live, and that there was no event but of paths. */
void pair_stop(struct pair *pair);

bool same_place(const struct rdgram_addr *a, const struct rdgram_addr *b);
/* False past the last. */
bool path_at(const struct node *node, uint64_t peer, uint32_t index, struct rdgram_path_info *info);

#define IN_STATE(state)	(1U << RDGRAM_PATH_##state)
#define ANSWERING	(IN_STATE(LIVE) | IN_STATE(SPARE))
#define ANY_STATE	(~0U)

/* How many paths to @remote, or with NULL to anywhere, are in one of @states. */
unsigned int paths_in(const struct node *node, uint64_t peer, const struct rdgram_addr *remote,
		      unsigned int states);
/* Wait until a's paths to @remote have carried far more than probes would be. */
void await_carrying(const struct pair *pair, const struct rdgram_addr *remote);
/* Pass over other events of paths, which a busy host can cause. */
struct rdgram_event await_path_event(const struct node *node, uint32_t type,
				     const struct rdgram_addr *remote);
struct rdgram_event await_other_event(const struct node *node, uint32_t type, int status);

#endif
