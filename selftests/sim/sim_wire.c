// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sample packets of wire version 1. The test plays one end of a conversation
 * from these bytes alone. If it fails, old and new hosts no longer understand
 * each other: mend the code, not the samples.
 */
#include "scenario.h"

#define OUR_HALF	0xa1a2a3a4a5a6a7a8
#define OUR_ID		0x1112131415161718

/* The conversation id in each direction, and the first two sequence numbers. */
#define OUT		" e163e266e765e46c "
#define IN		" f97bfa7eff7dfc74 "
#define SEQ0		" 00000000ffffff9c "
#define SEQ1		" 00000000ffffff9d "
#define REPLY0		" 80000000ffffff9c "

#define KEY		" 5152535455565758 "
#define KEY_VALUE	0x5152535455565758

/*
 * The first release sent zero in two words of a handshake that it does not
 * read: the features, and the endpoint that a HELLO is for.
 */
#define RELEASED	" 00000000 "
#define TODAY		" 0000001b "
#define ANYONE		" 00000000 "

#define HANDSHAKE(type, name, conv_cid_id, cookie, features, mac) \
	"01" type "0038" name conv_cid_id cookie features "00002328" mac

static const char hello[] =
	HANDSHAKE("02", ANYONE, "a1a2a3a4a5a6a7a8 a1a2a3a4a5a6a7a8 1112131415161718",
		  "0000000000000000", TODAY, "0000000000000000");
static const char challenge[] =
	HANDSHAKE("03", ANYONE, "a1a2a3a4a5a6a7a8 0000000000000000 2122232425262728",
		  "c1c2c3c4c5c6c7c8", RELEASED, "0000000000000000");
static const char signed_hello[] =
	HANDSHAKE("02", "25262728", "a1a2a3a4a5a6a7a8 a1a2a3a4a5a6a7a8 1112131415161718",
		  "c1c2c3c4c5c6c7c8", TODAY, "b53f516815e8302a");
static const char released_welcome[] =
	HANDSHAKE("04", ANYONE, "a1a2a3a4a5a6a7a8 b1b2b3b4b5b6b7b8 2122232425262728",
		  "0000000000000000", RELEASED, "e15727cf39038750");
static const char welcome[] =
	HANDSHAKE("04", ANYONE, "a1a2a3a4a5a6a7a8 b1b2b3b4b5b6b7b8 2122232425262728",
		  "0000000000000000", TODAY, "36b37650ded36905");
static const char confirm[] =
	HANDSHAKE("05", ANYONE, "b1b2b3b4b5b6b7b8 a1a2a3a4a5a6a7a8 1112131415161718",
		  "0000000000000000", TODAY, "ecc8ee6f01948ec6");

static u8 sent[1 << 17];
static size_t sent_size;
static struct endpoint *endpoint;
static struct contact *contact;

static bool capture(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	expect(sent_size + size <= sizeof(sent), "too much is sent");
	memcpy(sent + sent_size, packet, size);
	sent_size += size;
	return false;
}

static u32 decode(u8 *to, const char *hex)
{
	u32 size = 0;
	int used;

	while (sscanf(hex, " %2hhx%n", &to[size], &used) == 1) {
		hex += used;
		size++;
	}
	return size;
}

/* Zeros follow @hex, up to the length in its header. */
static void feed(const char *hex)
{
	struct rdgram_addr from = address_of(1, 0, false);
	u8 packet[256] = {};

	decode(packet, hex);
	sent_size = 0;
	network_inject(&from, &endpoint->name, packet, packet[3], packet[3]);
	sim_run(RDGRAM_ACK_DELAY_NS + USEC);
}

/* Since the last feed(). */
static void expect_sent(const char *hex)
{
	u8 bytes[256];
	u32 size = decode(bytes, hex);

	expect(memmem(sent, sent_size, bytes, size), "nothing sent has %s", hex);
}

