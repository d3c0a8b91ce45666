#include "worker/symbols/line_table.h"

#include <dwarf.h>
#include <sys/param.h>

#include "object/naming.h"

struct header_reader {
	const struct line_sections *sections;
	struct cursor header;
	size_t offset_bytes;
};

/* The state machine of section 6.2 in DWARF 5. */
struct line_machine {
	const struct line_table *table;
	struct cursor program;
	uint64_t address;
	struct line_row row;
	/* The row before, which holds up to this one. */
	uint64_t last_address;
	struct line_row last_row;

	const uint64_t *addresses;
	size_t count;
	struct line_row *rows;
};

static const char *string_at(struct cursor strings, uint64_t offset)
{
	strings = cursor_from(strings, offset);

	const char *text = cursor_string(&strings);

	return *text ? text : NULL;
}

/* Returns the value, if it is a number. Sets *@text if it is a string. */
static uint64_t read_form(struct header_reader *reader, uint64_t form, const char **text)
{
	struct cursor *header = &reader->header;

	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(header);
		return 0;
	case DW_FORM_line_strp:
		*text = string_at(reader->sections->line_str,
				  cursor_unsigned(header, reader->offset_bytes));
		return 0;
	case DW_FORM_strp:
		*text = string_at(reader->sections->str,
				  cursor_unsigned(header, reader->offset_bytes));
		return 0;
	case DW_FORM_udata:
		return cursor_uleb128(header);
	case DW_FORM_data1:
		return cursor_unsigned(header, 1);
	case DW_FORM_data2:
		return cursor_unsigned(header, 2);
	case DW_FORM_data4:
		return cursor_unsigned(header, 4);
	case DW_FORM_data8:
		return cursor_unsigned(header, 8);
	case DW_FORM_data16:
		cursor_take(header, 16);
		return 0;
	case DW_FORM_block:
		cursor_take(header, cursor_uleb128(header));
		return 0;
	default:
		*header = (struct cursor){ .failed = true };
		return 0;
	}
}

/* DWARF 5 first describes the fields that each entry of a list has. */
static void read_described_paths(struct header_reader *reader, line_paths *paths)
{
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	size_t field_count = cursor_unsigned(&reader->header, 1);

	for (size_t i = 0; i < field_count; i++) {
		fields[i].content = cursor_uleb128(&reader->header);
		fields[i].form = cursor_uleb128(&reader->header);
	}
	for (uint64_t left = cursor_uleb128(&reader->header);
	     left && field_count && !reader->header.failed; left--) {
		struct line_path *path = array_extend(paths, 1);

		for (size_t i = 0; i < field_count; i++) {
			const char *text = NULL;
			uint64_t number = read_form(reader, fields[i].form, &text);

			if (fields[i].content == DW_LNCT_path)
				path->name = text;
			else if (fields[i].content == DW_LNCT_directory_index)
				path->directory = number;
		}
	}
}

/* Before DWARF 5 both lists count from 1, and end with an empty name. */
static void read_old_paths(struct cursor *header, const char *directory, struct line_table *table)
{
	array_push(&table->directories, (struct line_path){ .name = directory });
	for (const char *name; *(name = cursor_string(header));)
		array_push(&table->directories, (struct line_path){ .name = name });
	array_extend(&table->files, 1);
	for (const char *name; *(name = cursor_string(header));) {
		array_push(&table->files, (struct line_path){ name, cursor_uleb128(header) });
		cursor_uleb128(header); /* its time */
		cursor_uleb128(header); /* its size */
	}
}

