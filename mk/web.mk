# The web page's files as a table in the program, and the checks of all JavaScript.

PAGE_FILES := $(sort $(shell find daemon/server/web -type f ! -name '.*' ! -name '*~'))

# A directory's time changes when a file leaves it.
$(BUILD)/gen/page_files.c: $(PAGE_FILES) $(dir $(PAGE_FILES)) mk/embed.sh
	$(call step,EMBED) mk/embed.sh daemon/server/web $(PAGE_FILES:daemon/server/web/%=%) > $@

# Debian's tools, and the modules that they need, whichever Node.js comes first on PATH.
lint-web: export NODE_PATH := /usr/share/nodejs:/usr/lib/nodejs
lint-web:
	@/usr/bin/tsc --project jsconfig.json
	@/usr/bin/eslint --format unix --max-warnings 0 $(call files_named,*.js)

.PHONY: lint-web
