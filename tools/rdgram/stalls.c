// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Why a peer is stalled. The module knows that of its sends. What holds up the
 * receiving side shows only in the receives and the messages that wait.
 */
#include "inspect.h"

static bool sends_lack_credit(const json_t *record)
{
	return record_number(record, "uncredited");
}

static bool peer_lacks_credit(const json_t *peer)
{
	return !record_number(peer, "credit");
}

static bool at_max_envelopes(const json_t *peer)
{
	return peer_lacks_credit(peer) &&
	       record_number(peer, "messages") >= record_number(peer, "max_envelopes");
}

/* The first that fits is taken. */
static const struct cause {
	const char *stall;
	const char *explanation;
	const char *cure;
	bool (*fits)(const json_t *record);
} causes[] = {
	{ "no_receive",
	  "the peer has no receive posted for what is sent, and is at its limit of envelopes",
	  "run 'rdgram peers' on the peer's host; post receives there, or raise its max_envelopes",
	  sends_lack_credit },
	{ "no_receive", "the peer has no receive posted for what is sent, and its budget is full",
	  "run 'rdgram ops' on the peer's host; post the receive there, or raise its budget",
	  NULL },
	{ "no_ack", "the peer does not answer: the link drops packets, or its host is down",
	  "check the peer's host, the route, and that firewalls pass both ports", NULL },
	{ "no_memory", "one end is out of memory",
	  "free memory or raise memory.max, on this host or the peer's", NULL },
	{ "page_fault", "a buffer or a region at one end is stuck in a page fault",
	  "look for a hung file system or userfaultfd handler behind the buffer", NULL },
	{ "tag_mismatch", "the tags do not match",
	  "compare the tags in 'rdgram ops', and correct the sender's or the receiver's", NULL },
	{ "budget_full", "no receive takes the peer's messages, and it has reached max_envelopes",
	  "have this process post its receives, or raise max_envelopes", at_max_envelopes },
	{ "budget_full",
	  "no receive takes the peer's messages, and all peers' envelopes are at their limit",
	  "have this process post its receives, or raise memory.max or max_envelopes",
	  peer_lacks_credit },
	{ "budget_full",
	  "no receive takes the peer's messages, and the budget has no room for more",
	  "have this process post its receives, or raise budget", NULL },
	{ "no_message", "the peer has sent nothing",
	  "if it should have, run 'rdgram peers' on its host to see what it waits for", NULL },
}, unknown_cause = { "unknown", "the cause is not known", "upgrade the rdgram command", NULL };

static const struct cause *cause_of(const json_t *record)
{
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (record_is(record, "stall", causes[i].stall) &&
		    (!causes[i].fits || causes[i].fits(record)))
			return &causes[i];
	return &unknown_cause;
}

const char *stall_explanation(const json_t *record)
{
	return cause_of(record)->explanation;
}

const char *stall_cure(const json_t *record)
{
	return cause_of(record)->cure;
}

static int64_t age(const json_t *op)
{
	return record_number(op, "age_ns");
}

/* Receives that take any peer are filed under peer 0. */
static struct label key_of(const json_t *record, int64_t peer, const char *what)
{
	struct label key;

	snprintf(key.text, sizeof(key.text), "%" PRId64 " %" PRId64 " %s",
		 record_number(record, "endpoint"), peer, what);
	return key;
}

static void keep(json_t *waiting, json_t *op, const char *what, bool youngest)
{
	struct label key = key_of(op, record_number(op, "peer"), what);
	const json_t *kept = json_object_get(waiting, key.text);

	if (!kept || (youngest ? age(op) < age(kept) : age(op) > age(kept)))
		json_object_set(waiting, key.text, op);
}

/* A process that is getting on posts new receives, so it is the youngest that tells. */
static void note_waiting(json_t *op, void *waiting)
{
	if (record_is(op, "phase", "waiting") && !record_is(op, "kind", "flush"))
		keep(waiting, op, "recv", true);
	if (record_is(op, "phase", "unmatched") || record_is(op, "phase", "deferred"))
		keep(waiting, op, "message", false);
	if (record_is(op, "phase", "deferred"))
		keep(waiting, op, "deferred", false);
}