static void prepare(void)
{
	struct rdgram_config config = default_config();

	sim.forged = true;
	sim.filter = capture;
	config.key = (siphash_key_t){ { 0x0706050403020100, 0x0f0e0d0c0b0a0908 } };
	config.max_envelopes = 32;
	endpoint = open_at(0, &config);
	endpoint->ep->addr.id = OUR_ID;
	contact = dial(endpoint, 1);
	peer_of(contact)->conv.cid = OUR_HALF;
	rdgram_peer_set_conv(peer_of(contact), OUR_HALF, false);
	call_recv(endpoint, contact, RDGRAM_OP_PEEK, &(struct call){ .flags = RDGRAM_F_WAIT });
	expect_sent(hello);
}

static void shake_hands_with(const char *answer)
{
	prepare();
	feed(challenge);
	expect_sent(signed_hello);
	feed(answer);
	expect_sent(confirm);
	feed("01 01 0010 00000000" IN);
}

static void shake_hands(void)
{
	shake_hands_with(released_welcome);
}

SCENARIO(the_handshake_is_as_released, 1, 2)
{
	shake_hands();
	expect(peer_of(contact)->conv.confirmed && peer_of(contact)->addr.id == 0x2122232425262728,
	       "the peer is not established");
}

SCENARIO(a_whole_message_and_its_acknowledgement_go_out_and_come_in, 1, 2)
{
	struct call call = { .flags = RDGRAM_F_TAGGED, .tag = 0x3132333435363738, .len = 3 };
	struct message *message;
	struct rdgram_cqe cqe;

	shake_hands();
	message = call_send(contact, &call);
	expect_sent("01 11 0027 ffffff9c" OUT "02 05 0003" SEQ0 "3132333435363738");
	expect(!memcmp(sent + sent_size - 3, content(message, 0), 3), "a wrong payload");
	feed("01 01 0034 00000000" IN "01 01 00 00 00000000 ffffff9c" SEQ1
	     "00000000ffffffbd ffffff9c 00000001");
	expect(message->over && !message->status, "the send is not accepted");

	call.result = &cqe;
	call_recv(endpoint, NULL, RDGRAM_OP_RECV, &call);
	feed("01 31 002f ffffff9c" IN "02 0d 0003" SEQ0 "3132333435363738 4142434445464748 616263");
	expect(cqe.cookie && cqe.len == 3 && cqe.data == 0x4142434445464748, "a wrong completion");
	expect_sent("01 01 0034 00000000" OUT "01 01 00 00 00000000 ffffff9c" SEQ1
		    "00000000ffffffbc ffffff9c 00000001");
}

SCENARIO(parts_go_out_when_they_are_granted, 1, 2)
{
	shake_hands();
	peer_of(contact)->path.congestion.cwnd = MIB;
	send_to(contact, 0x10000);
	sim_run(USEC);
	expect_sent("01 11 05c0 ffffff9c" OUT "02 03 0594" SEQ0
		    "0000000000000000 0000000000010000");
	feed("01 11 002c ffffff9c" IN "03 00 0000" SEQ0 SEQ1 "0000000000010000");
	expect_sent("02 02 059c" SEQ0 "000000000000f000");
}

SCENARIO(a_part_is_answered_with_a_grant_and_can_be_withdrawn, 1, 2)
{
	struct rdgram_cqe cqe;

	shake_hands();
	call_recv(endpoint, NULL, RDGRAM_OP_RECV, &(struct call){ .len = MIB, .result = &cqe });
	feed("01 11 0030 ffffff9c" IN "02 03 0004" SEQ0 "0000000000000000 0000000000010000");
	expect_sent("03 00 0000" SEQ0 SEQ1 "0000000000010000");
	feed("01 11 001c ffffff9d" IN "04 00 0000" SEQ0);
	expect(cqe.status == -ECONNABORTED && cqe.len == 0x10000, "status %d", cqe.status);
}

