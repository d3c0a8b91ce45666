/* The places for probes in a whole ELF file: its USDT notes, its functions and their hazards. */
#include "mutations.h"
#include "objects.h"
#include "worker/sites/function_sites.h"
#include "worker/sites/markers.h"

void fuzz_seed(void)
{
	fuzz_add_files("fuzz/samples/{markers,arm64,awkward}.so");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return fuzz_mutate_in_place(data, size, max_size, seed);
}

/* The daemon accepts what the worker has found, and a probe would land in code. */
static void check_found(const struct image *image, struct object_sites *found)
{
	auto_buffer encoded = { 0 };
	auto_sites sites = { 0 };

	object_sites_encode(found, &encoded);
	require(object_sites_decode(&sites, &encoded) == 0);
	require(sites.list.count == found->list.count);
	check_sites(&sites);
	array_foreach(site, &sites.list) {
		bool is_in_code = false;

		array_foreach(segment, &image->segments)
			is_in_code |= segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
				      site->facts.offset - segment->p_offset < segment->p_filesz;
		require(is_in_code || site->facts.fault);
	}
	object_sites_clear(found);
}

void fuzz_run(struct cursor input)
{
	static const char *const globs[] = { "*", "markde" };
	scoped(elf_file) *file = elf_file_open(fuzz_file(input));

	if (!file)
		return;

	struct object_sites sites = { 0 };
	struct linkage linkage;
	auto_image image;

	if (image_init(&image, file->elf) < 0)
		return;
	markers_find(&image, file, NULL, &sites);
	check_found(&image, &sites);
	linkage_init(&linkage, file, &image);
	for (size_t i = 0; i < COUNT_OF(globs); i++) {
		function_sites_find(&linkage, NULL, globs[i], &sites);
		check_found(&image, &sites);
	}
	linkage_clear(&linkage);
}
