// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Putting a message's pieces in order. They may overlap, since lost data can be cut anew. */
#include "../proto.h"

/* These bound the memory and the searching that tiny pieces could cost. */
#define RDGRAM_MAX_LOOSE	2048	/* for a message */
#define RDGRAM_MAX_PIECES	65536	/* for an endpoint */
/* Pieces that overlap may add up to this many times what is granted. */
#define RDGRAM_MAX_OVERLAP	3
/* A piece may keep its buffer, which no cgroup pays for, only if it fills this much of it. */
#define RDGRAM_FOOTPRINT_RATIO	8

static u64 rdgram_piece_end(const struct rdgram_piece *piece)
{
	return piece->offset + piece->len;
}

void rdgram_piece_free(struct rdgram_core *core, struct rdgram_piece *piece)
{
	list_del(&piece->node);
	if (piece->held)
		rdgram_host_unhold(core, piece->held);
	if (piece->buf) {
		rdgram_host_netbuf_put(piece->buf);
		rdgram_host_free(core, RDGRAM_OBJ_PIECE, piece);
	} else {
		rdgram_host_free_bytes(core, piece);
	}
}

/*
 * A job gives back the @pieces that it took from @msg, and is done with the bytes
 * before @consumed. Any that the steps do not suffice to free are left to the stage.
 */
void rdgram_pieces_return(struct rdgram_core *core, struct rdgram_msg *msg,
			  struct list_head *pieces, u64 consumed)
{
	struct rdgram_piece *piece, *next;

	msg->consumed = max(msg->consumed, consumed);
	list_for_each_entry_safe(piece, next, pieces, node) {
		if (rdgram_piece_end(piece) > consumed)
			break;
		if (!piece->stashed && msg->peer) {
			msg->nr_pieces--;
			msg->piece_bytes -= piece->len;
			msg->peer->ep->nr_pieces--;
		}
		if (rdgram_spend(core, 1))
			rdgram_piece_free(core, piece);
		else
			list_move_tail(&piece->node, &core->teardowns.pieces);
	}
	list_splice(pieces, &msg->pieces);
}

/* Memory that lasts as long as @msg, for rdgram_pieces_gather(), or NULL. */
u8 *rdgram_piece_reserve(struct rdgram_msg *msg, u32 len, bool urgent)
{
	struct rdgram_piece *piece;

	piece = rdgram_host_alloc_bytes(rdgram_core_of(msg->peer), sizeof(*piece) + len, urgent);
	if (!piece)
		return NULL;
	*piece = (struct rdgram_piece){ .len = len, .stashed = true };
	list_add(&piece->node, &msg->stashed);
	return piece->data;
}

/* Move what has come of a short @msg without a hole to its place from @to on. */
void rdgram_pieces_gather(struct rdgram_msg *msg, u8 *to)
{
	struct rdgram_piece *piece;
	u64 at = msg->consumed;
	LIST_HEAD(pieces);

	list_splice_init(&msg->pieces, &pieces);
	list_for_each_entry(piece, &pieces, node) {
		while (at < rdgram_piece_end(piece)) {
			u32 start, len = rdgram_piece_span(piece, at, &start);

			if (piece->buf)
				rdgram_netbuf_read(piece->buf, start, len, to + at);
			else
				memcpy(to + at, piece->data + start, len);
			at += len;
		}
	}
	rdgram_pieces_return(rdgram_core_of(msg->peer), msg, &pieces, at);
}

/* Copy the first @len bytes of payload. */
void rdgram_span_read(const struct rdgram_span *span, u32 len, u8 *to)
{
	u32 start = span->start, n = span->payload - span->skip;

	for (; len > n; n = span->payload) {
		rdgram_netbuf_read(span->in->buf, start, n, to);
		start += n + span->in->stride - span->payload;
		to += n;
		len -= n;
	}
	if (len)
		rdgram_netbuf_read(span->in->buf, start, len, to);
}

static struct rdgram_piece *rdgram_piece_copy(struct rdgram_core *core,
					      const struct rdgram_span *span, u32 len, bool urgent)
{
	struct rdgram_piece *piece = rdgram_host_alloc_bytes(core, sizeof(*piece) + len, urgent);

	if (!piece)
		return NULL;
	rdgram_span_read(span, len, piece->data);
	piece->buf = NULL;
	return piece;
}

