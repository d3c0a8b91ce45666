/* Markers against readelf, tracepoints against a made-up tracefs, and the check of a worker's
 * sites. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "collector/probe/tracepoints.h"
#include "targets_fixture.h"
#include "unit.h"
#include "worker/sites/markers.h"

#define PYTHON "/usr/bin/python3"

static int setup(void **state)
{
	int r = fixture_setup(state);

	if (r == 0)
		fixture_shell("gcc -O2 -w -no-pie -o probed $SAMPLES/probed.c");
	return r;
}

static void check_marker(const char *path, const char *provider, const char *name, size_t count)
{
	auto_free char *event = xasprintf("usdt:%s:%s:%s", path, provider, name);
	char *numbers = (char *)fixture_shell(
		"readelf -n %s | grep -A1 'Name: %s$' | tr -d , | awk '/Location/ { print $2, $6 }' | sort",
		path, name);

	find_events(event, NULL);
	assert_int_equal(found.sites.count, count);
	array_foreach(site, &found.sites) {
		assert_int_equal(site->kind, SITE_MARKER);
		assert_string_equal(site->name, event);
		assert_int_equal(site->offset,
				 fixture_offset_of_address(path, strtoull(numbers, &numbers, 16)));
		assert_int_equal(site->semaphore_offset,
				 fixture_offset_of_address(path, strtoull(numbers, &numbers, 16)));
	}
	assert_string_equal(numbers, "\n");
}

static void marker_has_all_its_sites_and_its_semaphore(void **state)
{
	(void)state;
	check_marker("./probed", "shop", "sold", 2);
	check_marker(PYTHON, "python", "gc__start", 1);
	fixture_shell("gcc -O2 -w -shared -fPIC -fuse-ld=lld -s -o probed.so $SAMPLES/probed.c");
	check_marker("./probed.so", "shop", "opened", 1);
}

static void same_event_twice_is_one(void **state)
{
	(void)state;
	fixture_shell("ln -s probed link");
	find_events("usdt:./probed:shop:sold", "page-faults", "usdt:./link:shop:sold",
		    "usdt:./link:shop:opened", "page-faults", "usdt:" PYTHON ":python:gc__start",
		    NULL);
	assert_int_equal(found.files.count, 2);
	assert_int_equal(found.sites.count, 5);
	assert_int_equal(found.sites.items[2].kind, SITE_PAGE_FAULT);
	assert_int_equal(found.sites.items[3].file, 0);
	assert_int_equal(found.sites.items[4].file, 1);
}

/* Builds a program whose marker p:n has a note with these three addresses. */
static void build_note(const char *addresses)
{
	fixture_shell("echo '.globl main; main: ret; site: nop; ret\n"
		      ".data; .balign 8; semaphore: .quad 0; .section .rodata; constant: .quad 0\n"
		      ".bss; zeroes: .zero 8; .section .stapsdt.base, \"a\"; base: .byte 0\n"
		      ".section .note.stapsdt, \"\", @note; .long 8, 29, 3; .asciz \"stapsdt\"\n"
		      ".quad %s; .asciz \"p\", \"n\", \"\"; .balign 4' | "
		      "gcc -no-pie -z noexecstack -x assembler -o noted -",
		      addresses);
}

static void moved_sections_are_corrected_by_the_base(void **state)
{
	(void)state;
	build_note("site, base, semaphore");
	find_events("usdt:./noted:p:n", NULL);

	struct target_site unmoved = found.sites.items[0];

	assert_int_equal(unmoved.offset, fixture_offset_of("noted", "site"));
	build_note("site - 0x5000, base - 0x5000, semaphore - 0x5000");
	find_events("usdt:./noted:p:n", NULL);
	assert_int_equal(found.sites.items->offset, unmoved.offset);
	assert_int_equal(found.sites.items->semaphore_offset, unmoved.semaphore_offset);
	build_note("site - 0x5000, base - 0x5000, 0");
	find_events("usdt:./noted:p:n", NULL);
	assert_int_equal(found.sites.items->semaphore_offset, 0);
}

