# Spins in main, whose DWARF takes minutes to search: each of many inlined calls has the same long
# list of ranges. It is also large enough for its worker to get all the memory that DWARF may have.
	.text
	.globl main
	.type main, @function
main:
	.cfi_startproc
	pause
	jmp main
	.cfi_endproc
.Lend:
	.size main, . - main

	.section .note.GNU-stack, "", @progbits

	.section .debug_abbrev, "", @progbits
	.byte 1, 0x11, 1, 0x11, 1, 0x12, 1, 0, 0 # a unit, with children and bounds
	.byte 2, 0x2e, 1, 0x11, 1, 0x12, 1, 0, 0 # a function, likewise
	.byte 3, 0x1d, 0, 0x55, 0x17, 0, 0       # an inlined call, with ranges
	.byte 0

	.section .debug_info, "", @progbits
	.long .Lunit_end - .Lunit
.Lunit:
	.short 4 # version
	.long 0  # abbreviations
	.byte 8  # address size
	.byte 1
	.quad main, .Lend
	.byte 2
	.quad main, .Lend
	.rept 100000
	.byte 3
	.long 0
	.endr
	.byte 0, 0
.Lunit_end:

	.section .debug_ranges, "", @progbits
	.rept 60000
	.quad 100000, 100001
	.endr
	.quad 0, 0

	.section .debug_str, "", @progbits
	.zero 70000000
