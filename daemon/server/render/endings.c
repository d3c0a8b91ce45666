#include "server/render/endings.h"

#include <glib.h>

#include "server/render/format.h"

#define GZIP ".gz"

/* Each is between spaces. */
static const char foreign_endings[] =
	/* Pictures and films. */
	" apng avi avif bmp emf eps gif heic ico jpe jpeg jpg jxl mkv mov mp4 pbm pgm png ppm ps psd"
	" svgz tif tiff webm webp wmf"
	/* Pages and documents. */
	" adoc css doc docx dvi epub htm html ipynb js latex markdown md mht mhtml odp odt org pdf"
	" ppt pptx rst rtf tex xhtml"
	/* Tables and data. */
	" arrow avro bson cbor db feather h5 hdf5 ini json5 jsonl msgpack ndjson npy ods orc parquet"
	" pbtxt pickle pkl plist psv sql sqlite sqlite3 tab textproto toml tsv txtpb xls xlsb xlsm"
	" xlsx xml yaml yml"
	/* Graphs. */
	" drawio gexf gml graphml mermaid mmd puml"
	/* Other profilers' files. */
	" cachegrind callgrind cpuprofile ctf etl flamegraph gecko gmon gprof heapprofile"
	" heapsnapshot hprof jfr nettrace nps otlp perf perfetto perfetto-trace pftrace profdata"
	" profraw pstat pstats trace"
	/* Archives, and compression other than gzip. */
	" 7z br bz2 jar lz lz4 lzma lzo rar snappy tar tbz2 tgz txz xz z zip zst zstd ";

static bool is_foreign(const char *ending)
{
	auto_free char *word = xasprintf(" %s ", ending + 1);

	return !strchr(ending, ' ') && strcasestr(foreign_endings, word);
}

const char *endings_find_foreign(const char *path)
{
	const char *name = basename(path), *ending = strrchr(name, '.');

	if (!ending || format_for_path(path))
		return NULL;
	if (g_ascii_strcasecmp(ending, GZIP) != 0)
		return is_foreign(ending) ? ending : NULL;

	/* Only pprof is written with gzip. */
	auto_free char *unpacked = g_strndup(name, ending - name);
	const char *inner = strrchr(unpacked, '.');
	const struct format *format = format_for_path(unpacked);

	if (format ? format->render == render_pprof : !inner || !is_foreign(inner))
		return NULL;
	return name + (inner - unpacked);
}
