// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Keys from files. Text means the same however an editor saved it: in UTF-8 or
 * UTF-16, with or without a byte order mark, with either line ending, and with
 * any white space around it. Anything else is taken byte for byte.
 */
#include <iconv.h>

#include "session.h"

/* Enough for the longest key in UTF-16, with white space to spare. */
#define FILE_MAX	(4 * RDGRAM_KEY_MAX)
#define UTF8_BOM	"\xef\xbb\xbf"

struct bytes {
	char data[FILE_MAX + 1];
	size_t len;
};

static bool starts_with(const struct bytes *bytes, const char *prefix)
{
	return bytes->len >= strlen(prefix) && !memcmp(bytes->data, prefix, strlen(prefix));
}

static bool is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_text(const struct bytes *bytes)
{
	for (size_t i = 0; i < bytes->len; i++)
		if ((unsigned char)bytes->data[i] < ' ' && !is_space(bytes->data[i]))
			return false;
	return true;
}

/* Leaves alone what only starts like UTF-16 text. */
static void decode_utf16(struct bytes *bytes, const char *path)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t in_left = bytes->len, out_left = FILE_MAX;
	struct bytes text;
	char *in = bytes->data, *out = text.data;

	if ((intptr_t)converter == -1)
		die("cannot convert the key file %s from UTF-16: save it as UTF-8", path);

	iconv(converter, &in, &in_left, &out, &out_left);
	text.len = out - text.data;
	if (!in_left && is_text(&text))
		*bytes = text;
	iconv_close(converter);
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
		char c = text->data[from];

		/* A return is never last, so something follows it. */
		if (c != '\r' || text->data[from + 1] != '\n')
			text->data[to++] = c == '\r' ? '\n' : c;
	}
	text->len = to;
}

size_t key_read(const char *path, char *key)
{
	FILE *file = fopen(path, "re");
	struct bytes bytes = {};
	size_t len;

	if (file)
		bytes.len = fread(bytes.data, 1, sizeof(bytes.data), file);
	if (!file || ferror(file))
		die("cannot read the key file %s: %s", path, strerror(errno));
	fclose(file);

	if (bytes.len <= FILE_MAX) {
		if (starts_with(&bytes, "\xff\xfe") || starts_with(&bytes, "\xfe\xff"))
			decode_utf16(&bytes, path);
		if (is_text(&bytes))
			normalise_text(&bytes);
	}

	len = bytes.len;
	if (!len || len > RDGRAM_KEY_MAX)
		die("the key file %s is %s: a key has 1 to %d bytes, as from '%s'", path,
		    len ? "too long" : "empty", RDGRAM_KEY_MAX, "openssl rand -hex 32");
	memcpy(key, bytes.data, len);
	explicit_bzero(&bytes, sizeof(bytes));
	return len;
}