SCENARIO(an_envelope_goes_alone_only_on_request, 1, 2)
{
	shake_hands();
	feed("01 01 002c 00000000" IN "01 00 00 02 00000000 ffffff9c" SEQ0 "00000000ffffffac");
	send_to(contact, 0x1000);
	sim_run(USEC);
	expect_sent("01 11 002c ffffff9c" OUT "02 03 0000" SEQ0
		    "0000000000000000 0000000000001000");
	feed("01 11 002c ffffff9c" IN "03 01 0000" SEQ0 SEQ1 "0000000000001000");
	expect_sent("02 03 0594" SEQ0 "0000000000000000 0000000000001000");
}

SCENARIO(an_envelope_that_comes_alone_is_answered_with_a_grant, 1, 2)
{
	shake_hands();
	receive(endpoint, 1);
	feed("01 11 002c ffffff9c" IN "02 03 0000" SEQ0 "0000000000000000 0000000000001000");
	expect_sent("03 01 0000" SEQ0 SEQ1 "0000000000001000");
}

SCENARIO(a_send_is_withdrawn_and_a_conversation_closed, 1, 2)
{
	shake_hands();
	call_send(contact, &(struct call){ .len = MIB, .bad = 1 });
	sim_wait(sent_size, 10 * MSEC);
	expect_sent("01 11 001c ffffff9c" OUT "04 00 0000" SEQ0);
	endpoint_close(endpoint, true);
	expect_sent("05 01 0000" SEQ0);
}

SCENARIO(credit_is_skipped_only_on_request, 1, 2)
{
	shake_hands();
	feed("01 01 002c 00000000" IN "01 00 00 00 00000000 ffffff9c" SEQ0 "00000000ffffffff");
	expect(!sent_size, "%zu bytes go to a host that has not asked", sent_size);
	feed("01 01 002c 00000000" IN "01 00 00 01 00000000 ffffff9c" SEQ0 "00000000ffffffff");
	expect_sent("01 11 001c ffffff9c" OUT "06 00 0000 00000000ffffffef");

	feed("01 31 001c ffffff9c" IN "06 00 0000 00000000ffffffa0");
	expect_sent("00000000ffffffa0 00000000ffffffb0 ffffff9c 00000001");
}

SCENARIO(a_close_notice_comes_in, 1, 2)
{
	shake_hands();
	feed("01 01 001c 00000000" IN "05 00 0000" SEQ0);
	expect(contact->status == -EPIPE, "status %d", contact->status);
	feed("01 01 0010 00000000" IN);
	expect_sent("01 07 0010 00000000" IN);
}

SCENARIO(a_reset_comes_in, 1, 2)
{
	shake_hands();
	feed("01 07 0010 00000000" OUT);
	sim_wait(contact->status == -ECONNRESET, SEC);
}

SCENARIO(refusals_come_in_and_go_out, 4, 2)
{
	static const int statuses[] = { EPROTONOSUPPORT, EKEYREJECTED, EBUSY, ECONNREFUSED };
	char refusal[64];

	sent_size = 0;
	prepare();
	snprintf(refusal, sizeof(refusal), "01 06 0010 %08llx %llx", sim.seed + 1, (u64)OUR_HALF);
	feed(refusal);
	expect(contact->status == -statuses[sim.seed], "status %d", contact->status);
	feed("02 02 0038 00000000 b1b2b3b4b5b6b7b8");
	expect_sent("01 06 0010 00000001 b1b2b3b4b5b6b7b8");
}

SCENARIO(a_drain_is_told_only_to_a_host_that_knows_the_frame, 2, 2)
{
	shake_hands_with(sim.seed ? welcome : released_welcome);
	sent_size = 0;
	endpoint_drain(endpoint);
	sim_run(USEC);
	if (sim.seed)
		expect_sent("01 11 001c ffffff9c" OUT "07 00 0000" SEQ0);
	else
		expect(!sent_size, "%zu bytes go to a released host", sent_size);
}

SCENARIO(a_drain_comes_in, 1, 2)
{
	struct message *message;

	shake_hands_with(welcome);
	message = send_to(contact, 3);
	feed("01 11 001c ffffff9c" IN "07 00 0000" SEQ0);
	expect(message->status == -EREMCHG, "status %d", message->status);
}