static void false_note_is_refused(void **state)
{
	static const char *const notes[][2] = {
		{ "main, base, 0", "nop" },
		{ "semaphore, base, 0", "nop" },
		{ "site, base, semaphore + 1", "semaphore" },
		{ "site, base, constant", "semaphore" },
		{ "site, base, zeroes", "semaphore" },
		{ "0, base, 0", "no USDT markers" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(notes); i++) {
		build_note(notes[i][0]);
		assert_event_refused("usdt:./noted:p:n", notes[i][1]);
	}
}

static void arm64_marker_is_found(void **state)
{
	auto_sites sites = { 0 };

	(void)state;
	fixture_shell("echo '#include \"/usr/include/x86_64-linux-gnu/sys/sdt.h\"\n"
		      "void f(void) { STAP_PROBE(p, n); }' | clang --target=aarch64-linux-gnu -O2 "
		      "-fuse-ld=lld -shared -nostdlib -x c -o arm64.so -");

	scoped(fixture_file) *file = fixture_open("arm64.so");

	assert_int_equal(
		objects_find_sites(fixture.objects, &file->source, &file->info, NULL, &sites), 0);
	assert_int_equal(sites.list.count, 1);
	assert_int_equal(sites.list.items->facts.fault, FAULT_NONE);
	assert_int_equal(sites.list.items->facts.offset, fixture_offset_of("arm64.so", "f"));
}

static void misspelt_marker_gets_the_nearest_names(void **state)
{
	(void)state;
	assert_event_refused("usdt:" PYTHON ":python:gc-start", "nearest are python:gc__start,");
	assert_event_refused("usdt:./probed:shop:sodl", "nearest are shop:sold and shop:opened");
	assert_event_refused("usdt:./probed:sold", "usdt:BINARY:PROVIDER:NAME");
	assert_event_refused("usdt:", "usdt:BINARY:PROVIDER:NAME");
	assert_event_refused("usdt:./absent:shop:sold", "no file");
}

static bool is_in_section(const struct elf_file *file, uint64_t offset, uint64_t flag)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & flag &&
		    offset - header.sh_offset < header.sh_size + header.sh_addralign)
			return true;
	return false;
}

static void mutated_notes_give_only_nops_and_writable_semaphores(void **state)
{
	auto_close int fd = open("probed", O_RDONLY | O_CLOEXEC);
	scoped(elf_file) *original = elf_file_open(fd);
	size_t usable = 0, faulty = 0;
	GElf_Shdr notes;

	(void)state;
	srandom(9);
	assert_non_null(elf_file_find_section(original, ".note.stapsdt", &notes));
	for (int round = 0; round < 2000; round++) {
		auto_buffer bytes = { 0 };
		auto_sites sites = { 0 };
		auto_sites decoded = { 0 };

		elf_file_read(original, 0, buffer_extend(&bytes, original->size), original->size);
		for (uint64_t left = 1 + random_below(6); left; left--)
			bytes.data[notes.sh_offset + random_below(notes.sh_size)] = (char)random();

		scoped(elf_file) *file = elf_file_from_memory(&bytes);
		auto_image image;

		assert_int_equal(image_init(&image, file->elf), 0);
		markers_find(&image, file, NULL, &sites);
		object_sites_encode(&sites, &bytes);
		assert_int_equal(object_sites_decode(&decoded, &bytes), 0);
		array_foreach(site, &decoded.list) {
			const char *code = file->image.data + site->facts.offset;

			faulty += site->facts.fault != FAULT_NONE;
			if (site->facts.fault)
				continue;
			usable++;
			assert_true(code[0] == '\x90' || memcmp(code, "\x0f\x1f", 2) == 0);
			assert_true(!site->facts.semaphore_offset ||
				    is_in_section(file, site->facts.semaphore_offset, SHF_WRITE));
		}
	}
	assert_true(usable > 1000 && faulty > 500);
}