static struct rdgram_piece *rdgram_piece_refer(struct rdgram_core *core,
					       const struct rdgram_span *span)
{
	struct rdgram_piece *piece = rdgram_host_alloc(core, RDGRAM_OBJ_PIECE, true);

	if (!piece)
		return NULL;
	piece->buf = span->in->buf;
	piece->start = span->start;
	piece->stride = span->in->stride;
	piece->payload = span->payload;
	piece->skip = span->skip;
	rdgram_host_netbuf_get(piece->buf);
	return piece;
}

/*
 * Refusing a piece holds up matched data behind its repeats, so while the host
 * has room for it the owner's memory limit does not apply. Past that, it does.
 */
static struct rdgram_piece *rdgram_piece_create(struct rdgram_msg *msg,
						const struct rdgram_span *span, u64 offset, u64 end)
{
	struct rdgram_core *core = rdgram_core_of(msg->peer);
	u32 held = span->in->footprint, len = end - offset;
	bool refer = (end - max(offset, msg->received)) * RDGRAM_FOOTPRINT_RATIO >= held;
	struct rdgram_piece *piece;

	held = sizeof(*piece) + (refer ? held : len);
	if (!rdgram_host_hold(core, held, msg->op && offset <= msg->received))
		held = 0;
	piece = refer && held ? rdgram_piece_refer(core, span) :
				rdgram_piece_copy(core, span, len, held);
	if (!piece) {
		rdgram_host_unhold(core, held);
		return NULL;
	}
	piece->offset = offset;
	piece->len = len;
	piece->held = held;
	piece->stashed = false;
	return piece;
}

/* The node that a loose piece goes behind, or NULL if its bytes are already here. */
static struct list_head *rdgram_piece_slot(struct rdgram_msg *msg, u64 offset, u64 end)
{
	struct rdgram_piece *piece;

	list_for_each_entry_reverse(piece, &msg->loose, node)
		if (piece->offset <= offset)
			return rdgram_piece_end(piece) >= end ? NULL : &piece->node;
	return &msg->loose;
}

static void rdgram_piece_close_holes(struct rdgram_msg *msg)
{
	struct rdgram_piece *piece, *next;
	u64 before = msg->received;

	list_for_each_entry_safe(piece, next, &msg->loose, node) {
		if (piece->offset > msg->received)
			break;
		msg->received = max(msg->received, rdgram_piece_end(piece));
		list_move_tail(&piece->node, &msg->pieces);
		msg->nr_loose--;
	}
	rdgram_count(msg->peer, RDGRAM_C_RX_BYTES, msg->received - before);
}

static bool rdgram_piece_allowed(const struct rdgram_msg *msg, u32 len, bool in_order)
{
	u64 most = RDGRAM_MAX_OVERLAP * (msg->granted - msg->consumed);

	/* The next piece always gets in once the one before it has been taken. */
	if (msg->peer->ep->nr_pieces >= RDGRAM_MAX_PIECES || msg->piece_bytes + len > most)
		return in_order && list_empty(&msg->pieces);
	return in_order || msg->nr_loose < RDGRAM_MAX_LOOSE;
}

int rdgram_piece_add(struct rdgram_msg *msg, const struct rdgram_data *data,
		     const struct rdgram_span *span)
{
	u64 offset = data->offset, end = min(offset + data->len, msg->need);
	bool in_order = offset <= msg->received;
	struct rdgram_piece *piece;
	struct list_head *place;

	if (end <= offset || end <= msg->received || !msg->granted)
		return 0;
	if (end > msg->granted)
		return -EPROTO;
	rdgram_spend(rdgram_core_of(msg->peer), 1 + msg->nr_loose / 64);
	place = in_order ? &msg->loose : rdgram_piece_slot(msg, offset, end);
	if (!place)
		return 0;
	if (!rdgram_piece_allowed(msg, end - offset, in_order))
		return -ENOBUFS;

	piece = rdgram_piece_create(msg, span, offset, end);
	if (!piece)
		return -ENOMEM;
	list_add(&piece->node, place);
	msg->nr_loose++;
	msg->nr_pieces++;
	msg->piece_bytes += piece->len;
	msg->peer->ep->nr_pieces++;
	rdgram_piece_close_holes(msg);
	return 0;
}
