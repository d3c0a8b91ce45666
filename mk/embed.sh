#!/bin/sh
# Prints the C source of daemon/server/http/routes/page.h's table, with the files inside.
#
#     embed.sh DIRECTORY NAME...
set -eu

cd "$1"
shift
echo '#include "server/http/routes/page.h"'
echo 'const struct page_file page_files[] = {'
for name; do
	echo "{ \"$name\", (const unsigned char[]){"
	od -An -v -tu1 "$name" | sed 's/[0-9][0-9]*/&,/g'
	echo "}, $(wc -c < "$name") },"
done
echo '{ 0 } };'
