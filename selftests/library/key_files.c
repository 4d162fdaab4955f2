// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A key file means the same to a program as to the command. */
#include <signal.h>
#include <sys/time.h>

#include "support/harness.h"

#define PATH		"/tmp/key_files.key"
#define BYTES(text)	text, sizeof(text) - 1

static void save(const void *bytes, size_t len)
{
	FILE *file = fopen(PATH, "we");

	CHECK(file);
	CHECK_EQ(fwrite(bytes, 1, len, file), len);
	CHECK_EQ(fclose(file), 0);
}

static void expect_key(const char *file, size_t file_len, const char *want, size_t want_len)
{
	char key[RDGRAM_KEY_MAX];

	save(file, file_len);
	CHECK_EQ(rdgram_key_read(PATH, key, sizeof(key)), want_len);
	CHECK_EQ(memcmp(key, want, want_len), 0);
}

TEST(a_program_and_the_command_share_a_file_that_ends_in_a_newline)
{
	char key[RDGRAM_KEY_MAX], text[RDGRAM_ADDR_STRLEN];
	struct node node;
	pid_t child;
	int len;

	save(BYTES("secret\n"));
	len = CHECK_OK(rdgram_key_read(PATH, key, sizeof(key)));
	node_open(&node, OPTS(.endpoint = { .key = (uintptr_t)key, .key_len = len }));
	CHECK_OK(rdgram_addr_format(&node.name, text, sizeof(text)));

	child = child_fork();
	if (!child) {
		execlp("rdgram", "rdgram", "send", "-k", PATH, text, "/dev/null", NULL);
		FAIL("cannot run rdgram: %m");
	}
	/* The command's greeting comes only after a handshake with the same key. */
	WAIT_UNTIL(node_info(&node).messages || counter("drop_bad_key"));
	CHECK_EQ(counter("drop_bad_key"), 0);
	child_kill(child);
	node_close(&node);
}

TEST(text_gives_one_key_however_it_is_saved)
{
	expect_key(BYTES("a b"), BYTES("a b"));
	expect_key(BYTES("\n \ta b \r\n\r\n"), BYTES("a b"));
	expect_key(BYTES("\xef\xbb\xbfk\r\nl\rm\n"), BYTES("k\nl\nm"));
	expect_key(BYTES("\xff\xfek\0\r\0\n\0"), BYTES("k"));
	expect_key(BYTES("\xfe\xff\0k\0\xe9\x20\xac\xd8\x3d\xdd\x11\0\n"),
		   BYTES("k\xc3\xa9\xe2\x82\xac\xf0\x9f\x94\x91"));
}

TEST(other_files_are_taken_byte_for_byte)
{
	expect_key(BYTES(" \1k\r\n"), BYTES(" \1k\r\n"));
	/* An odd length, half a surrogate pair twice, and a control character. */
	expect_key(BYTES("\xff\xfek\0\n"), BYTES("\xff\xfek\0\n"));
	expect_key(BYTES("\xfe\xff\0k\xd8\x3d"), BYTES("\xfe\xff\0k\xd8\x3d"));
	expect_key(BYTES("\xfe\xff\xdd\x11\0k"), BYTES("\xfe\xff\xdd\x11\0k"));
	expect_key(BYTES("\xff\xfe\1\0"), BYTES("\xff\xfe\1\0"));
}

TEST(each_failure_has_its_own_error)
{
	char key[RDGRAM_KEY_MAX + 1];

	CHECK_EQ(rdgram_key_read(PATH ".missing", key, sizeof(key)), -ENOENT);
	CHECK_EQ(rdgram_key_read("/tmp", key, sizeof(key)), -EISDIR);
	CHECK_EQ(rdgram_key_read("/dev/zero", key, sizeof(key)), -EFBIG);
	save(BYTES(" \r\n"));
	CHECK_EQ(rdgram_key_read(PATH, key, sizeof(key)), -ENODATA);

	memset(key, 'k', sizeof(key));
	save(key, RDGRAM_KEY_MAX + 1);
	CHECK_EQ(rdgram_key_read(PATH, key, sizeof(key)), -EFBIG);
	save(key, RDGRAM_KEY_MAX);
	CHECK_EQ(rdgram_key_read(PATH, key, RDGRAM_KEY_MAX - 1), -ENOSPC);
	CHECK_EQ(rdgram_key_read(PATH, key, RDGRAM_KEY_MAX), RDGRAM_KEY_MAX);
}

static void ignore(int signal)
{
}

TEST(a_slow_pipe_is_read_to_its_end_through_signals)
{
	const struct timeval often = { .tv_usec = 10000 };
	char key[RDGRAM_KEY_MAX], path[32];
	int ends[2];
	pid_t child;

	CHECK_SYS(pipe(ends));
	CHECK_EQ(write(ends[1], "sec", 3), 3);
	child = child_fork();
	if (!child) {
		sleep_ms(200);
		CHECK_EQ(write(ends[1], "ret\n", 4), 4);
		_exit(0);
	}
	close(ends[1]);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);

	CHECK_SYS(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL));
	CHECK_EQ(rdgram_key_read(path, key, sizeof(key)), 6);
	CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	CHECK_EQ(memcmp(key, "secret", 6), 0);
	child_join(child);
}

TEST_MAIN
