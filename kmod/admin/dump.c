// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One endpoint's part of a dump, a few entries for each hold of its queue's lock.
 * Whatever exists throughout a dump appears in it once. Operations and messages
 * that are younger than the dump are left out, so that it ends under any load.
 */
#include "inspect.h"

/* On one endpoint. Each receive and message that goes has to look at them all. */
#define RDGRAM_CURSORS_MAX	16

enum rdgram_part {
	RDGRAM_PART_SENDS,		/* these two for each peer */
	RDGRAM_PART_MESSAGES,
	RDGRAM_PART_POSTED,
	RDGRAM_PART_FLUSHES,
};

/* An operation or a message, as it is shown. */
struct rdgram_row {
	const struct rdgram_peer *peer;
	const struct rdgram_op *op;	/* NULL for an unmatched message, or a peer's request */
	u64 time, len, done;
	u64 tag, ignore;		/* if it is one-sided, the key and the offset */
	enum rdgram_item kind;
	enum rdgram_phase phase;
	bool tagged;
};

static bool rdgram_dump_spend(struct rdgram_dump *dump)
{
	return dump->steps-- > 0;
}

/* Begin a message about the present endpoint. NULL if that does not fit. */
static void *rdgram_dump_begin_owned(struct rdgram_dump *dump)
{
	void *header = rdgram_dump_begin(dump);

	if (!header || rdgram_put_owner(dump->skb, &dump->viewer, &dump->owner))
		return header;
	genlmsg_cancel(dump->skb, header);
	return NULL;
}

int rdgram_dump_endpoint(struct rdgram_dump *dump, struct rdgram_binding *binding)
{
	void *header;

	if (!binding->open)
		return 0;
	header = rdgram_dump_begin_owned(dump);
	return rdgram_dump_end(dump, header, header && rdgram_put_endpoint(dump->skb, binding));
}

int rdgram_dump_peers(struct rdgram_dump *dump, struct rdgram_binding *binding)
{
	struct rdgram_peer *peer;
	void *header;
	int err;

	while ((peer = rdgram_peer_by_age(&binding->ep, dump->at.peer))) {
		if (!rdgram_dump_spend(dump))
			return -EAGAIN;
		/* A HELLO alone makes no peer worth showing; the endpoint counts those. */
		if (peer->state != RDGRAM_PEER_IDLE || peer->visible) {
			header = rdgram_dump_begin_owned(dump);
			err = rdgram_dump_end(dump, header, header &&
					      rdgram_put_peer(dump->skb, peer, dump->now));
			if (err)
				return err;
		}
		dump->at.peer = peer->entry.by_age.key + 1;
	}
	return 0;
}

/* A region's age is not kept, so new ones can show. The order of keys still ends the dump. */
int rdgram_dump_regions(struct rdgram_dump *dump, struct rdgram_binding *binding)
{
	struct rb_node *rb = rdgram_ordered_ceil(&binding->ep.regions, dump->at.key);
	void *header;
	int err = 0;

	for (; rb && binding->open && !err; rb = rb_next(rb)) {
		const struct rdgram_registration *region = rb_entry(rb, typeof(*region), key.rb);

		dump->at.key = region->key.key;
		if (!rdgram_dump_spend(dump))
			return -EAGAIN;
		header = rdgram_dump_begin_owned(dump);
		err = rdgram_dump_end(dump, header, header &&
				      rdgram_put_region(dump->skb, &dump->viewer, region));
	}
	return err;
}

