// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How the command reads values and keys, and writes text, tables and JSON. */
#include <locale.h>
#include <sys/mman.h>

#include "session.h"

#undef ARRAY_SIZE
#undef __printf
#undef __noreturn
#include <kselftest_harness.h>

/* What @print writes to standard output. */
static const char *capture(void (*print)(void))
{
	int saved = dup(STDOUT_FILENO), file = memfd_create("output", 0);
	static char text[1024];

	fflush(stdout);
	dup2(file, STDOUT_FILENO);
	print();
	fflush(stdout);
	dup2(saved, STDOUT_FILENO);
	return pread(file, text, sizeof(text) - 1, 0) < 0 ? "" : text;
}

static void print_table(void)
{
	struct table *table = TABLE("NAME", ">N", "NOTE");

	table_add(table, "日本語");
	table_add(table, "%d", 100);
	table_add(table, "%s", "");
	table_add(table, "a\n");
	table_add(table, "%d", 5);
	table_add(table, "last");
	table_print(table);
}

TEST(columns_line_up_whatever_they_hold)
{
	ASSERT_NE(NULL, setlocale(LC_CTYPE, "C.UTF-8"));
	EXPECT_STREQ("NAME      N  NOTE\n日本語  100\na\\x0a     5  last\n",
		     capture(print_table));
}

TEST(text_cannot_drive_a_terminal)
{
	ASSERT_NE(NULL, setlocale(LC_CTYPE, "C.UTF-8"));
	EXPECT_STREQ("é \\x1b[2J\\x7f", text_escape("é \033[2J\177"));
	EXPECT_STREQ("\\xc2\\x9b \\xff \\xe6\\x97", text_escape("\xc2\x9b \xff \xe6\x97"));
	EXPECT_STREQ("\\xe2\\x80\\xae", text_escape((char []){ 0xe2, 0x80, 0xae, 0 }));
	ASSERT_NE(NULL, setlocale(LC_CTYPE, "C"));
	EXPECT_STREQ("\\xc3\\xa9", text_escape("é"));
}

static void print_json(void)
{
	json_print(json_pack("[oo]", json_text("\"é\033"), json_text("a\xff")));
}

TEST(json_is_valid_for_any_bytes)
{
	EXPECT_STREQ("[\"\\\"\\u00E9\\u001B\", \"a\\uFFFD\"]\n", capture(print_json));
}

static uint64_t value_of(void (*parse)(const struct cli_option *, const char *), const char *text)
{
	uint64_t value = 0;

	parse(&(struct cli_option){ .name = "value", .target = &value }, text);
	return value;
}

TEST(values_take_their_usual_units)
{
	EXPECT_EQ(10, value_of(option_count, "010"));
	EXPECT_EQ(0, value_of(option_size, "0"));
	EXPECT_EQ(65536, value_of(option_size, "64k"));
	EXPECT_EQ(1572864, value_of(option_size, "1.5 MiB"));
	EXPECT_EQ(2000000000, value_of(option_size, "2GB"));
	EXPECT_EQ(100000000, value_of(option_duration, ".1"));
	EXPECT_EQ(200000000, value_of(option_duration, "200ms"));
	EXPECT_EQ(120000000000, value_of(option_duration, "2m"));

	EXPECT_STREQ("1023 B", size_text(1023).text);
	EXPECT_STREQ("1.5 MiB", size_text(1572864).text);
	EXPECT_STREQ("16 EiB", size_text(UINT64_MAX).text);
	EXPECT_STREQ("47.3 us", duration_text(47300).text);
	EXPECT_STREQ("3600 s", duration_text(3600 * NSEC_PER_SEC).text);
}

static bool key_is(const char *want, size_t want_len, const char *saved, size_t saved_len)
{
	int file = memfd_create("key", 0);
	char path[32], key[RDGRAM_KEY_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return write(file, saved, saved_len) == (ssize_t)saved_len &&
	       rdgram_key_read(path, key, sizeof(key)) == (int)want_len &&
	       !memcmp(key, want, want_len);
}

#define KEY_IS(want, saved)	key_is(want, sizeof(want) - 1, saved, sizeof(saved) - 1)

TEST(a_text_key_is_the_same_however_it_is_saved)
{
	EXPECT_TRUE(KEY_IS("k é", "k é"));
	EXPECT_TRUE(KEY_IS("k é", "k é\n"));
	EXPECT_TRUE(KEY_IS("k é", "k é\r\n\r\n"));
	EXPECT_TRUE(KEY_IS("k é", "\n\tk é  "));
	EXPECT_TRUE(KEY_IS("k é", "\xef\xbb\xbfk é\r\n"));
	EXPECT_TRUE(KEY_IS("k é", "\xff\xfek\0 \0\xe9\0\r\0\n\0"));
	EXPECT_TRUE(KEY_IS("k é", "\xfe\xff\0k\0 \0\xe9"));
	EXPECT_TRUE(KEY_IS("one\ntwo\nthree", "one\r\ntwo\rthree\r\n"));
}

TEST(a_binary_key_is_taken_whole)
{
	EXPECT_TRUE(KEY_IS(" \0\1\r\n", " \0\1\r\n"));
	EXPECT_TRUE(KEY_IS("\xff\xfe\1\0\n", "\xff\xfe\1\0\n"));
}

TEST_HARNESS_MAIN
