#include "server/store/wire.h"

#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/log.h"

enum {
	TEXT_LEVEL = 6,
	COLUMNS_LEVEL = 1,
	/* Part of the format. Compressing costs as much time for it as for the new bytes, so a few
	 * of those are given only its end. */
	CONTEXT_BYTES = 256 << 10,
	CONTEXT_PER_NEW_BYTE = 64,
	/* A column of this size pays for a code table of its own. */
	OWN_BLOCK_BYTES = 512,
	MAX_NUMBER_BYTES = 10,
};

void wire_put(struct buffer *buffer, uint64_t number)
{
	/* This runs for every stored number, so it writes into spare room where there is some. */
	if (buffer->capacity - buffer->size <= MAX_NUMBER_BYTES) {
		buffer_extend(buffer, MAX_NUMBER_BYTES);
		buffer->size -= MAX_NUMBER_BYTES;
	}
	for (; number >= 0x80; number >>= 7)
		buffer->data[buffer->size++] = (char)(number | 0x80);
	buffer->data[buffer->size++] = (char)number;
	buffer->data[buffer->size] = '\0';
}

struct wire wire_take(struct wire *wire, uint64_t size)
{
	struct wire taken = wire_over(wire->at, MIN(size, wire_left(wire)));

	wire->is_broken |= size > wire_left(wire);
	wire->at = taken.end;
	return taken;
}

/* Given room for the worst case, zstd fails only for lack of memory. */
static void must(bool has_worked)
{
	if (!has_worked) {
		log_warning("out of memory");
		abort();
	}
}

static ZSTD_CCtx *begin_frame(int level, size_t size)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();

	must(context);
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setPledgedSrcSize(context, size);
	return context;
}

static void compress(ZSTD_CCtx *context, const void *data, size_t size, ZSTD_EndDirective end,
		     struct buffer *packed)
{
	ZSTD_inBuffer input = { data, size, 0 };
	size_t room = ZSTD_compressBound(size) + 64, left;

	do {
		ZSTD_outBuffer output = { buffer_extend(packed, room), room, 0 };

		left = ZSTD_compressStream2(context, &output, &input, end);
		must(!ZSTD_isError(left));
		packed->size -= room - output.pos;
	} while (input.pos < size || (left && end != ZSTD_e_continue));
}

void wire_pack(const struct buffer *text, size_t from, struct buffer *packed)
{
	ZSTD_CCtx *context = begin_frame(TEXT_LEVEL, text->size - from);
	size_t known = MIN(MIN(from, CONTEXT_BYTES), CONTEXT_PER_NEW_BYTE * (text->size - from));

	ZSTD_CCtx_refPrefix(context, text->data + from - known, known);
	compress(context, text->data + from, text->size - from, ZSTD_e_end, packed);
	ZSTD_freeCCtx(context);
}

bool wire_unpack(struct wire packed, struct buffer *text)
{
	unsigned long long size = ZSTD_getFrameContentSize(packed.at, wire_left(&packed));
	size_t known = MIN(text->size, CONTEXT_BYTES);

	/* The codes for errors are huge, too. */
	if (size > WIRE_MAX_BYTES - text->size)
		return false;

	char *room = buffer_extend(text, size);
	ZSTD_DCtx *context = ZSTD_createDCtx();

	must(context);
	ZSTD_DCtx_refPrefix(context, room - known, known);

	bool is_whole =
		ZSTD_decompressDCtx(context, room, size, packed.at, wire_left(&packed)) == size;

	ZSTD_freeDCtx(context);
	if (!is_whole)
		text->size -= size;
	return is_whole;
}

void columns_add(struct columns *table, const uint64_t *row, size_t width)
{
	for (size_t i = 0; i < width; i++) {
		struct buffer *column = &table->columns[i];

		if (!column->size && row[i])
			buffer_extend(column, table->rows);
		if (column->size || row[i])
			wire_put(column, row[i]);
	}
	table->rows++;
}

void columns_pack(struct columns *table, struct buffer *packed)
{
	auto_buffer sizes = { 0 };
	size_t size = 0;

	if (!table->rows)
		return;
	wire_put(&sizes, table->rows);
	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++) {
		wire_put(&sizes, table->columns[i].size);
		size += table->columns[i].size;
	}

	ZSTD_CCtx *context = begin_frame(COLUMNS_LEVEL, sizes.size + size);

	compress(context, sizes.data, sizes.size, ZSTD_e_continue, packed);
	for (struct buffer *column = table->columns; column < table->columns + WIRE_MAX_COLUMNS;
	     column++) {
		if (column->size)
			compress(context, column->data, column->size,
				 column->size < OWN_BLOCK_BYTES ? ZSTD_e_continue : ZSTD_e_flush,
				 packed);
		buffer_clear(column);
	}
	compress(context, "", 0, ZSTD_e_end, packed);
	ZSTD_freeCCtx(context);
}

bool columns_open(struct columns_reader *reader, struct wire packed)
{
	uint64_t sizes[WIRE_MAX_COLUMNS];

	*reader = (struct columns_reader){ 0 };
	if (!wire_left(&packed))
		return true;
	if (!wire_unpack(packed, &reader->text))
		return false;

	struct wire text = wire_over(reader->text.data, reader->text.size);
	uint64_t rows = wire_get(&text);

	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++)
		sizes[i] = wire_get(&text);
	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++) {
		reader->columns[i] = wire_take(&text, sizes[i]);
		reader->is_present[i] = sizes[i];
	}
	if (text.is_broken || rows > MIN(WIRE_MAX_ROWS, reader->text.size))
		return false;
	reader->rows = rows;
	return true;
}

bool columns_are_spent(const struct columns_reader *reader)
{
	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++)
		if (reader->columns[i].is_broken || reader->columns[i].at != reader->columns[i].end)
			return false;
	return true;
}
