// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Tables with aligned columns. */
#include <stdarg.h>

#include "cli.h"

#define GAP	2

struct column {
	size_t width;
	bool right;
};

struct table {
	char **cells;			/* row by row, the headings first */
	size_t count;
	size_t capacity;
	size_t nr_columns;
	struct column columns[];
};

struct table *table_create(const char *const *headings)
{
	struct table *table;
	size_t count = 0;

	while (headings[count])
		count++;
	table = must(calloc(1, sizeof(*table) + count * sizeof(table->columns[0])));
	table->nr_columns = count;

	for (size_t i = 0; i < count; i++) {
		table->columns[i].right = headings[i][0] == '>';
		table_add(table, "%s", headings[i] + table->columns[i].right);
	}
	return table;
}

void table_add(struct table *table, const char *format, ...)
{
	struct column *column = &table->columns[table->count % table->nr_columns];
	char *text, *cell;
	va_list args;
	size_t width;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = must(NULL);
	va_end(args);
	cell = text_escape(text);
	free(text);

	if (table->count == table->capacity) {
		table->capacity = 2 * table->capacity + table->nr_columns;
		table->cells = must(reallocarray(table->cells, table->capacity, sizeof(char *)));
	}
	table->cells[table->count++] = cell;

	width = text_width(cell);
	if (width > column->width)
		column->width = width;
}

void table_print(struct table *table)
{
	/* Blanks are printed only once text follows them, so no line ends in any. */
	int blanks = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i % table->nr_columns];
		char *cell = table->cells[i];
		int padding = column->width - text_width(cell);

		blanks += column->right ? padding : 0;
		if (*cell) {
			printf("%*s%s", blanks, "", cell);
			blanks = 0;
		}
		blanks += GAP + (column->right ? 0 : padding);

		if ((i + 1) % table->nr_columns == 0 || i + 1 == table->count) {
			putchar('\n');
			blanks = 0;
		}
		free(cell);
	}
	free(table->cells);
	free(table);
}
