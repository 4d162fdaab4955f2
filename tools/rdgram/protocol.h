/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the commands say to each other. A client sends a hello, and the server
 * replies with a verdict: an empty message for yes, or a sentence on why not.
 *
 * In a stream, chunks follow, each with its offset as immediate data. An empty
 * chunk is the end. The receiver gives a second verdict once it has written
 * everything, or as soon as it cannot.
 *
 * In a test, the server echoes the first @echoes probes. It counts the next
 * @count, and answers the last of those with an empty probe. With HELLO_REGION
 * it also registers @size bytes under @key, for as long as the client is there.
 */
#ifndef RDGRAM_PROTOCOL_H
#define RDGRAM_PROTOCOL_H

#include "cli.h"

#define TAG_BASE	0x72646772616d0000ULL	/* "rdgram" */
#define TAG_HELLO	(TAG_BASE + 1)
#define TAG_VERDICT	(TAG_BASE + 2)
#define TAG_CHUNK	(TAG_BASE + 3)
#define TAG_PROBE	(TAG_BASE + 4)

#define SERVICE_STREAM	1
#define SERVICE_TEST	2

#define HELLO_POLL	1	/* the client polls, and the server should too */
#define HELLO_REGION	2

#define VERDICT_MAX	200
#define CHUNK_SIZE	(256 * KIB)
#define CHUNKS		16	/* in flight, and posted */
#define PROBE_MAX	GIB

/* Little-endian. A longer one is read as far as it is known. */
struct hello {
	uint32_t service;
	uint32_t flags;
	uint64_t size;		/* of the largest probe */
	uint64_t echoes;
	uint64_t count;
	uint64_t key;
};

/* How many probes of @size a stream keeps in flight, and posted. */
#define DEPTH_MAX	2048
#define DEPTH_MIN	4
#define DEPTH_BYTES	(8 * MIB)
/* And how many of those go in one submit. */
#define BATCHES		8
#define BATCH_MAX	(DEPTH_MAX / BATCHES)

static inline unsigned int stream_depth(uint64_t size)
{
	uint64_t depth = DEPTH_BYTES / (size ?: 1);

	return depth < DEPTH_MIN ? DEPTH_MIN : depth > DEPTH_MAX ? DEPTH_MAX : depth;
}

static inline unsigned int stream_batch(uint64_t size)
{
	return stream_depth(size) / BATCHES ?: 1;
}

#endif
