/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A shared port: endpoints of any queues, its members, behind one address. A packet of
 * a conversation goes to the member that has it, so none moves when others come and go.
 * A HELLO goes to the member that it names, or else to one that is not draining.
 */
#ifndef RDGRAM_PORT_H
#define RDGRAM_PORT_H

#include "../packet/input.h"

#define RDGRAM_PORT_MEMBERS	256

/* It starts zeroed, and has a lock of its own. */
struct rdgram_port {
	struct rb_root conversations;
	u32 nr_members;
	u32 nr_open;			/* the first so many take newcomers */
	struct rdgram_endpoint *members[RDGRAM_PORT_MEMBERS];
};

void rdgram_port_join(struct rdgram_endpoint *ep);
void rdgram_port_retire(struct rdgram_endpoint *ep);
void rdgram_port_leave(struct rdgram_endpoint *ep);
bool rdgram_port_add_peer(struct rdgram_peer *peer, bool urgent);
void rdgram_port_rekey_peer(struct rdgram_peer *peer, u64 conv, bool live);
void rdgram_port_del_peer(struct rdgram_peer *peer);

/*
 * For the host, which holds no queue's lock, and has to keep an endpoint that closes meanwhile.
 * Each returns NULL if there is no member to tell.
 */

/* The member for the packet at in->start. Lowers in->size to where the packets for it end. */
struct rdgram_endpoint *rdgram_port_steer(struct rdgram_port *port, struct rdgram_input *in);
/* The member that sent @quote, or without one any. */
struct rdgram_endpoint *rdgram_port_sender(struct rdgram_port *port,
					   const struct rdgram_wire_header *quote);

#endif