SCENARIO(a_cancel_asks_and_is_answered, 1, 2)
{
	struct message *message;

	shake_hands_with(welcome);
	message = send_to(contact, 3);
	call_cancel_send(message, RDGRAM_F_WAIT);
	sim_run(USEC);
	expect_sent("04 01 0000" SEQ0);
	expect(!message->over, "the send is over before the answer");
	feed("01 11 002c ffffff9c" IN "03 02 0000" SEQ0 SEQ1 "0000000000000000");
	expect(message->status == -ECANCELED, "status %d", message->status);
}

/* Acknowledges packet 0, and accepts messages below @accepted. */
#define ACK(accepted) \
	"01 01 0034 00000000" IN "01 01 00 00 00000000 ffffff9c" accepted \
	"00000000ffffffbd ffffff9c 00000001"

static struct message *ask(struct call call)
{
	shake_hands_with(welcome);
	call.tag = KEY_VALUE;
	call.offset = 0x18;
	return call_send(contact, &call);
}

static struct region *offer(u16 flags)
{
	shake_hands_with(welcome);
	return call_register(endpoint, &(struct call){
		.flags = RDGRAM_REGION_KEY | flags, .tag = KEY_VALUE, .len = MIB, .bad = MIB,
	});
}

SCENARIO(a_placed_send_goes_out_but_not_to_a_released_host, 2, 2)
{
	shake_hands_with(sim.seed ? welcome : released_welcome);
	call_send(contact, &(struct call){ .flags = RDGRAM_F_PLACED, .len = 3 });
	expect_sent(sim.seed ? "01 11 001f ffffff9c" OUT "02 11 0003" SEQ0 :
			       "01 11 001c ffffff9c" OUT "04 00 0000" SEQ0);
}

SCENARIO(a_write_goes_out, 1, 2)
{
	struct message *message = ask((struct call){ .opcode = RDGRAM_OP_WRITE, .len = 3 });

	expect_sent("01 11 002f ffffff9c" OUT "02 25 0003" SEQ0 KEY "0000000000000018");
	feed(ACK(SEQ1));
	expect(message->over && !message->status, "the write is not accepted");
}

SCENARIO(a_write_with_immediate_data_comes_in, 1, 2)
{
	struct region *region = offer(RDGRAM_REGION_WRITE);

	feed("01 11 0037 ffffff9c" IN "02 2d 0003" SEQ0 KEY
	     "4142434445464748 0000000000000018 616263");
	expect(!memcmp(region->memory + 0x18, "abc", 3) && endpoint->host->completions,
	       "the write has no effect, or no completion");
	expect_sent("01 01 00 00 00000000 ffffff9c" SEQ1);
}

SCENARIO(a_read_goes_out_and_its_reply_is_granted_more, 1, 2)
{
	ask((struct call){ .opcode = RDGRAM_OP_READ, .len = 0x10000 });
	expect_sent("01 11 0034 ffffff9c" OUT "02 3d 0000" SEQ0 KEY
		    "0000000000010000 0000000000000018");
	feed("01 11 0030 ffffff9c" IN "02 03 0004" REPLY0 "0000000000000000 0000000000010000");
	expect_sent("03 00 00 00" REPLY0 SEQ0 "0000000000010000");
}

SCENARIO(a_read_comes_in_and_is_accepted_once_its_reply_is_acknowledged, 1, 2)
{
	memcpy(offer(RDGRAM_REGION_READ)->memory + 0x18, "abc", 3);
	feed("01 11 0034 ffffff9c" IN "02 3d 0000" SEQ0 KEY "0000000000000003 0000000000000018");
	expect_sent("02 01 0003" REPLY0 "616263");
	expect_sent("ffffff9c" SEQ0);
	feed(ACK(SEQ0));
	expect_sent("ffffff9c" SEQ1);
}

