#include "worker/unwind/cfi_program.h"

#include <dwarf.h>
#include <sys/param.h>

#include "worker/unwind/cfi_expression.h"

enum {
	/* Beside the registers that a walk restores, the stack pointer: it must be the CFA. */
	COLUMN_SP = UNWIND_SAVED_COUNT,
	COLUMN_COUNT,
	PLACE_UNDEFINED = UNWIND_LOST + 1,
	MAX_REMEMBERED = 16,
	OPERAND_MASK = 0x3f,
	/* Of the interrupted stack pointer in x86-64's signal frame. */
	SIGNAL_SP_OFFSET = 160,
};

struct column {
	uint8_t place;
	int32_t offset;
};

struct row {
	struct cfi_frame_address cfa;
	struct column columns[COLUMN_COUNT];
};

struct machine {
	const struct cfi_function *function;
	const struct rule_sink *sink;
	bool is_arm64;
	uint64_t registers[COLUMN_COUNT], register_count;
	uint64_t address;
	struct row row, initial, *remembered;
	size_t remembered_count;
};

/* A rule has 16 bits for an offset. What is saved too far from the CFA is near its register. */
static void set_place(const struct machine *machine, struct unwind_rule *rule,
		      enum unwind_saved saved)
{
	enum unwind_place place = MIN(machine->row.columns[saved].place, UNWIND_LOST);
	int64_t offset = machine->row.columns[saved].offset;
	bool is_by_fp = rule->cfa_register == machine->registers[UNWIND_SAVED_FP];

	if (place == UNWIND_AT_CFA && offset != (int16_t)offset && rule->kind == UNWIND_OFFSET &&
	    (is_by_fp || rule->cfa_register == machine->registers[COLUMN_SP])) {
		place = is_by_fp ? UNWIND_AT_FP : UNWIND_AT_SP;
		offset += rule->cfa_offset;
	}
	if (offset == (int16_t)offset)
		rule_set_place(rule, saved, place, (int16_t)offset);
	else
		rule_set_place(rule, saved, UNWIND_LOST, 0);
}

static struct unwind_rule make_rule(const struct machine *machine)
{
	const struct cfi_frame_address *cfa = &machine->row.cfa;
	const struct column *columns = machine->row.columns;

	if (columns[UNWIND_SAVED_RA].place == PLACE_UNDEFINED)
		return rule_of_kind(UNWIND_ROOT);
	if (machine->function->common->is_signal_frame) {
		bool is_kernels = cfa->kind == UNWIND_INDIRECT && cfa->offset == SIGNAL_SP_OFFSET &&
				  cfa->base_register == UNWIND_X86_64_SP;

		return rule_of_kind(is_kernels ? UNWIND_SIGNAL : UNWIND_UNSUPPORTED);
	}
	if (cfa->kind == UNWIND_UNSUPPORTED || cfa->base_register >= machine->register_count ||
	    cfa->offset != (int32_t)cfa->offset || cfa->addend != (int16_t)cfa->addend ||
	    columns[COLUMN_SP].place != UNWIND_UNCHANGED)
		return rule_of_kind(UNWIND_UNSUPPORTED);

	struct unwind_rule rule = { .kind = cfa->kind,
				    .cfa_register = cfa->base_register,
				    .cfa_offset = (int32_t)cfa->offset,
				    .cfa_addend = (int16_t)cfa->addend };
	uint64_t return_column = machine->registers[UNWIND_SAVED_RA];

	for (int saved = 0; saved < UNWIND_SAVED_COUNT; saved++)
		set_place(machine, &rule, saved);
	if (columns[UNWIND_SAVED_RA].place == UNWIND_UNCHANGED &&
	    return_column != UNWIND_ARM64_LR) {
		if (return_column >= machine->register_count)
			return rule_of_kind(UNWIND_UNSUPPORTED);
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_IN_REGISTER, (int16_t)return_column);
	}
	return rule;
}

static bool move_to(struct machine *machine, uint64_t address)
{
	if (address < machine->address)
		return false;

	struct rule_span span = { machine->address, MIN(address, machine->function->end),
				  make_rule(machine) };

	if (span.start < span.end)
		machine->sink->add(machine->sink->context, &span);
	machine->address = span.end;
	return true;
}

static bool advance(struct machine *machine, uint64_t steps)
{
	return move_to(machine, machine->address + steps * machine->function->common->code_factor);
}

static void set_column(struct machine *machine, uint64_t number, uint8_t place, int64_t offset)
{
	struct column column = { place, (int32_t)offset };

	if (column.offset != offset)
		column = (struct column){ .place = UNWIND_LOST };
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (machine->registers[i] == number)
			machine->row.columns[i] = column;
}

static void restore_column(struct machine *machine, uint64_t number)
{
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (machine->registers[i] == number)
			machine->row.columns[i] = machine->initial.columns[i];
}

