// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../proto.h"

/* The first two are as in the directory. */
enum rdgram_conv_key { RDGRAM_KEY_HALF, RDGRAM_KEY_IN, RDGRAM_KEY_OUT };

/* A peer's entry in its port. It is apart from the peer, since most have none. */
struct rdgram_signpost {
	struct rdgram_index_node in;
	struct rdgram_index_node out;	/* once it is live: a RESET or an ICMP error quotes this */
	struct rdgram_endpoint *ep;
	const struct rdgram_peer *peer;
};

static struct rdgram_endpoint *rdgram_port_named(const struct rdgram_port *port, u32 name)
{
	u32 i;

	for (i = 0; name && i < port->nr_members; i++)
		if (rdgram_wire_name(port->members[i]->addr.id) == name)
			return port->members[i];
	return NULL;
}

void rdgram_port_join(struct rdgram_endpoint *ep)
{
	struct rdgram_port *port = ep->port;

	rdgram_host_port_lock(port);
	while (!rdgram_wire_name(ep->addr.id) ||
	       rdgram_port_named(port, rdgram_wire_name(ep->addr.id)))
		ep->addr.id++;
	port->members[port->nr_members++] = port->members[port->nr_open];
	port->members[port->nr_open++] = ep;
	rdgram_host_port_unlock(port);
}

/* Move @ep to the end of the first *@nr members, if it is among them, and count one less. */
static void rdgram_port_exclude(struct rdgram_port *port, struct rdgram_endpoint *ep, u32 *nr)
{
	u32 i;

	for (i = 0; i < *nr; i++) {
		if (port->members[i] == ep) {
			port->members[i] = port->members[--*nr];
			port->members[*nr] = ep;
		}
	}
}

/* @ep takes no more newcomers. */
void rdgram_port_retire(struct rdgram_endpoint *ep)
{
	rdgram_host_port_lock(ep->port);
	rdgram_port_exclude(ep->port, ep, &ep->port->nr_open);
	rdgram_host_port_unlock(ep->port);
}

/* Each of its peers leaves as it ends. */
void rdgram_port_leave(struct rdgram_endpoint *ep)
{
	rdgram_host_port_lock(ep->port);
	rdgram_port_exclude(ep->port, ep, &ep->port->nr_open);
	rdgram_port_exclude(ep->port, ep, &ep->port->nr_members);
	rdgram_host_port_unlock(ep->port);
}

bool rdgram_port_add_peer(struct rdgram_peer *peer, bool urgent)
{
	struct rdgram_port *port = peer->ep->port;
	struct rdgram_signpost *post;

	post = rdgram_host_alloc_bytes(rdgram_core_of(peer), sizeof(*post), urgent);
	if (!post)
		return false;
	post->ep = peer->ep;
	post->peer = peer;
	rdgram_index_node_init(&post->in);
	rdgram_index_node_init(&post->out);
	rdgram_host_port_lock(port);
	rdgram_index_add(&port->conversations, &post->in, peer->conv.cid, RDGRAM_KEY_HALF);
	rdgram_host_port_unlock(port);
	return true;
}

/* Take the entry of @peer out, if it still has one. It has the key that the directory has. */
static struct rdgram_signpost *rdgram_port_take(struct rdgram_port *port,
						const struct rdgram_peer *peer)
{
	const struct rdgram_index_key *key = &peer->entry.by_conv.key;
	struct rdgram_index_node *node = rdgram_index_find(&port->conversations, key->k1, key->k2);

	for (; node; node = rdgram_index_next(node)) {
		struct rdgram_signpost *post = container_of(node, struct rdgram_signpost, in);

		if (post->peer == peer) {
			rdgram_index_del(&port->conversations, &post->in);
			rdgram_index_del(&port->conversations, &post->out);
			return post;
		}
	}
	return NULL;
}

void rdgram_port_rekey_peer(struct rdgram_peer *peer, u64 conv, bool live)
{
	struct rdgram_port *port = peer->ep->port;
	struct rdgram_signpost *post;

	rdgram_host_port_lock(port);
	post = rdgram_port_take(port, peer);
	rdgram_index_add(&port->conversations, &post->in, conv,
			 live ? RDGRAM_KEY_IN : RDGRAM_KEY_HALF);
	if (live)
		rdgram_index_add(&port->conversations, &post->out, peer->conv.out, RDGRAM_KEY_OUT);
	rdgram_host_port_unlock(port);
}

