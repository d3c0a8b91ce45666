/* A USDT marker with a semaphore, in what x86-64 and arm64 have in common. */
	.text
	.globl	marked
	.type	marked, %function
marked:
	.cfi_startproc
.Lplace:
	nop
	ret
	.cfi_endproc
	.size	marked, . - marked

	.section .probes, "aw", %progbits
	.balign	2
.Lsemaphore:
	.short	0
	.section .stapsdt.base, "a", %progbits
.Lbase:
	.byte	0

	.section .note.stapsdt, "", %note
	.balign	4
	.long	8, 2f - 1f, 3
	.asciz	"stapsdt"
1:	.quad	.Lplace, .Lbase, .Lsemaphore
	.asciz	"shop", "sale", ""
2:	.balign	4
	.section .note.GNU-stack, "", %progbits