SCENARIO(an_atomic_goes_out_and_its_results_come_in, 1, 2)
{
	struct rdgram_cqe cqe;

	ask((struct call){
		.opcode = RDGRAM_OP_ATOMIC, .atomic = RDGRAM_ATOMIC_CSWAP, .width = 2, .len = 4,
		.fetch = true, .operands = "abcd", .comparands = "efgh", .result = &cqe,
	});
	expect_sent("01 11 003c ffffff9c" OUT "02 4d 0008" SEQ0 KEY
		    "00000001 0002 02 03 0000000000000018 61626364 65666768");
	feed("01 11 0020 ffffff9c" IN "02 01 0004" REPLY0 "696a6b6c");
	expect(cqe.cookie && !cqe.status && cqe.len == 4, "status %d", cqe.status);
}

/* The first sum carries, and the second wraps. */
SCENARIO(atomics_come_in_from_either_byte_order, 2, 2)
{
	u8 *words = offer(RDGRAM_REGION_READ | RDGRAM_REGION_WRITE)->memory + 0x18;

	decode(words, "ff020304 feffffff");
	if (sim.seed) {
		feed("01 11 003c ffffff9c" IN "02 4d 0008" SEQ0 KEY
		     "00000003 0002 04 04 0000000000000018 00000001 00000105");
		expect_sent("02 01 0008" REPLY0 "040302ff fffffffe");
	} else {
		feed("01 11 003c ffffff9c" IN "02 4d 0008" SEQ0 KEY
		     "00000001 0002 04 04 0000000000000018 01000000 05010000");
		expect_sent("02 01 0008" REPLY0 "ff020304 feffffff");
	}
	expect(!memcmp(words, "\x00\x03\x03\x04\x03\x01\x00\x00", 8), "wrong sums");
}

SCENARIO(denials_go_out, 5, 2)
{
	static const struct {
		const char *request, *status;
	} samples[] = {
		{ "3d 0000" SEQ0 "0000000000000000 0000000000000008 0000000000000000", "02 01" },
		{ "2d 0000" SEQ0 KEY "0000000000000000 0000000000000000", "02 02" },
		{ "3d 0000" SEQ0 KEY "0000000000000008 fffffffffffffffc", "02 03" },
		{ "4d 0000" SEQ0 KEY "00000001 0001 08 01 0000000000000004", "02 04" },
		{ "3d 0000" SEQ0 KEY "0000000000000008 00000000000ffff8", "06 05" },
	};
	char hex[200];

	offer(RDGRAM_REGION_READ);
	snprintf(hex, sizeof(hex), "01 11 0034 ffffff9c" IN "02 %s", samples[sim.seed].request);
	feed(hex);
	sim_run(2 * MSEC);
	snprintf(hex, sizeof(hex), "03 %s 00" SEQ0 SEQ1, samples[sim.seed].status);
	expect_sent(hex);
	feed("01 11 001c ffffff9d" IN "04 00 0000" SEQ0);
	expect_sent("ffffff9c" SEQ1);
}

SCENARIO(denials_come_in, 5, 2)
{
	static const int statuses[] = { ENOKEY, EACCES, EOVERFLOW, EILSEQ, EFAULT };
	struct message *message = ask((struct call){ .opcode = RDGRAM_OP_READ, .len = 8 });
	bool begun = sim.seed == 4;
	char hex[200];

	snprintf(hex, sizeof(hex), "01 11 002c ffffff9c" IN "03 %s %02llx 00" SEQ0 SEQ1,
		 begun ? "06" : "02", sim.seed + 1);
	feed(hex);
	expect_sent("04 00 0000" SEQ0);
	feed(ACK(SEQ1));
	expect(message->status == -statuses[sim.seed] &&
	       message->outcome == (begun ? RDGRAM_OUTCOME_UNKNOWN : RDGRAM_OUTCOME_NEVER),
	       "status %d, outcome %u", message->status, message->outcome);
}

/* No honest host asks that. The bytes that are placed already are no longer kept. */
SCENARIO(a_read_that_is_asked_for_again_keeps_its_place, 1, 2)
{
	struct message *message = ask((struct call){ .opcode = RDGRAM_OP_READ, .len = 0x100 });

	feed("01 11 00ac ffffff9c" IN "02 03 0080" REPLY0 "0000000000000000 0000000000000100");
	feed("01 11 002c ffffff9d" IN "03 01 00 00" SEQ0 SEQ1 "0000000000000001");
	feed("01 11 00ac ffffff9e" IN "02 03 0080" REPLY0 "0000000000000080 0000000000000100");
	expect(message->over && !message->status, "status %d", message->status);
}