void rdgram_port_del_peer(struct rdgram_peer *peer)
{
	struct rdgram_port *port = peer->ep->port;
	struct rdgram_signpost *post;

	rdgram_host_port_lock(port);
	post = rdgram_port_take(port, peer);
	rdgram_host_port_unlock(port);
	if (post)
		rdgram_host_free_bytes(rdgram_core_of(peer), post);
}

static struct rdgram_endpoint *rdgram_port_find(const struct rdgram_port *port, u64 conv,
						enum rdgram_conv_key key)
{
	struct rdgram_index_node *node = rdgram_index_find(&port->conversations, conv, key);

	if (!node)
		return NULL;
	if (key == RDGRAM_KEY_OUT)
		return container_of(node, struct rdgram_signpost, out)->ep;
	return container_of(node, struct rdgram_signpost, in)->ep;
}

/* The same @id gets the same member for as long as none comes or goes. */
static struct rdgram_endpoint *rdgram_port_choose(const struct rdgram_port *port, u64 id)
{
	u32 nr = port->nr_open ?: port->nr_members;

	return nr ? port->members[(u32)(id >> 32) % nr] : NULL;
}

/* What @packet is too short to have is zero. */
static struct rdgram_endpoint *rdgram_port_owner(const struct rdgram_port *port,
						 const struct rdgram_wire_handshake *packet)
{
	u64 conv = be64_to_cpu(packet->header.conv);

	switch (packet->header.type & RDGRAM_PKT_TYPE_MASK) {
	case RDGRAM_PKT_FRAMES:
	case RDGRAM_PKT_PATH:
		return rdgram_port_find(port, conv, RDGRAM_KEY_IN);
	case RDGRAM_PKT_HELLO:
		return rdgram_port_named(port, be32_to_cpu(packet->header.number));
	case RDGRAM_PKT_RESET:
		return rdgram_port_find(port, conv, RDGRAM_KEY_OUT);
	default:
		/* A REFUSE has no half of its own, and may have the whole id in its header. */
		return rdgram_port_find(port, conv, RDGRAM_KEY_HALF) ?:
		       rdgram_port_find(port, rdgram_conv(conv, be64_to_cpu(packet->cid)),
					RDGRAM_KEY_IN);
	}
}

/* GRO joins packets by their addresses, which several conversations can have in common. */
static void rdgram_port_cut(struct rdgram_input *in, const struct rdgram_wire_header *first)
{
	struct rdgram_wire_header next;
	u32 end;

	for (end = in->start + in->stride; end < in->size; end += in->stride) {
		if (in->size - end < sizeof(next))
			break;
		rdgram_netbuf_read(in->buf, end, sizeof(next), &next);
		if (next.conv != first->conv ||
		    (next.type ^ first->type) & RDGRAM_PKT_TYPE_MASK)
			break;
	}
	in->size = min(in->size, end);
}

struct rdgram_endpoint *rdgram_port_steer(struct rdgram_port *port, struct rdgram_input *in)
{
	u32 size = min(in->stride, in->size - in->start);
	struct rdgram_wire_handshake packet = {};
	struct rdgram_endpoint *ep;

	if (size >= RDGRAM_HEADER_SIZE) {
		rdgram_netbuf_read(in->buf, in->start, min_t(u32, size, sizeof(packet)), &packet);
		rdgram_port_cut(in, &packet.header);
	}
	rdgram_host_port_lock(port);
	ep = rdgram_port_owner(port, &packet) ?: rdgram_port_choose(port, be64_to_cpu(packet.id));
	rdgram_host_port_unlock(port);
	return ep;
}

struct rdgram_endpoint *rdgram_port_sender(struct rdgram_port *port,
					   const struct rdgram_wire_header *quote)
{
	struct rdgram_endpoint *ep;

	rdgram_host_port_lock(port);
	if (!quote)
		ep = rdgram_port_choose(port, 0);
	else
		ep = rdgram_port_find(port, be64_to_cpu(quote->conv),
				      quote->type == RDGRAM_PKT_HELLO ? RDGRAM_KEY_HALF :
									RDGRAM_KEY_OUT);
	rdgram_host_port_unlock(port);
	return ep;
}
