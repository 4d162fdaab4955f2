// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A link, a port of the switch or a processor, with a tail-drop queue. */
#include "sim.h"

bool server_takes_time(const struct server *server)
{
	return server->ns_per_kb || server->ns_per_packet;
}

/* What waits, in the unit of server->queue. */
u64 server_backlog(const struct server *server)
{
	u64 wait = rdgram_left(server->busy_until, sim.now);

	if (!wait || !server_takes_time(server))
		return 0;
	return server->ns_per_kb ? wait * 1000 / server->ns_per_kb : wait / server->ns_per_packet;
}

void server_occupy(struct server *server, u32 size)
{
	server->busy_until = max(server->busy_until, sim.now) + server->ns_per_packet +
			     ((u64)(size + FRAMING) * server->ns_per_kb + 500) / 1000;
}

/* Adds the packet's time here to *@delay. Returns false if the queue has no room for it. */
bool server_enqueue(struct server *server, u32 size, u64 *delay, bool *congested)
{
	u64 backlog = server_backlog(server);

	if (!server_takes_time(server))
		return true;
	if (backlog + (server->ns_per_kb ? size : 1) > server->queue) {
		server->dropped++;
		return false;
	}
	*congested |= server->mark_above && backlog > server->mark_above;
	server_occupy(server, size);
	*delay += server->busy_until - sim.now;
	return true;
}
