#include "server/query/words.h"

void words_print(struct words *words, const char *prefix, struct buffer *text)
{
	for (size_t i = 0; i < words->list.count; i++) {
		if (i)
			buffer_printf(text, i + 1 == words->list.count ? " or " : ", ");
		buffer_printf(text, "%s%s", prefix, words->list.items[i]);
	}
	array_free(&words->list);
}
