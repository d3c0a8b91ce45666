/* Makes SQLite reach its files through base/file.h, since the server cannot open them itself. */
#pragma once

/* Call before opening a database on disk. Thread-safe. */
void sqlite_files_redirect(void);
