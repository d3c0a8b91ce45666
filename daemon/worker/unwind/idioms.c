#include "worker/unwind/idioms.h"

#include "base/alloc.h"
#include "worker/instructions/x86_instruction.h"

enum {
	MAX_PIECES = 4,
	MAX_ENTRY_BYTES = 256,
};

/* What arm64 code has on the stack. */
enum saves {
	SAVES_NOTHING,
	SAVES_RECORD, /* x29 and x30, at the stack pointer */
	SAVES_LINK,   /* x30, just below the CFA */
};

/* A rule for the bytes from the end of the piece before up to `end`. */
struct piece {
	uint8_t end;
	enum unwind_kind kind;
	uint8_t depth;
	enum saves saves;
};

struct idiom {
	/* In hex, with '?' for any digit. x86-64 has a word for each byte, arm64 one for each
	 * instruction. */
	const char *code;
	struct piece pieces[MAX_PIECES];
	bool is_arm64;
};

static const struct idiom IDIOMS[] = {
	/* glibc's clone() and clone3(), between the parent's FDE and the child's:
	 * syscall; test rax; jl error; jz child; ret */
	{ "0f 05 48 85 c0 7c ?? 74 01 c3", { { 10, UNWIND_CLONE, 8, SAVES_NOTHING } }, false },
	{ "0f 05 48 85 c0 0f 8c ?? ?? ?? ?? 74 01 c3",
	  { { 14, UNWIND_CLONE, 8, SAVES_NOTHING } },
	  false },
	/* musl's: syscall; test eax; jnz parent; the child's call and exit; parent: ret */
	{ "0f 05 85 c0 75 0f 31 ed 5f 41 ff d1 89 c7 31 c0 b0 3c 0f 05 f4 c3",
	  { { 6, UNWIND_CLONE, 8, SAVES_NOTHING },
	    { 21, UNWIND_ROOT, 0, SAVES_NOTHING },
	    { 22, UNWIND_OFFSET, 8, SAVES_NOTHING } },
	  false },
	/* rt_sigreturn. The nop is there because a return address is looked up one byte early. */
	{ "90 48 c7 c0 0f 00 00 00 0f 05", { { 10, UNWIND_SIGNAL, 0, SAVES_NOTHING } }, false },
	{ "90 b8 0f 00 00 00 0f 05", { { 8, UNWIND_SIGNAL, 0, SAVES_NOTHING } }, false },

	/* glibc's clone() and clone3(): svc; cmp x0; b.eq child; b.lt error; ret */
	{ "d4000001 f100001f 54?????0 54?????b d65f03c0",
	  { { 4, UNWIND_OFFSET, 0, SAVES_NOTHING }, { 20, UNWIND_CLONE, 0, SAVES_NOTHING } },
	  true },
	/* rt_sigreturn in the vDSO: nop; mov x8, #139; svc */
	{ "d503201f d2801168 d4000001", { { 12, UNWIND_SIGNAL, 0, SAVES_NOTHING } }, true },
	/* glibc's lazy binding, whose CFI leaves out the 16 bytes that the PLT has pushed:
	 * stp x8, x9; more saving, a call, and restoring; ldp x8, x9; ldp x17, x30; br x16 */
	{ "d503???f a9b327e8 ???????? ???????? ???????? ???????? ???????? ???????? ???????? "
	  "???????? ???????? ???????? ???????? ???????? ???????? ???????? ???????? ???????? "
	  "???????? ???????? ???????? ???????? ???????? ???????? ???????? ???????? ???????? "
	  "a8cd27e8 a8c17bf1 d61f0200",
	  { { 8, UNWIND_OFFSET, 16, SAVES_LINK },
	    { 112, UNWIND_OFFSET, 224, SAVES_LINK },
	    { 116, UNWIND_OFFSET, 16, SAVES_LINK },
	    { 120, UNWIND_OFFSET, 0, SAVES_NOTHING } },
	  true },
	/* _init() and _fini(): stp x29, x30; mov x29, sp; perhaps a call; ldp x29, x30; ret */
	{ "d503201f a9bf7bfd 910003fd 9??????? a8c17bfd d65f03c0",
	  { { 8, UNWIND_OFFSET, 0, SAVES_NOTHING },
	    { 20, UNWIND_OFFSET, 16, SAVES_RECORD },
	    { 24, UNWIND_OFFSET, 0, SAVES_NOTHING } },
	  true },
	{ "d503201f a9bf7bfd 910003fd a8c17bfd d65f03c0",
	  { { 8, UNWIND_OFFSET, 0, SAVES_NOTHING },
	    { 16, UNWIND_OFFSET, 16, SAVES_RECORD },
	    { 20, UNWIND_OFFSET, 0, SAVES_NOTHING } },
	  true },
};