static const json_t *find(const json_t *waiting, const json_t *peer, const char *what)
{
	if (!record_has(peer, "peer"))
		return NULL;
	return json_object_get(waiting, key_of(peer, record_number(peer, "peer"), what).text);
}

static bool overdue(const json_t *peer, const json_t *op)
{
	return op && age(op) >= record_number(peer, "stall_ms") * (int64_t)NSEC_PER_MSEC;
}

static void set_stall(json_t *peer, const char *stall, json_t *details)
{
	json_object_set_new(peer, "stall", json_string(stall));
	json_object_set_new(peer, "explanation",
			    json_sprintf("%s (%s)", stall_explanation(peer),
					 json_string_value(must(details))));
	json_decref(details);
}

static json_t *waiting_text(const json_t *op)
{
	bool untagged = !record_has(op, "tag");

	return must(json_sprintf("%s %s%s%s has waited %s", untagged ? "an untagged" : "a",
				 record_is(op, "kind", "message") ? "message" : "receive",
				 untagged ? "" : " with tag ", untagged ? "" : record_tag(op).text,
				 duration_text(age(op)).text));
}

/* @recv may be NULL. */
static json_t *pair_text(const json_t *recv, const json_t *message)
{
	json_t *first, *second = waiting_text(message), *text;

	if (!recv)
		return second;
	first = waiting_text(recv);
	text = json_sprintf("%s; %s", json_string_value(first), json_string_value(second));
	json_decref(first);
	json_decref(second);
	return text;
}

static void diagnose_receiving(json_t *peer, const json_t *waiting)
{
	const json_t *any = json_object_get(waiting, key_of(peer, 0, "recv").text);
	const json_t *directed = find(waiting, peer, "recv");
	const json_t *message = find(waiting, peer, "message");
	const json_t *recv = !directed || (any && age(any) < age(directed)) ? any : directed;
	bool ended = record_is(peer, "state", "ended");
	/* One probe may be on its way at any time. */
	bool silent = record_is(peer, "state", "connecting") || record_number(peer, "probes") > 1;
	bool full = !ended && (overdue(peer, find(waiting, peer, "deferred")) ||
			       (overdue(peer, message) && peer_lacks_credit(peer)));

	/* A slow server keeps a receive for any peer too, so at a full budget that says little. */
	if (overdue(peer, directed) && !ended && silent)
		set_stall(peer, "no_ack", waiting_text(directed));
	else if (overdue(peer, message) && overdue(peer, recv) && (directed || !full))
		set_stall(peer, "tag_mismatch", pair_text(recv, message));
	else if (full)
		set_stall(peer, "budget_full", pair_text(recv, message));
	else if (overdue(peer, directed) && !message &&
		 record_number(peer, "progress_ns") / (int64_t)NSEC_PER_MSEC >=
		 record_number(peer, "stall_ms"))
		set_stall(peer, "no_message", waiting_text(directed));
}

json_t *peers_diagnose(void)
{
	json_t *peers = netlink_list(RDGRAM_CMD_PEER_GET), *waiting = must(json_object()), *peer;
	size_t i;

	netlink_each(RDGRAM_CMD_OP_GET, note_waiting, waiting);
	json_array_foreach(peers, i, peer) {
		int64_t sends = record_number(peer, "sends");

		json_object_set_new(peer, "explanation", json_null());
		if (record_has(peer, "stall"))
			set_stall(peer, record_text(peer, "stall"),
				  json_sprintf("%" PRId64 " send%s pending, no progress for %s",
					       sends, sends == 1 ? "" : "s",
					       record_duration(peer, "progress_ns").text));
		else
			diagnose_receiving(peer, waiting);
	}
	json_decref(waiting);
	return peers;
}