static bool rdgram_put_row(const struct rdgram_dump *dump, const struct rdgram_row *row)
{
	bool keyed = row->kind >= RDGRAM_ITEM_WRITE && dump->viewer.tracer;
	bool receives = row->kind == RDGRAM_ITEM_RECV || row->kind == RDGRAM_ITEM_PEEK ||
			row->kind == RDGRAM_ITEM_POOL;
	bool sized = row->kind != RDGRAM_ITEM_FLUSH && row->kind != RDGRAM_ITEM_PEEK;
	struct sk_buff *skb = dump->skb;

	return (!row->peer || rdgram_put_peer_name(skb, row->peer->handle, &row->peer->addr)) &&
	       rdgram_put_u32(skb, RDGRAM_A_KIND, row->kind) &&
	       rdgram_put_u32(skb, RDGRAM_A_PHASE, row->phase) &&
	       (!row->op || rdgram_put_u64(skb, RDGRAM_A_COOKIE, row->op->result.cqe.cookie)) &&
	       (!row->tagged || rdgram_put_u64(skb, RDGRAM_A_TAG, row->tag)) &&
	       (!row->tagged || !receives || rdgram_put_u64(skb, RDGRAM_A_IGNORE, row->ignore)) &&
	       (!keyed || rdgram_put_u64(skb, RDGRAM_A_REGION_KEY, row->tag)) &&
	       (!keyed || rdgram_put_u64(skb, RDGRAM_A_REGION_OFFSET, row->ignore)) &&
	       (!sized || rdgram_put_u64(skb, RDGRAM_A_LENGTH, row->len)) &&
	       (!sized || rdgram_put_u64(skb, RDGRAM_A_DONE, row->done)) &&
	       rdgram_put_u64(skb, RDGRAM_A_AGE_NS, dump->now - row->time);
}

static int rdgram_dump_row(struct rdgram_dump *dump, const struct rdgram_row *row)
{
	void *header;

	if (!rdgram_dump_spend(dump))
		return -EAGAIN;
	header = rdgram_dump_begin_owned(dump);
	return rdgram_dump_end(dump, header, header && rdgram_put_row(dump, row));
}

static struct rdgram_row rdgram_op_row(const struct rdgram_op *op, enum rdgram_item kind,
				       enum rdgram_phase phase)
{
	return (struct rdgram_row){
		.peer = op->peer,
		.op = op,
		.time = op->time,
		.len = op->buffer.len,
		.kind = kind,
		.phase = phase,
		.tagged = op->flags & RDGRAM_F_TAGGED,
	};
}

/* Describe @op, a one-sided operation or its service, whose request is of @kind. */
static void rdgram_row_access(struct rdgram_row *row, const struct rdgram_op *op, u8 kind)
{
	row->kind = RDGRAM_ITEM_WRITE + kind - RDGRAM_MSG_WRITE;
	row->tagged = false;
	row->tag = op->tag;
	row->ignore = op->tx.address;
	row->len = kind == RDGRAM_MSG_ATOMIC ? rdgram_atomic_bytes(op->data) : op->buffer.len;
	row->done = op->buffer.copied;
}

static int rdgram_dump_sends(struct rdgram_dump *dump, struct rdgram_peer *peer)
{
	struct rb_node *rb;

	for (rb = rdgram_ordered_ceil(&peer->tx.by_seq, dump->at.key); rb; rb = rb_next(rb)) {
		const struct rdgram_op *op = rb_entry(rb, struct rdgram_op, tx.seq.rb);
		struct rdgram_row row = rdgram_op_row(op, RDGRAM_ITEM_SEND, RDGRAM_PHASE_QUEUED);
		int err;

		if (op->time > dump->started)
			break;
		if (rdgram_send_announced(op)) {
			row.phase = RDGRAM_PHASE_SENDING;
			row.done = op->tx.data ? op->tx.sent : op->buffer.copied;
		}
		if (op->opcode != RDGRAM_OP_SEND)
			rdgram_row_access(&row, op, rdgram_send_kind(&op->tx));
		if (rdgram_send_asking(&op->tx))
			row.phase = RDGRAM_PHASE_ASKING;
		else if (op->tx.cancelled)
			row.phase = RDGRAM_PHASE_CANCELLED;
		row.tag = op->tag;
		dump->at.key = op->tx.seq.key;
		err = rdgram_dump_row(dump, &row);
		if (err)
			return err;
	}
	return 0;
}

static enum rdgram_phase rdgram_msg_phase(const struct rdgram_msg *msg)
{
	if (msg->status_flags & RDGRAM_STATUS_FINAL)
		return RDGRAM_PHASE_CANCELLED;
	if (rdgram_msg_is_request(msg))
		return msg->state == RDGRAM_MSG_EARLY ? RDGRAM_PHASE_EARLY : RDGRAM_PHASE_SERVING;
	if (msg->op)
		return RDGRAM_PHASE_MATCHED;
	if (msg->token)
		return RDGRAM_PHASE_CLAIMED;
	if (msg->state == RDGRAM_MSG_EARLY)
		return RDGRAM_PHASE_EARLY;
	return msg->len > RDGRAM_INLINE_MAX && !msg->charge ? RDGRAM_PHASE_DEFERRED :
								RDGRAM_PHASE_UNMATCHED;
}

