// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whoever copies a buffer has the key rights that its operation was submitted with. */
#include <sys/mman.h>

#include "support/harness.h"
#include "common.h"

#define TAG	1

/* @buf is @near's, and is under @key. */
FIXTURE(keyed) {
	struct node near, far;
	uint64_t peer, back;
	char *buf, *far_buf;
	int key;
};

FIXTURE_VARIANT(keyed) {
	bool sending;
	size_t len;
	/* Its pages have to be faulted in. */
	bool unmapped;
};

FIXTURE_VARIANT_ADD(keyed, small_receive) { false, 64, false };
FIXTURE_VARIANT_ADD(keyed, receive) { false, 512 * KIB, false };
FIXTURE_VARIANT_ADD(keyed, receive_with_faults) { false, 512 * KIB, true };
FIXTURE_VARIANT_ADD(keyed, send) { true, 512 * KIB, false };
FIXTURE_VARIANT_ADD(keyed, send_with_faults) { true, 512 * KIB, true };

FIXTURE_SETUP(keyed)
{
	const size_t len = variant->len;

	node_open(&self->near, NULL);
	node_open(&self->far, NULL);
	self->peer = node_connect(&self->near, &self->far, &self->back);
	self->far_buf = pattern_alloc(len, !variant->sending);
	self->buf = shared_alloc(len);
	pattern_fill(self->buf, len, variant->sending);
	self->key = CHECK_SYS(pkey_alloc(0, 0));
	CHECK_SYS(pkey_mprotect(self->buf, len, PROT_READ | PROT_WRITE, self->key));
	if (variant->unmapped)
		CHECK_SYS(madvise(self->buf, len, MADV_DONTNEED));
}

FIXTURE_TEARDOWN(keyed)
{
}

/* Submit with @rights, and go on with @later ones. */
static void start(SELF(keyed), VARIANT(keyed), int rights, int later)
{
	CHECK_SYS(pkey_set(self->key, rights));
	if (variant->sending)
		post_send(&self->near, self->peer, self->buf, variant->len, TAG);
	else
		post_recv(&self->near, self->peer, self->buf, variant->len, TAG);
	CHECK_SYS(pkey_set(self->key, later));
	if (variant->sending)
		post_recv(&self->far, self->back, self->far_buf, variant->len, TAG);
	else
		post_send(&self->far, self->back, self->far_buf, variant->len, TAG);
}

static void check_arrived(SELF(keyed), VARIANT(keyed))
{
	expect_completion(&self->far, TAG, 0);
	CHECK_SYS(pkey_set(self->key, 0));
	CHECK(pattern_matches(variant->sending ? self->far_buf : self->buf, variant->len, 1));
}

TEST_F(keyed, arrives_while_the_owner_sleeps)
{
	start(self, variant, 0, 0);
	CHECK_EQ(completion_while_asleep(&self->near).status, 0);
	check_arrived(self, variant);
}

TEST_F(keyed, arrives_after_the_owner_has_given_up_the_key)
{
	start(self, variant, 0, PKEY_DISABLE_ACCESS);
	expect_completion(&self->near, TAG, 0);
	CHECK_EQ(pkey_get(self->key), PKEY_DISABLE_ACCESS);
	check_arrived(self, variant);
}

TEST_F(keyed, fails_without_the_key)
{
	start(self, variant, PKEY_DISABLE_ACCESS, 0);
	CHECK_EQ(completion_while_asleep(&self->near).status, -EFAULT);
	CHECK(pattern_matches(self->buf, variant->len, variant->sending));
}

TEST_F(keyed, can_only_be_sent_with_a_key_for_reading)
{
	start(self, variant, PKEY_DISABLE_WRITE, 0);
	CHECK_EQ(completion_while_asleep(&self->near).status, variant->sending ? 0 : -EFAULT);
	CHECK(pattern_matches(self->buf, variant->len, variant->sending));
}

TEST_MAIN
