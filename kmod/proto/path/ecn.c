// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Data leaves as ECN-capable, unless the path drops such packets (RFC 9000,
 * 13.4.2). Heavy loss can look the same, so after falling back to plain
 * packets an empty ECN-capable probe finds out, and a false alarm is brief.
 */
#include "../proto.h"

/* Fewer than the MTU's, so that this is tried first. */
#define RDGRAM_ECN_STRIKES	3
#define RDGRAM_ECN_RETRY_NS	(10 * NSEC_PER_MSEC)
#define RDGRAM_ECN_RETRY_SHIFT	13	/* about 80 s at most */
/* From a probe timeout of this length on, the strikes would take seconds. */
#define RDGRAM_ECN_DEAR_NS	(250 * NSEC_PER_MSEC)

void rdgram_ecn_acked(struct rdgram_path *path, const struct rdgram_record *record)
{
	struct rdgram_ecn *ecn = &path->ecn;

	if (record->kind == RDGRAM_REC_ECN_PROBE)
		*ecn = (struct rdgram_ecn){};
	else if (record->flight_size)
		ecn->strikes = 0;
}

/* Called once for each round of losses that has data among them. */
void rdgram_ecn_lost(struct rdgram_path *path)
{
	struct rdgram_ecn *ecn = &path->ecn;

	if (ecn->off)
		return;
	/* The last try need not wait for a timeout: a plain packet behind it gives the verdict. */
	if (++ecn->strikes == RDGRAM_ECN_STRIKES - 1)
		path->recovery.witness = true;
	if (ecn->strikes < RDGRAM_ECN_STRIKES)
		return;
	ecn->off = true;
	rdgram_pmtu_excuse(&path->pmtu);
	rdgram_count(path->peer, RDGRAM_C_ECN_FALLBACKS, 1);
}

/* An ACK is overdue. On a long path data leaves plain first, and the probe judges afterwards. */
void rdgram_ecn_timeout(struct rdgram_path *path)
{
	struct rdgram_ecn *ecn = &path->ecn;

	if (ecn->off || !path->recovery.in_flight ||
	    rdgram_rtt_pto(&path->rtt, false) < RDGRAM_ECN_DEAR_NS)
		return;
	ecn->off = true;
	ecn->guessed = true;
	ecn->strikes++;
}

void rdgram_ecn_probe_lost(struct rdgram_path *path)
{
	struct rdgram_ecn *ecn = &path->ecn;

	if (ecn->guessed)
		rdgram_count(path->peer, RDGRAM_C_ECN_FALLBACKS, 1);
	ecn->guessed = false;
	ecn->probing = false;
	ecn->retry_time = rdgram_now(path->peer) + ((u64)RDGRAM_ECN_RETRY_NS << ecn->tries);
	ecn->tries += ecn->tries < RDGRAM_ECN_RETRY_SHIFT;
}

/* A probe proves something only once plain data gets through. */
bool rdgram_ecn_probe_due(const struct rdgram_path *path)
{
	const struct rdgram_ecn *ecn = &path->ecn;

	return !ecn->strikes && !ecn->probing && rdgram_peer_sending(path->peer) &&
	       !path->recovery.pto_count && rdgram_now(path->peer) >= ecn->retry_time;
}
