// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Any bytes as a buffer from the link. The first byte of the input has flags,
 * and the next two the size of the packets that the rest is cut into.
 */
#include "fuzz.h"

#define FIX_LENGTH	0x01
#define FIX_CONV	0x02
#define FIX_VERSION	0x04
#define POST_RECEIVES	0x08
#define SHARE_PORT	0x10
#define POST_FETCHES	0x20
#define PREFIX		3

/* Spares the fuzzer from guessing what would only get the packet dropped at once. */
static void fix_header(struct rdgram_wire_header *header, u32 size, u8 flags,
		       const struct rdgram_peer *peer)
{
	if (flags & FIX_LENGTH)
		header->len = cpu_to_be16(size);
	if (flags & FIX_CONV)
		header->conv = cpu_to_be64(header->type == RDGRAM_PKT_RESET ?
					   peer->conv.out : peer->entry.by_conv.key.k1);
	if (flags & FIX_VERSION)
		header->version = RDGRAM_WIRE_VERSION;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static u8 packets[RDGRAM_RUN_BYTES];
	struct contact *contact;
	u32 stride;

	if (size <= PREFIX || size - PREFIX > sizeof(packets))
		return 0;
	size -= PREFIX;
	stride = min_t(u32, (data[1] << 8 | data[2]) % RDGRAM_MTU_MAX ?: RDGRAM_MTU_MAX, size);
	memcpy(packets, data + PREFIX, size);

	contact = fuzz_begin(NULL, data[0] & SHARE_PORT);
	if (data[0] & POST_RECEIVES) {
		call_recv(contact->endpoint, NULL, RDGRAM_OP_RECV, &(struct call){ .len = 200 });
		call_recv(contact->endpoint, contact, RDGRAM_OP_RECV,
			  &(struct call){ .flags = RDGRAM_F_TAGGED, .len = U32_MAX });
	}

	fuzz_register(contact->endpoint, 4096);

	/* Sends that stay pending, for acknowledgements and replies to name. */
	sim.hosts[1].cable.deaf = true;
	call_send(contact, &(struct call){ .len = 10 });
	call_send(contact, &(struct call){ .len = 3000 });
	call_send(contact, &(struct call){ .len = 20 });
	if (data[0] & POST_FETCHES)
		fuzz_post_fetches(contact);
	sim_run(USEC);

	for (u32 at = 0; at + RDGRAM_HEADER_SIZE <= size && stride >= RDGRAM_HEADER_SIZE;
	     at += stride)
		fix_header((void *)(packets + at), min_t(u32, stride, size - at), data[0],
			   peer_of(contact));
	fuzz_inject(packets, size, stride);
	sim_run(USEC);
	fuzz_end();
	return 0;
}