static int64_t read_factored(const struct machine *machine, struct cursor *program, bool is_signed)
{
	return (int64_t)(cursor_leb128(program, is_signed) *
			 machine->function->common->data_factor);
}

static struct cursor read_block(struct cursor *program)
{
	return cursor_take(program, cursor_uleb128(program));
}

/* Runs an instruction whose first operand is the register that it describes. */
static bool describe_register(struct machine *machine, uint8_t opcode, struct cursor *program)
{
	uint64_t number = cursor_uleb128(program), other;
	uint8_t place = UNWIND_LOST;
	int64_t offset = 0;

	switch (opcode) {
	case DW_CFA_restore_extended:
		restore_column(machine, number);
		return true;
	case DW_CFA_undefined:
		place = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		place = UNWIND_UNCHANGED;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		place = UNWIND_AT_CFA;
		offset = read_factored(machine, program, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_register:
		other = cursor_uleb128(program);
		if (other < machine->register_count) {
			place = UNWIND_IN_REGISTER;
			offset = (int64_t)other;
		}
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		if (!cursor_uleb128(program) && number == machine->registers[COLUMN_SP])
			place = UNWIND_UNCHANGED;
		break;
	case DW_CFA_expression:
		if (cfi_match_register_offset(read_block(program), &other, &offset) &&
		    other == machine->registers[UNWIND_SAVED_FP])
			place = UNWIND_AT_FP;
		else
			offset = 0;
		break;
	case DW_CFA_val_expression:
		read_block(program);
		break;
	default:
		return false;
	}
	set_column(machine, number, place, offset);
	return true;
}

static bool execute(struct machine *machine, struct cursor *program)
{
	uint8_t opcode = cursor_unsigned(program, 1), operand = opcode & OPERAND_MASK;
	struct cfi_frame_address *cfa = &machine->row.cfa;

	switch (opcode == operand ? opcode : opcode - operand) {
	case DW_CFA_advance_loc:
		return advance(machine, operand);
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return advance(machine,
			       cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)));
	case DW_CFA_set_loc:
		return move_to(
			machine,
			cfi_read_address(program, machine->function->common->address_encoding));
	case DW_CFA_offset:
		set_column(machine, operand, UNWIND_AT_CFA, read_factored(machine, program, false));
		return true;
	case DW_CFA_restore:
		restore_column(machine, operand);
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		*cfa = (struct cfi_frame_address){ .kind = UNWIND_OFFSET,
						   .base_register = cursor_uleb128(program) };
		cfa->offset = opcode == DW_CFA_def_cfa ? (int64_t)cursor_uleb128(program)
						       : read_factored(machine, program, true);
		return true;
	case DW_CFA_def_cfa_register:
		cfa->base_register = cursor_uleb128(program);
		break;
	case DW_CFA_def_cfa_offset:
		cfa->offset = (int64_t)cursor_uleb128(program);
		break;
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = read_factored(machine, program, true);
		break;
	case DW_CFA_def_cfa_expression:
		*cfa = cfi_match_frame_address(read_block(program));
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->remembered_count++] = machine->row;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		machine->row = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(program);
		return true;
	case DW_CFA_AARCH64_negate_ra_state:
		/* The step strips every return address, signed or not. */
		return machine->is_arm64;
	case DW_CFA_nop:
		return true;
	default:
		return describe_register(machine, opcode, program);
	}
	/* Half of the CFA has changed, which means nothing after an expression. */
	if (cfa->kind != UNWIND_OFFSET)
		cfa->kind = UNWIND_UNSUPPORTED;
	return true;
}

static bool execute_all(struct machine *machine, struct cursor program)
{
	while (program.left)
		if (!execute(machine, &program))
			return false;
	return !program.failed;
}

void cfi_run(const struct cfi_function *function, bool is_arm64, const struct rule_sink *sink)
{
	struct row remembered[MAX_REMEMBERED];
	struct machine machine = {
		.function = function,
		.sink = sink,
		.is_arm64 = is_arm64,
		.registers = {
			[UNWIND_SAVED_BASE] = is_arm64 ? UNWIND_ARM64_BASE : UNWIND_X86_64_BASE,
			[UNWIND_SAVED_FP] = is_arm64 ? UNWIND_ARM64_FP : UNWIND_X86_64_FP,
			[UNWIND_SAVED_RA] = function->common->return_column,
			[COLUMN_SP] = is_arm64 ? UNWIND_ARM64_SP : UNWIND_X86_64_SP,
		},
		.register_count = is_arm64 ? UNWIND_ARM64_REGISTERS : UNWIND_X86_64_REGISTERS,
		.address = function->start,
		.row.cfa.kind = UNWIND_UNSUPPORTED,
		.remembered = remembered,
	};
	bool is_sound = execute_all(&machine, function->common->program);

	machine.initial = machine.row;
	if (!is_sound || !execute_all(&machine, function->program))
		machine.row = (struct row){ .cfa.kind = UNWIND_UNSUPPORTED };
	move_to(&machine, function->end);
}
