// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Encoding and checking of the frames that have no fixed layout. */
#include <linux/errno.h>

#include "wire.h"

struct rdgram_wire_data_long {
	struct rdgram_wire_data fixed;
	__be64 word[];
} __packed;

/* Returns the size of what was written, which the payload has to follow. */
u32 rdgram_wire_put_data(void *to, const struct rdgram_data *data)
{
	struct rdgram_wire_data_long *frame = to;
	u32 n = 0;

	frame->fixed.type = RDGRAM_FRAME_DATA;
	frame->fixed.flags = data->flags;
	frame->fixed.len = cpu_to_be16(data->len);
	frame->fixed.seq = cpu_to_be64(data->seq);
	if (data->flags & RDGRAM_DATA_PART) {
		frame->word[n++] = cpu_to_be64(data->offset);
		if (data->flags & RDGRAM_DATA_ENVELOPE)
			frame->word[n++] = cpu_to_be64(data->total);
	}
	if (data->flags & RDGRAM_DATA_TAG)
		frame->word[n++] = cpu_to_be64(data->tag);
	if (data->flags & RDGRAM_DATA_IMM)
		frame->word[n++] = cpu_to_be64(data->imm);
	if (unlikely(rdgram_wire_is_request(data->flags)))
		frame->word[n++] = cpu_to_be64(data->address);
	return sizeof(*frame) + n * sizeof(__be64);
}

static bool rdgram_wire_data_valid(const struct rdgram_data *data)
{
	u64 end = data->offset + data->len;

	if (!(data->flags & RDGRAM_DATA_PART))
		return data->flags & RDGRAM_DATA_ENVELOPE;
	/* Only an envelope that comes alone is empty. */
	if (data->len ? end < data->offset : data->offset)
		return false;
	if (!(data->flags & RDGRAM_DATA_ENVELOPE))
		return data->flags == RDGRAM_DATA_PART && data->offset >= RDGRAM_EAGER_MAX;
	return data->total > RDGRAM_INLINE_MAX && end <= min_t(u64, data->total, RDGRAM_EAGER_MAX);
}

/*
 * @room bytes are left in the packet, of which RDGRAM_DATA_HEADER_MAX at most
 * are read. Returns the size of the frame without its payload, or -EBADMSG.
 */
int rdgram_wire_get_data(struct rdgram_data *data, const void *from, u32 room)
{
	const struct rdgram_wire_data_long *frame = from;
	u32 size, n = 0;

	if (room < sizeof(*frame))
		return -EBADMSG;
	data->flags = frame->fixed.flags;
	data->len = be16_to_cpu(frame->fixed.len);
	size = rdgram_wire_data_size(data->flags);
	if (size + data->len > room)
		return -EBADMSG;

	data->seq = be64_to_cpu(frame->fixed.seq);
	data->offset = 0;
	data->total = data->len;
	if (data->flags & RDGRAM_DATA_PART) {
		data->offset = be64_to_cpu(frame->word[n++]);
		if (data->flags & RDGRAM_DATA_ENVELOPE)
			data->total = be64_to_cpu(frame->word[n++]);
	}
	data->tag = data->flags & RDGRAM_DATA_TAG ? be64_to_cpu(frame->word[n++]) : 0;
	data->imm = data->flags & RDGRAM_DATA_IMM ? be64_to_cpu(frame->word[n++]) : 0;
	if (unlikely(rdgram_wire_is_request(data->flags))) {
		if (rdgram_wire_kind(data->flags) > RDGRAM_MSG_ATOMIC)
			return -EBADMSG;
		data->address = be64_to_cpu(frame->word[n]);
	}
	return rdgram_wire_data_valid(data) ? (int)size : -EBADMSG;
}

void rdgram_wire_put_seq(void *to, u8 type, u8 flags, u64 seq)
{
	struct rdgram_wire_seq *frame = to;

	frame->type = type;
	frame->flags = flags;
	frame->reserved = 0;
	frame->seq = cpu_to_be64(seq);
}
