# The web page's files as a table in the program, and the checks of all JavaScript.

PAGE_FILES := $(sort $(shell find daemon/web -type f ! -name '.*' ! -name '*~'))

# A directory's time changes when a file leaves it.
$(BUILD)/gen/page_files.c: $(PAGE_FILES) $(dir $(PAGE_FILES)) mk/embed.sh
	$(call step,EMBED) mk/embed.sh daemon/web $(PAGE_FILES:daemon/web/%=%) > $@

SCRIPT_FILES = $(call files_named,*.js)

# Debian's tools, and the modules that they need, whichever Node.js comes first on PATH.
lint-web: export NODE_PATH := /usr/share/nodejs:/usr/lib/nodejs
lint-web:
	@$(if $(SCRIPT_FILES),/usr/bin/tsc --project jsconfig.json)
	@$(if $(SCRIPT_FILES),/usr/bin/eslint --format unix --max-warnings 0 $(SCRIPT_FILES))

.PHONY: lint-web

# The assembler embeds these, which the compiler's list of dependencies does not show.
$(addsuffix /daemon/render/svg.o,$(BUILD)/obj $(BUILD)/san): $(wildcard daemon/render/flame.*)
