#include "base/atom.h"

#include "unit.h"

static void a_text_is_stored_once_until_its_last_holder_drops_it(void **state)
{
	struct atoms atoms;

	(void)state;
	atoms_init(&atoms);

	const char *first = atom_get(&atoms, "main"), *empty = atom_get(&atoms, "");

	assert_ptr_equal(atom_get(&atoms, "main"), first);
	atom_drop(first);
	atom_drop(empty);
	atom_drop(atom_hold(NULL));
	assert_string_equal(first, "main");
	assert_int_equal(atoms.by_hash.count, 1);
	atom_drop(first);
	assert_int_equal(atoms.by_hash.count, 0);
	assert_int_equal(atoms.size_bytes, 0);
	atoms_clear(&atoms);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_text_is_stored_once_until_its_last_holder_drops_it),
	};

	return cmocka_run_group_tests_name("atom", tests, NULL, NULL);
}
