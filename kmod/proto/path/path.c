// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of a path. */
#include "../proto.h"

/* @path is zeroed. */
void rdgram_path_init(struct rdgram_path *path, struct rdgram_peer *peer)
{
	path->peer = peer;
	path->acks.due = RDGRAM_NEVER;
	path->pacer.due = RDGRAM_NEVER;
	path->acks.ce_count = (u32)RDGRAM_FIRST_NUMBER;
	rdgram_rtt_init(&path->rtt);
	rdgram_recovery_init(&path->recovery);
}

/* Takes over @dest. Returns false, and changes nothing, if that is NULL. */
bool rdgram_path_set_dest(struct rdgram_path *path, struct rdgram_dest *dest)
{
	if (!dest)
		return false;
	rdgram_path_stop(path);
	path->dest = dest;
	return true;
}

/* The handshake is over, or a first challenge. */
void rdgram_path_establish(struct rdgram_path *path, u32 remote_mtu)
{
	struct rdgram_recovery *rec = &path->recovery;

	rec->pto_count = 0;
	rec->unanswered = 0;
	path->pmtu.remote = min_t(u32, remote_mtu, RDGRAM_MTU_MAX);
	rdgram_pmtu_refresh(path);
	rdgram_congestion_init(path);
}

void rdgram_path_stop(struct rdgram_path *path)
{
	if (path->dest)
		rdgram_host_dest_put(path->dest);
	path->dest = NULL;
}