/* These return 1 at the first entry that is younger than the dump. */
static int rdgram_dump_message(struct rdgram_dump *dump, struct list_head *node)
{
	const struct rdgram_msg *msg = list_entry(node, struct rdgram_msg, node);
	struct rdgram_row row = {
		.peer = msg->peer,
		.op = msg->op,
		.time = msg->op ? msg->op->time : msg->time,
		.tag = msg->tag,
		.len = msg->len,
		.done = msg->received,
		.kind = msg->op ? RDGRAM_ITEM_RECV : RDGRAM_ITEM_MESSAGE,
		.phase = rdgram_msg_phase(msg),
		.tagged = msg->flags & RDGRAM_F_TAGGED,
	};

	if (msg->time > dump->started)
		return 1;
	if (rdgram_msg_is_request(msg)) {
		rdgram_row_access(&row, msg->op, msg->kind);
		row.op = NULL;
	} else if (msg->kind == RDGRAM_MSG_REPLY) {
		/* Until all of it is here, its operation shows among the sends. */
		if (msg->state != RDGRAM_MSG_ACCEPTED)
			return rdgram_dump_spend(dump) ? 0 : -EAGAIN;
		rdgram_row_access(&row, msg->op, rdgram_send_kind(&msg->op->tx));
	}
	return rdgram_dump_row(dump, &row);
}

static int rdgram_dump_posted(struct rdgram_dump *dump, struct list_head *node)
{
	const struct rdgram_op *op = list_entry(node, struct rdgram_op, node);
	struct rdgram_row row = rdgram_op_row(op, RDGRAM_ITEM_RECV, RDGRAM_PHASE_WAITING);

	if (op->opcode == RDGRAM_OP_PEEK)
		row.kind = RDGRAM_ITEM_PEEK;
	else if (op->flags & RDGRAM_F_POOL)
		row.kind = RDGRAM_ITEM_POOL;
	row.done = op->buffer.copied;
	row.tag = op->tag;
	row.ignore = op->rx.ignore;
	return op->time > dump->started ? 1 : rdgram_dump_row(dump, &row);
}

static bool rdgram_cursors_full(const struct rdgram_endpoint *ep)
{
	const struct rdgram_cursor *cursor;
	int count = 0;

	list_for_each_entry(cursor, &ep->cursors, node)
		count += cursor != &ep->search.cursor && cursor != &ep->unexpected.rekeyed;
	return count >= RDGRAM_CURSORS_MAX;
}

static int rdgram_dump_list(struct rdgram_dump *dump, struct rdgram_binding *binding,
			    struct list_head *head,
			    int (*show)(struct rdgram_dump *dump, struct list_head *node))
{
	struct rdgram_cursor *cursor = &dump->at.cursor;
	struct list_head *node;
	int ret = 0;

	for (node = (cursor->seen ?: head)->next; node != head && !ret; node = node->next) {
		ret = show(dump, node);
		if (ret < 0) {
			/* Root must be able to look, however many others do. */
			if (!cursor->seen && rdgram_cursors_full(&binding->ep) &&
			    !uid_eq(dump->viewer.uid, GLOBAL_ROOT_UID))
				return -EBUSY;
			rdgram_cursor_set(&binding->ep.cursors, cursor, node->prev);
			return ret;
		}
	}
	rdgram_cursor_clear(&dump->at.cursor);
	return 0;
}

static int rdgram_dump_peer_ops(struct rdgram_dump *dump, struct rdgram_binding *binding,
				struct rdgram_peer *peer)
{
	int err;

	if (dump->at.part == RDGRAM_PART_SENDS) {
		err = rdgram_dump_sends(dump, peer);
		if (err)
			return err;
		dump->at.part = RDGRAM_PART_MESSAGES;
	}
	return rdgram_dump_list(dump, binding, &peer->rx.msgs, rdgram_dump_message);
}

