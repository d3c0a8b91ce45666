/* Hand-written code, in what x86-64 and arm64 have in common. */
	.text
	.globl	sized, unsized
	.type	sized, %function
sized:
	nop
	ret
	.size	sized, . - sized
after_sized:
	nop
	ret
unsized:
	.cfi_startproc
	nop
in_unsized:
	ret
	.cfi_endproc
after_unsized:
	nop
	ret
	.section .note.GNU-stack, "", %progbits