void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory)
{
	struct header_reader reader = { .sections = sections, .offset_bytes = 4 };
	struct cursor rest = cursor_from(sections->line, offset), *header = &reader.header;
	uint64_t size = cursor_unsigned(&rest, 4);

	if (size == DWARF3_LENGTH_64_BIT) {
		reader.offset_bytes = 8;
		size = cursor_unsigned(&rest, 8);
	}
	rest = cursor_take(&rest, size);

	uint64_t version = cursor_unsigned(&rest, 2);

	if (version >= 5)
		cursor_take(&rest, 2); /* the sizes of an address and of a segment */
	*header = cursor_take(&rest, cursor_unsigned(&rest, reader.offset_bytes));
	*table = (struct line_table){ .instruction_bytes = cursor_unsigned(header, 1) };
	if (version >= 4)
		cursor_take(header, 1); /* operations in an instruction, for VLIW */
	cursor_take(header, 1);         /* whether rows are statements */
	table->line_base = (int8_t)cursor_signed(header, 1);
	table->line_range = cursor_unsigned(header, 1);
	table->opcode_base = cursor_unsigned(header, 1);
	table->operand_counts = cursor_take(header, table->opcode_base - 1ULL);
	if (version >= 5) {
		read_described_paths(&reader, &table->directories);
		read_described_paths(&reader, &table->files);
	} else {
		read_old_paths(header, directory, table);
	}
	if (version >= 2 && version <= 5 && table->line_range && !header->failed)
		table->program = rest;
	else
		line_table_clear(table);
}

void line_table_clear(struct line_table *table)
{
	array_free(&table->directories);
	array_free(&table->files);
}

char *line_table_path(const struct line_table *table, uint64_t file)
{
	if (file >= table->files.count || !table->files.items[file].name)
		return NULL;

	const struct line_path *path = &table->files.items[file];
	const char *directory = path->directory < table->directories.count
					? table->directories.items[path->directory].name
					: NULL;

	if (path->name[0] == '/' || !directory)
		return xstrdup(path->name);
	return xasprintf("%s/%s", directory, path->name);
}

static void begin_sequence(struct line_machine *machine)
{
	machine->row = (struct line_row){ .file = 1, .line = 1 };
	machine->last_row.is_known = false;
}

static void add_row(struct line_machine *machine)
{
	size_t i = addresses_first_from(machine->addresses, machine->count, machine->last_address);

	for (; i < machine->count && machine->addresses[i] < machine->address; i++) {
		if (!machine->last_row.is_known)
			break;
		if (!machine->rows[i].is_known)
			machine->rows[i] = machine->last_row;
	}
	machine->last_address = machine->address;
	machine->last_row = machine->row;
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
	machine->address += instructions * machine->table->instruction_bytes;
}

static void run_extended(struct line_machine *machine)
{
	struct cursor operands = cursor_take(&machine->program, cursor_uleb128(&machine->program));
	uint64_t opcode = cursor_unsigned(&operands, 1);

	if (opcode == DW_LNE_end_sequence) {
		add_row(machine);
		begin_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->address = cursor_unsigned(&operands, MIN(operands.left, sizeof(uint64_t)));
		/* A linker moves discarded code to 0, 1, -1 or -2, over code that stays. */
		machine->row.is_known = machine->address > 1 && machine->address < UINT64_MAX - 1;
	}
}

static void run_standard(struct line_machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;
	struct cursor *program = &machine->program;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb128(program));
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		machine->row.file = cursor_uleb128(program);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_unsigned(program, 2);
		break;
	default:
		for (uint64_t i = cursor_unsigned_at(table->operand_counts, opcode - 1, 1); i; i--)
			cursor_uleb128(program);
	}
}

static void run_special(struct line_machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;
	int step = opcode - table->opcode_base;

	advance(machine, step / table->line_range);
	machine->row.line += table->line_base + step % table->line_range;
	add_row(machine);
}

void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
		     struct line_row *rows)
{
	struct line_machine machine = { .table = table,
					.program = table->program,
					.addresses = addresses,
					.count = count,
					.rows = rows };

	begin_sequence(&machine);
	while (machine.program.left) {
		uint8_t opcode = cursor_unsigned(&machine.program, 1);

		if (opcode >= table->opcode_base)
			run_special(&machine, opcode);
		else if (opcode)
			run_standard(&machine, opcode);
		else
			run_extended(&machine);
	}
}
