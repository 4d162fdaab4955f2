// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Text for terminals and for JSON. */
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

#define ESCAPE_LEN		(sizeof("\\xNN") - 1)
#define REPLACEMENT_CHARACTER	"\xef\xbf\xbd"

/* These count as printable, but reorder the text around them. */
static bool is_bidi_control(wchar_t c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_escape(const char *text)
{
	size_t left = strlen(text);
	char *copy = must(malloc(ESCAPE_LEN * left + 1));
	char *out = copy;

	while (left) {
		mbstate_t state = {};
		wchar_t c;
		size_t len = mbrtowc(&c, text, left, &state);

		if (len <= left && iswprint(c) && !is_bidi_control(c)) {
			out = mempcpy(out, text, len);
		} else {
			out += snprintf(out, ESCAPE_LEN + 1, "\\x%02x", (unsigned char)*text);
			len = 1;
		}
		text += len;
		left -= len;
	}
	*out = '\0';
	return copy;
}

size_t text_width(const char *text)
{
	size_t size = strlen(text) + 1;
	wchar_t *wide = must(calloc(size, sizeof(*wide)));
	int width = mbstowcs(wide, text, size) < size ? wcswidth(wide, size) : -1;

	free(wide);
	return width < 0 ? size - 1 : (size_t)width;
}

struct label addr_text(const struct rdgram_addr *addr)
{
	struct label label;

	if (rdgram_addr_format(addr, label.text, sizeof(label.text)) < 0)
		return (struct label){ "-" };
	return label;
}

/* Three significant digits, or as many as the whole part has. */
static struct label scaled_text(double value, const char *unit)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), value < 100 ? "%.3g %s" : "%.0f %s", value, unit);
	return label;
}

struct label size_text(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = bytes;
	size_t unit = 0;

	for (; value >= KIB; unit++)
		value /= KIB;
	return scaled_text(value, units[unit]);
}

struct label duration_text(uint64_t ns)
{
	if (ns < NSEC_PER_MSEC)
		return scaled_text(ns / 1e3, "us");
	if (ns < NSEC_PER_SEC)
		return scaled_text(ns / 1e6, "ms");
	return scaled_text(ns / 1e9, "s");
}

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *copy, *out;

	if (string)
		return string;

	/* It is not UTF-8, so only its ASCII has a known meaning. */
	copy = must(calloc(strlen(text) + 1, sizeof(REPLACEMENT_CHARACTER)));
	for (out = copy; *text; text++) {
		if (*text & 0x80)
			out = stpcpy(out, REPLACEMENT_CHARACTER);
		else
			*out++ = *text;
	}
	string = json_string(copy);
	free(copy);
	return must(string);
}

void json_print(json_t *value)
{
	json_dumpf(must(value), stdout,
		   JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
	putchar('\n');
	json_decref(value);
	output_flush();
}
