#include "server/store/losses.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

enum {
	COLUMN_FROM,
	COLUMN_TO,
	COLUMN_FROM_UNIX,
	COLUMN_TO_UNIX,
	COLUMN_IS_PARTIAL,
	LOSS_COLUMNS
};

enum {
	MAX_FILE_BYTES = 4 << 20
};

void losses_add(loss_list *losses, struct loss loss)
{
	struct loss *last = losses->count ? &losses->items[losses->count - 1] : NULL;

	if (loss.extent.from_ns >= loss.extent.to_ns)
		return;
	if (last && last->is_partial == loss.is_partial &&
	    last->extent.to_ns == loss.extent.from_ns) {
		last->extent.to_ns = loss.extent.to_ns;
		last->extent.to_unix_ns = loss.extent.to_unix_ns;
		return;
	}
	array_push(losses, loss);
}

int losses_load(loss_list *losses, const char *directory)
{
	auto_free char *path = xasprintf("%s/" LOSSES_NAME, directory);
	auto_buffer packed = { 0 };
	struct columns_reader table;
	int r = file_read(&packed, path, MAX_FILE_BYTES);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	columns_open(&table, wire_over(packed.data, packed.size));
	for (size_t i = 0; i < table.rows; i++)
		array_push(losses, (struct loss){ { columns_get(&table, COLUMN_FROM),
						    columns_get(&table, COLUMN_TO),
						    columns_get(&table, COLUMN_FROM_UNIX),
						    columns_get(&table, COLUMN_TO_UNIX) },
						  columns_get(&table, COLUMN_IS_PARTIAL) });
	buffer_clear(&table.text);
	return 0;
}

int losses_save(const loss_list *losses, const char *directory)
{
	auto_free char *path = xasprintf("%s/" LOSSES_NAME, directory);
	struct columns table = { 0 };
	auto_buffer packed = { 0 };

	if (!losses->count)
		return file_unlink(path) < 0 && errno != ENOENT ? -errno : 0;
	array_foreach(loss, losses) {
		const struct extent *extent = &loss->extent;
		const uint64_t row[LOSS_COLUMNS] = { extent->from_ns, extent->to_ns,
						     extent->from_unix_ns, extent->to_unix_ns,
						     loss->is_partial };

		columns_add(&table, row, LOSS_COLUMNS);
	}
	columns_pack(&table, &packed);
	return file_replace(path, packed.data, packed.size);
}
