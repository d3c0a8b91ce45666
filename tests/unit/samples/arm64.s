// A function that signs its return address, and the vDSO's signal trampoline.
	.arch armv8.3-a
	.globl signs
signs:
	.cfi_startproc
	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
signed_call:
	bl elsewhere
	ldp x29, x30, [sp], #32
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	autiasp
	.cfi_negate_ra_state
signed_return:
	ret
	.cfi_endproc

	nop
trampoline:
	mov x8, #139
	svc #0
