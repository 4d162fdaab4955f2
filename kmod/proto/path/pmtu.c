// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The path MTU. It starts as the route's. Where large packets keep vanishing
 * and no ICMP says why, it falls back and is then raised by padded probes, as
 * in RFC 8899. The route's size is probed first, so a false alarm is brief.
 */
#include "../proto.h"

#define RDGRAM_PMTU_STRIKES	4
#define RDGRAM_PMTU_TRIES	3
#define RDGRAM_PMTU_PRECISION	16
#define RDGRAM_PMTU_RETRY_NS	(60ULL * NSEC_PER_SEC)

/* The size to fall back to: what any IPv6 path carries, and then any IPv4 path. */
static u32 rdgram_pmtu_fallback(u32 lost_size)
{
	return lost_size > 1200 ? 1200 : RDGRAM_PMTU_SAFE;
}

void rdgram_pmtu_refresh(struct rdgram_path *path)
{
	struct rdgram_pmtu *pmtu = &path->pmtu;
	u32 limit = clamp_t(u32, rdgram_host_dest_mtu(path->dest), RDGRAM_MTU_MIN, pmtu->remote);

	if (limit == pmtu->limit)
		return;
	pmtu->limit = limit;
	pmtu->ceiling = limit;
	pmtu->mtu = limit;
	pmtu->strikes = 0;
}

void rdgram_pmtu_acked(struct rdgram_path *path, const struct rdgram_record *record)
{
	struct rdgram_pmtu *pmtu = &path->pmtu;

	if (record->packet_size >= pmtu->strike_size)
		pmtu->strikes = 0;
	if (record->kind == RDGRAM_REC_MTU_PROBE) {
		pmtu->probing = false;
		pmtu->tries = 0;
		pmtu->mtu = clamp(record->packet_size, pmtu->mtu, pmtu->limit);
		pmtu->ceiling = max(pmtu->ceiling, pmtu->mtu);
	}
}

/* Called once for each round of losses, with the largest packet among them. */
void rdgram_pmtu_lost(struct rdgram_path *path, u32 size)
{
	struct rdgram_pmtu *pmtu = &path->pmtu;

	if (size <= rdgram_pmtu_fallback(size) || size > pmtu->mtu)
		return;
	if (!pmtu->strikes++ || size < pmtu->strike_size)
		pmtu->strike_size = size;
	if (pmtu->strikes < RDGRAM_PMTU_STRIKES)
		return;
	pmtu->mtu = rdgram_pmtu_fallback(pmtu->strike_size);
	pmtu->ceiling = pmtu->limit;
	pmtu->strikes = 0;
	pmtu->tries = 0;
	rdgram_count(path->peer, RDGRAM_C_MTU_FALLBACKS, 1);
}

void rdgram_pmtu_probe_lost(struct rdgram_path *path, u32 size)
{
	struct rdgram_pmtu *pmtu = &path->pmtu;

	pmtu->probing = false;
	if (++pmtu->tries < RDGRAM_PMTU_TRIES)
		return;
	pmtu->tries = 0;
	pmtu->ceiling = clamp_t(u32, size - 1, pmtu->mtu, pmtu->ceiling);
	pmtu->retry_time = rdgram_now(path->peer) + RDGRAM_PMTU_RETRY_NS;
}

/* The size of the probe to send now, or 0. */
u32 rdgram_pmtu_probe_size(struct rdgram_path *path)
{
	struct rdgram_pmtu *pmtu = &path->pmtu;

	if (pmtu->probing || !rdgram_peer_sending(path->peer) || path->recovery.pto_count)
		return 0;
	if (rdgram_now(path->peer) >= pmtu->retry_time)
		pmtu->ceiling = pmtu->limit;
	if (pmtu->ceiling == pmtu->limit)
		return pmtu->limit;
	if (pmtu->ceiling - pmtu->mtu < RDGRAM_PMTU_PRECISION)
		return 0;
	return (pmtu->mtu + pmtu->ceiling) / 2;
}
