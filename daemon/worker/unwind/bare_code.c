#include "worker/unwind/bare_code.h"

#include <sys/param.h>

#include "worker/instructions/arm64_instruction.h"
#include "worker/unwind/arm64_analysis.h"
#include "worker/unwind/idioms.h"
#include "worker/unwind/plt_rules.h"
#include "worker/unwind/x86_analysis.h"

enum {
	/* Bounds time and memory. All of musl is a fifth of it. */
	MAX_BARE_BYTES = 2 << 20,
	/* More than this in a file that has CFI otherwise is generated code with frame pointers,
	 * such as a JavaScript engine's built-ins. */
	MAX_BARE_BYTES_BESIDE_CFI = 768 << 10,
	MAX_ALIGNMENT = 64,
	/* With this many functions, reading the padding between them would read the whole file. */
	MANY_FUNCTIONS = 256,
	MAX_CLONE_BYTES = 64,
	ARM64_RESOLVER_BYTES = 120,
};

struct survey {
	struct function_index *index;
	size_t passed; /* functions that end before the code surveyed so far does */
	uint64_t end, bytes_left;
	code_ranges gaps;
	rule_spans spans;
};

struct code_section {
	struct code_range range;
	bool is_plt;
};

typedef ARRAY(struct code_section) code_sections;

/* Orders anything whose first member is an address. */
static int compare_starts(const void *a, const void *b)
{
	return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* An executable segment can hold data too, so segments serve only where there are no sections. */
static code_sections find_code(const struct image *image)
{
	code_sections code = {};

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr copy;
		const GElf_Shdr *header = gelf_getshdr(section, &copy);

		if (!header || !(header->sh_flags & SHF_EXECINSTR))
			continue;

		struct code_range range = { header->sh_addr, header->sh_addr + header->sh_size };
		bool is_plt = plt_rules_fit_section(image_section_name(image->elf, header));

		array_push(&code, (struct code_section){ range, is_plt });
	}
	if (!code.count)
		array_foreach(segment, &image->segments)
			if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
				array_extend(&code, 1)->range =
					(struct code_range){ segment->p_vaddr,
							     segment->p_vaddr + segment->p_filesz };
	array_sort(&code, compare_starts);
	return code;
}

/* The analysis must not see an idiom: a signal trampoline seems to run into the next function. */
static void describe_gap_arm64(struct image *image, struct code_range gap, rule_spans *spans)
{
	for (uint64_t address = gap.start; address < gap.end; address += ARM64_INSTRUCTION_BYTES) {
		uint64_t end = idioms_match(image, address, spans);

		if (end) {
			arm64_analyse(image, (struct code_range){ gap.start, address }, spans);
			gap.start = end;
		}
	}
	arm64_analyse(image, gap, spans);
}

/* A section's header can claim code that is not there, and would use up the budget on it. */
static bool is_in_file(struct image *image, struct code_range gap)
{
	const Elf64_Phdr *segment = image_segment_at(image, gap.start, PF_X);

	return segment && gap.end - segment->p_vaddr <= segment->p_filesz &&
	       image_peek(image, gap.end - 1).left;
}

static void add_gap(struct survey *survey, struct code_range gap, bool is_plt)
{
	struct image *image = survey->index->image;

	if (gap.start >= gap.end || gap.end - gap.start > survey->bytes_left ||
	    !is_in_file(image, gap))
		return;
	survey->bytes_left -= gap.end - gap.start;
	if (is_plt)
		plt_rules_describe(image, gap, &survey->spans);
	else if (image->is_arm64)
		describe_gap_arm64(image, gap, &survey->spans);
	else
		array_push(&survey->gaps, gap);
}

static void survey_section(struct survey *survey, const struct code_section *section)
{
	const struct function_index *index = survey->index;
	uint64_t start = MAX(section->range.start, survey->end);

	for (; survey->passed < index->functions.count; survey->passed++) {
		const struct indexed_function *function = &index->functions.items[survey->passed];
		uint64_t alignment = MIN(function->start & -function->start, MAX_ALIGNMENT);

		if (function->start >= section->range.end)
			break;
		if (index->functions.count < MANY_FUNCTIONS || function->start - start >= alignment)
			add_gap(survey, (struct code_range){ start, function->start },
				section->is_plt);
		start = MAX(start, function->start + function->size);
	}
	add_gap(survey, (struct code_range){ start, section->range.end }, section->is_plt);
	survey->end = MAX(start, section->range.end);
}

/* The child's side of glibc's clone() is a root. The parent's side, just before it, is inside an
 * FDE on arm64 and no longer than padding on x86-64. */
static void find_clones(struct function_index *index, rule_spans *spans)
{
	for (size_t i = 1; i < index->functions.count; i++) {
		const struct indexed_function *child = &index->functions.items[i],
					      *parent = child - 1;
		struct code_range before = { child->start - MAX_CLONE_BYTES, child->start };

		if (!function_index_is_root(index, child))
			continue;
		if (index->image->is_arm64)
			idioms_scan_arm64(index->image, before, spans);
		else
			idioms_match(index->image, parent->start + parent->size, spans);
	}
}

/* Only a file that starts by itself can be the dynamic linker. */
static void find_resolver_arm64(struct function_index *index, rule_spans *spans)
{
	if (!index->image->entry || image_find_segment(index->image, PT_INTERP))
		return;
	array_foreach(function, &index->functions)
		if (function->size == ARM64_RESOLVER_BYTES)
			idioms_match(index->image, function->start, spans);
}

rule_spans bare_code_describe(struct function_index *index)
{
	struct survey survey = { .index = index,
				 .bytes_left = index->functions.count < MANY_FUNCTIONS
						       ? MAX_BARE_BYTES
						       : MAX_BARE_BYTES_BESIDE_CFI };
	code_sections code = find_code(index->image);

	idioms_match(index->image, index->image->entry, &survey.spans);
	find_clones(index, &survey.spans);
	if (index->image->is_arm64)
		find_resolver_arm64(index, &survey.spans);
	array_foreach(section, &code)
		survey_section(&survey, section);
	x86_analyse(index, &survey.gaps, &survey.spans);
	array_free(&survey.gaps);
	array_free(&code);
	array_sort(&survey.spans, compare_starts);
	return survey.spans;
}