static bool matches(struct cursor code, const char *pattern, size_t word_bytes)
{
	for (; *pattern; pattern += *pattern == ' ') {
		uint64_t word = cursor_unsigned(&code, word_bytes);

		for (size_t digit = 2 * word_bytes; digit--; pattern++)
			if (*pattern != '?' &&
			    *pattern != "0123456789abcdef"[word >> 4 * digit & 15])
				return false;
	}
	return !code.failed;
}

static struct unwind_rule rule_of_piece(const struct piece *piece, bool is_arm64)
{
	if (piece->kind == UNWIND_ROOT || piece->kind == UNWIND_SIGNAL)
		return rule_of_kind(piece->kind);

	struct unwind_rule rule = rule_at_depth(is_arm64, piece->depth);

	rule.kind = piece->kind;
	if (piece->saves == SAVES_LINK)
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_CFA, -8);
	if (piece->saves == SAVES_RECORD) {
		rule_set_place(&rule, UNWIND_SAVED_FP, UNWIND_AT_CFA, (int16_t)-piece->depth);
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_CFA, (int16_t)(8 - piece->depth));
	}
	return rule;
}

/* A library's entry point may be just the start of its code. A real one has no caller, and shows
 * it: it clears the frame pointer, or hands over the stack as the kernel left it. */
static uint64_t find_entry_end_x86(struct image *image)
{
	struct cursor code = image_peek(image, image->entry);
	struct x86_instruction instruction = { .end = image->entry };

	cursor_accept_literal(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (!matches(code, "31 ed", 1) && !matches(code, "48 31 ed", 1) &&
	    !matches(code, "48 89 e7", 1))
		return 0;

	bool has_aligned = false;

	while (instruction.end - image->entry < MAX_ENTRY_BYTES &&
	       x86_decode(image_peek(image, instruction.end), &instruction)) {
		if (instruction.flow == X86_RETURNS)
			break;
		has_aligned |= instruction.effect == X86_LOSES_SP;
		if (instruction.flow == X86_JUMPS || instruction.flow == X86_TRAPS)
			return instruction.end;
		/* Only glibc's dynamic linker, which leaves rbp for later, goes on after a call. */
		if (instruction.flow == X86_CALLS && has_aligned && !matches(code, "48 89 e7", 1))
			return instruction.end;
	}
	return 0;
}

/* The CFI of glibc's dynamic linker declares the root one instruction late. */
static uint64_t find_entry_end_arm64(struct image *image)
{
	bool clears_record =
		matches(image_peek(image, image->entry), "d503???f d280001d d280001e", 4);

	return clears_record ? image->entry + 12 : 0;
}

uint64_t idioms_match(struct image *image, uint64_t address, rule_spans *spans)
{
	struct cursor code = image_peek(image, address);

	if (address == image->entry) {
		uint64_t end =
			image->is_arm64 ? find_entry_end_arm64(image) : find_entry_end_x86(image);

		if (end)
			array_push(spans,
				   (struct rule_span){ address, end, rule_of_kind(UNWIND_ROOT) });
		return end;
	}
	for (const struct idiom *idiom = IDIOMS; idiom < IDIOMS + COUNT_OF(IDIOMS); idiom++) {
		uint64_t end = address;

		if (idiom->is_arm64 != image->is_arm64 ||
		    !matches(code, idiom->code, image->is_arm64 ? 4 : 1))
			continue;
		for (int i = 0; i < MAX_PIECES && idiom->pieces[i].end; i++) {
			struct rule_span span = { end, address + idiom->pieces[i].end,
						  rule_of_piece(&idiom->pieces[i],
								image->is_arm64) };

			array_push(spans, span);
			end = span.end;
		}
		return end;
	}
	return 0;
}

void idioms_scan_arm64(struct image *image, struct code_range range, rule_spans *spans)
{
	for (uint64_t address = range.start; address < range.end; address += 4)
		idioms_match(image, address, spans);
}