/* The peer that the place was in may have gone, so this starts afresh. */
static void rdgram_dump_move(struct rdgram_dump *dump, u64 peer, enum rdgram_part part)
{
	rdgram_cursor_clear(&dump->at.cursor);
	dump->at.peer = peer;
	dump->at.key = 0;
	dump->at.part = part;
}

static int rdgram_dump_peer_paths(struct rdgram_dump *dump, struct rdgram_binding *binding,
				  struct rdgram_peer *peer)
{
	struct rdgram_path_info info;
	void *header;
	int err;

	for (; !rdgram_path_query(peer, dump->at.key, &info); dump->at.key++) {
		if (!rdgram_dump_spend(dump))
			return -EAGAIN;
		header = rdgram_dump_begin_owned(dump);
		err = rdgram_dump_end(dump, header, header &&
				      rdgram_put_path(dump->skb, peer, dump->at.key, &info));
		if (err)
			return err;
	}
	return 0;
}

static int rdgram_dump_each_peer(struct rdgram_dump *dump, struct rdgram_binding *binding,
				 int (*show)(struct rdgram_dump *dump,
					     struct rdgram_binding *binding,
					     struct rdgram_peer *peer))
{
	struct rdgram_peer *peer;
	int err;

	while ((peer = rdgram_peer_by_age(&binding->ep, dump->at.peer))) {
		if (peer->entry.by_age.key != dump->at.peer)
			rdgram_dump_move(dump, peer->entry.by_age.key, RDGRAM_PART_SENDS);
		if (!rdgram_dump_spend(dump))
			return -EAGAIN;
		err = show(dump, binding, peer);
		if (err)
			return err;
		rdgram_dump_move(dump, peer->entry.by_age.key + 1, RDGRAM_PART_SENDS);
	}
	rdgram_dump_move(dump, 0, RDGRAM_PART_POSTED);
	return 0;
}

int rdgram_dump_paths(struct rdgram_dump *dump, struct rdgram_binding *binding)
{
	return rdgram_dump_each_peer(dump, binding, rdgram_dump_peer_paths);
}

/*
 * Flushes are few, so their place is found again by time. One that waits for
 * the whole queue shows under each endpoint that has sends.
 */
static int rdgram_dump_flushes(struct rdgram_dump *dump, struct rdgram_endpoint *ep)
{
	const struct rdgram_op *op;
	u32 ties = 0;
	int err;

	if (list_empty(&ep->sends))
		return 0;
	list_for_each_entry(op, &ep->core->flushes.pending, node) {
		struct rdgram_row row = rdgram_op_row(op, RDGRAM_ITEM_FLUSH, RDGRAM_PHASE_WAITING);

		if (op->time > dump->started)
			break;
		if ((op->ep && op->ep != ep) || op->time < dump->at.key ||
		    (op->time == dump->at.key && ties++ < dump->at.ties))
			continue;
		err = rdgram_dump_row(dump, &row);
		if (err)
			return err;
		dump->at.ties = op->time == dump->at.key ? dump->at.ties + 1 : 1;
		dump->at.key = op->time;
		ties = dump->at.ties;
	}
	return 0;
}

int rdgram_dump_ops(struct rdgram_dump *dump, struct rdgram_binding *binding)
{
	int err;

	if (dump->at.part < RDGRAM_PART_POSTED) {
		err = rdgram_dump_each_peer(dump, binding, rdgram_dump_peer_ops);
		if (err)
			return err;
	}
	if (dump->at.part == RDGRAM_PART_POSTED) {
		err = rdgram_dump_list(dump, binding, &binding->ep.posted.ops, rdgram_dump_posted);
		if (err)
			return err;
		dump->at.part = RDGRAM_PART_FLUSHES;
	}
	return rdgram_dump_flushes(dump, &binding->ep);
}

static int rdgram_dump_drop_cursor(struct rdgram_binding *binding, void *cursor)
{
	rdgram_cursor_clear(cursor);
	return 0;
}

/* If the cursor's endpoint has gone, so has the list that it was on. */
void rdgram_dump_release(struct rdgram_dump *dump)
{
	static const struct rdgram_walk_ops ops = { .visit = rdgram_dump_drop_cursor };
	u64 id = dump->owner.endpoint;

	rdgram_registry_walk(&id, id, &ops, &dump->at.cursor);
}
