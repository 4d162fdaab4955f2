// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Keys from files. Text means the same however an editor saved it: in UTF-8 or
 * UTF-16, with or without a byte order mark, with either line ending, and with
 * any white space around it. Anything else is taken byte for byte.
 *
 * Both ends must get the same key from a file, whichever release each runs, so
 * these rules cannot change.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include <rdgram.h>

/* Enough for the longest key in UTF-16, with white space to spare. */
#define FILE_MAX	(4 * RDGRAM_KEY_MAX)
#define UTF8_BOM	"\xef\xbb\xbf"
#define UTF16_LE_BOM	"\xff\xfe"
#define UTF16_BE_BOM	"\xfe\xff"

#define HIGH_SURROGATE	0xd800
#define LOW_SURROGATE	0xdc00
#define SURROGATE_BITS	0x3ff

struct bytes {
	unsigned char data[FILE_MAX + 1];
	size_t len;
};

static bool starts_with(const struct bytes *bytes, const char *prefix)
{
	return bytes->len >= strlen(prefix) && !memcmp(bytes->data, prefix, strlen(prefix));
}

static bool is_space(unsigned char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_text(const struct bytes *bytes)
{
	for (size_t i = 0; i < bytes->len; i++)
		if (bytes->data[i] < ' ' && !is_space(bytes->data[i]))
			return false;
	return true;
}

static bool append_utf8(struct bytes *text, uint32_t code)
{
	static const unsigned char lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	if (text->len + more >= FILE_MAX)
		return false;
	text->data[text->len++] = lead[more] | code >> 6 * more;
	while (more--)
		text->data[text->len++] = 0x80 | (code >> 6 * more & 0x3f);
	return true;
}

/* RFC 2781, section 2.2. iconv() would read the environment and load a module (P11). */
static bool utf16_to_utf8(const struct bytes *bytes, struct bytes *text)
{
	bool little = starts_with(bytes, UTF16_LE_BOM);
	uint32_t high = 0;

	for (size_t i = 2; i + 1 < bytes->len; i += 2) {
		uint32_t code = bytes->data[i + little] << 8 | bytes->data[i + !little];
		uint32_t kind = code & ~SURROGATE_BITS;

		if (high ? kind != LOW_SURROGATE : kind == LOW_SURROGATE)
			return false;
		if (kind == HIGH_SURROGATE) {
			high = code;
			continue;
		}
		if (high)
			code = 0x10000 + ((high & SURROGATE_BITS) << 10 | (code & SURROGATE_BITS));
		high = 0;
		if (!append_utf8(text, code))
			return false;
	}
	return !high && bytes->len % 2 == 0;
}

/* Leaves alone what only starts like UTF-16 text. */
static void decode_utf16(struct bytes *bytes)
{
	struct bytes text = {};

	if (utf16_to_utf8(bytes, &text) && is_text(&text))
		*bytes = text;
	explicit_bzero(&text, sizeof(text));
}

static void normalise_text(struct bytes *text)
{
	size_t from = starts_with(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0, to = 0;

	while (text->len > from && is_space(text->data[text->len - 1]))
		text->len--;
	while (from < text->len && is_space(text->data[from]))
		from++;

	for (; from < text->len; from++) {
		unsigned char c = text->data[from];

		/* A return is never last, so something follows it. */
		if (c != '\r' || text->data[from + 1] != '\n')
			text->data[to++] = c == '\r' ? '\n' : c;
	}
	text->len = to;
}

static int read_file(const char *path, struct bytes *bytes)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), err = 0;
	ssize_t got;

	if (fd < 0)
		return -errno;
	do {
		got = read(fd, bytes->data + bytes->len, sizeof(bytes->data) - bytes->len);
		if (got > 0)
			bytes->len += got;
		/* What has been taken from a pipe cannot be read again, so go on. */
		else if (got < 0 && errno != EINTR)
			err = -errno;
	} while (got && !err && bytes->len <= FILE_MAX);
	close(fd);
	return bytes->len > FILE_MAX ? -EFBIG : err;
}

static int extract_key(struct bytes *bytes, void *key, size_t size)
{
	if (starts_with(bytes, UTF16_LE_BOM) || starts_with(bytes, UTF16_BE_BOM))
		decode_utf16(bytes);
	if (is_text(bytes))
		normalise_text(bytes);

	if (!bytes->len)
		return -ENODATA;
	if (bytes->len > RDGRAM_KEY_MAX)
		return -EFBIG;
	if (bytes->len > size)
		return -ENOSPC;
	memcpy(key, bytes->data, bytes->len);
	return bytes->len;
}

int rdgram_key_read(const char *path, void *key, size_t size)
{
	struct bytes bytes = {};
	int ret = read_file(path, &bytes) ?: extract_key(&bytes, key, size);

	explicit_bzero(&bytes, sizeof(bytes));
	return ret;
}
