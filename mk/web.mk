# JavaScript: its type check and its linter.

SCRIPT_FILES = $(call files_named,*.js)

# Debian's tools, and the modules that they need, whichever Node.js comes first on PATH.
lint-web: export NODE_PATH := /usr/share/nodejs:/usr/lib/nodejs
lint-web:
	@$(if $(SCRIPT_FILES),/usr/bin/tsc --project jsconfig.json)
	@$(if $(SCRIPT_FILES),/usr/bin/eslint --format unix --max-warnings 0 $(SCRIPT_FILES))

.PHONY: lint-web

# The assembler embeds these, which the compiler's list of dependencies does not show.
$(addsuffix /daemon/render/svg.o,$(BUILD)/obj $(BUILD)/san): $(wildcard daemon/render/flame.*)
