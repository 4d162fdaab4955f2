// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A region has the rights to protection keys that it was registered with, and no more. */
#include <sys/mman.h>

#define LEN	(128 * KIB)
#include "fixture.h"

/* Register with @rights, and go on with @later ones. */
static void check_rights(int rights, int later)
{
	const int key = CHECK_SYS(pkey_alloc(0, 0));
	char *buf = buffer_alloc(LEN);
	struct aim aim;

	CHECK_SYS(pkey_mprotect(c.mem, LEN, PROT_READ | PROT_WRITE, key));
	CHECK_SYS(pkey_set(key, rights));
	aim = couple_aim(&c, c.mem, LEN, READ_WRITE);
	CHECK_SYS(pkey_set(key, later));
	for_each_access(opcode) {
		bool allowed = opcode == RDGRAM_OP_READ ? rights != PKEY_DISABLE_ACCESS : !rights;

		CHECK_OK(try_access(&aim, opcode, 0, buf, 8, 1));
		expect_completion(&c.initiator, 1, allowed ? 0 : -EFAULT);
		CHECK_OK(try_access(&aim, opcode, 0, buf, LEN, 2));
		expect_completion(&c.initiator, 2, allowed ? 0 : -EFAULT);
	}
	CHECK_SYS(pkey_set(key, 0));
	CHECK_EQ(all_bytes_are(c.mem, LEN, POISON), !!rights);
}

TEST_F(couple, is_served_after_the_owner_has_given_up_the_key)
{
	check_rights(0, PKEY_DISABLE_ACCESS);
}

TEST_F(couple, fails_without_the_key)
{
	check_rights(PKEY_DISABLE_ACCESS, 0);
}

TEST_F(couple, can_only_be_read_with_a_key_for_reading)
{
	check_rights(PKEY_DISABLE_WRITE, 0);
}

TEST_MAIN