static void mutated_reply_is_refused_or_sound(void **state)
{
	auto_sites sites = { 0 };
	size_t refused = 0;

	(void)state;
	srandom(10);
	array_push(&sites.list, (struct object_site){ xstrdup("first"), { 1, 2, 0, HAZARD_GO } });
	array_push(&sites.list, (struct object_site){ xstrdup("x"), { .fault = FAULT_PART } });
	array_push(&sites.hints, xstrdup("hint"));
	for (int round = 0; round < 5000; round++) {
		auto_buffer bytes = { 0 };
		auto_sites decoded = { 0 };

		object_sites_encode(&sites, &bytes);
		bytes.data[random_below(bytes.size)] = (char)(random() >> random_below(32));
		bytes.size -= round % 8 ? 0 : random_below(bytes.size + 1);
		refused += object_sites_decode(&decoded, &bytes) == -ENOEXEC;
		array_foreach(site, &decoded.list) {
			assert_true(site->facts.fault < FAULT_COUNT);
			assert_true(site->facts.hazard < HAZARD_COUNT);
			assert_true(site->name[0] && !strpbrk(site->name, "\n\033\377"));
		}
	}
	assert_in_range(refused, 1000, 4000);
}

static void assert_tracepoint(const char *name, int result, const char *phrase)
{
	auto_tracepoints tracepoints = { 0 };
	auto_buffer problem = { 0 };
	uint64_t id = 0;
	int r = tracepoints_read(&tracepoints, "mounts", &problem)
			?: tracepoints_find(&tracepoints, name, &id, &problem);

	assert_int_equal(r, result);
	assert_int_equal(id, result ? 0 : 367);
	if (!strstr(problem.data ?: "", phrase))
		fail_msg("\"%s\" is not in: %s", phrase, problem.data);
}

static void tracepoint_is_found_only_by_a_listed_name(void **state)
{
	(void)state;
	fixture_shell("echo 'proc /proc proc rw 0 0' > mounts");
	fixture_shell("printf 'none %%s tracefs rw 0 0\\n' \"$PWD/a\\\\040b\" >> mounts");
	assert_tracepoint("sched:fork", -ENOENT, "a b/available_events");
	fixture_shell(
		"mkdir 'a b' && cd 'a b' && for e in sched/fork ftrace/print uprobes/mine; do "
		"mkdir -p events/$e && echo 367 > events/$e/id && "
		"echo $e | tr / : >> available_events; done && "
		"echo 'p:uprobes/mine /bin/sh:0x10' > dynamic_events");
	assert_tracepoint("sched:fork", 0, "");
	assert_tracepoint("sched:frok", -EINVAL, "nearest are sched:fork and page-faults");
	assert_tracepoint("page_faults", -EINVAL, "nearest are page-faults");
	assert_tracepoint("sched:../sched/fork", -EINVAL, "no event");
	assert_tracepoint("sched:fork/.", -EINVAL, "no event");
	assert_tracepoint("uprobes:mine", -EINVAL, "no event");
	assert_tracepoint("ftrace:print", -EINVAL, "ftrace's own");
	assert_tracepoint("", -EINVAL, "no event");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marker_has_all_its_sites_and_its_semaphore),
		cmocka_unit_test(same_event_twice_is_one),
		cmocka_unit_test(moved_sections_are_corrected_by_the_base),
		cmocka_unit_test(false_note_is_refused),
		cmocka_unit_test(arm64_marker_is_found),
		cmocka_unit_test(misspelt_marker_gets_the_nearest_names),
		cmocka_unit_test(mutated_notes_give_only_nops_and_writable_semaphores),
		cmocka_unit_test(mutated_reply_is_refused_or_sound),
		cmocka_unit_test(tracepoint_is_found_only_by_a_listed_name),
	};

	return cmocka_run_group_tests(tests, setup, targets_teardown);
}