#define TOKEN		" d1d2d3d4d5d6d7d8 e1e2e3e4e5e6e7e8 "
#define NO_TOKEN	" 0000000000000000 0000000000000000 "
#define UDP4		" 01 04 1ce8 "

SCENARIO(a_challenge_is_answered_if_it_has_the_key, 1, 2)
{
	shake_hands_with(welcome);
	feed("01 08 0040 00000000" IN TOKEN NO_TOKEN "0000 0000 000005c0 0000000000000000");
	expect(!sent_size, "%zu bytes answer a wrong MAC", sent_size);
	feed("01 08 0040 00000000" IN TOKEN NO_TOKEN "0000 0000 000005c0 93ac0719fa78dc4c");
	expect_sent("01 08 0040 00000000" OUT NO_TOKEN TOKEN
		    "0000 0000 00002328 abbd75335e26675f");
	feed("01 08 0040 00000001" IN TOKEN NO_TOKEN "1234 0000 000005c0 45924fc7f01ebb04");
	expect_sent("01 08 0040 00000001" OUT);
	expect_sent(TOKEN "1234 0000 00002328");
}

SCENARIO(addresses_go_out_but_not_to_a_released_host, 2, 2)
{
	shake_hands_with(sim.seed ? welcome : released_welcome);
	sent_size = 0;
	call_add_address(endpoint, 1);
	if (sim.seed)
		expect_sent("01 11 0030 ffffff9c" OUT "08 00 01 00 00000001" UDP4
			    "0002 0000 1a000000 00000000 00000000 00000000");
	else
		expect(!sent_size, "%zu bytes go to a released host", sent_size);
}

/* The other end has the greater half, so its address 2 makes path 0x20. */
SCENARIO(addresses_come_in_and_a_further_path_carries_frames, 1, 2)
{
	struct rdgram_addr first = address_of(1, 0, false), second = address_on(1, &first);
	struct rdgram_wire_path packet = {};
	const u8 *asked;

	shake_hands_with(welcome);
	sim.routed = true;
	feed("01 11 0030 ffffff9c" IN "08 00 01 00 00000001" UDP4
	     "0002 0000 1a000001 00000000 00000000 00000000");
	expect_sent("01 11 0018 ffffff9c" OUT "08 00 00 00 00000000");
	expect_sent("01 08 0040 00000020" OUT);

	asked = memmem(sent, sent_size, "\x01\x08\x00\x40", 4);
	decode((u8 *)&packet, "01 08 0040 00000020" IN NO_TOKEN NO_TOKEN "0000 0000 000005c0");
	memcpy(&packet.answer, asked + 16, 16);
	packet.mac = rdgram_handshake_sign(endpoint->ep, &packet, 56);
	network_inject(&second, &endpoint->name, &packet, sizeof(packet), sizeof(packet));
	feed("01 31 0010 ffffff9c f97bfa7eff7dfc54");
	expect_sent("01 01 0034 00000000 e163e266e765e44c 01 01");
}

/* Such a path has no MTU and no window yet, which a congestion mark would cut. */
SCENARIO(frames_on_a_path_that_has_not_answered_are_dropped, 1, 2)
{
	shake_hands_with(welcome);
	feed("01 11 0030 ffffff9c" IN "08 00 01 00 00000001" UDP4
	     "0002 0000 1a000001 00000000 00000000 00000000");
	feed("01 01 002c 00000000 f97bfa7eff7dfc54 01 00 00 00 00000000 ffffff9d" SEQ0
	     "00000000ffffffac");
	expect(counted(endpoint, RDGRAM_C_DROP_UNKNOWN) == 1, "the packet is taken");
}

TEST_HARNESS_MAIN
