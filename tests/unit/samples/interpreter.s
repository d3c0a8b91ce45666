/* The symbols by which a file is taken for CPython 3.13, and a cold part of its evaluator. */
	.globl	_PyEval_EvalFrameDefault, _PyRuntime, Py_Version
	.text
_PyEval_EvalFrameDefault:
	jz	.Lcold
	ret
	.size	_PyEval_EvalFrameDefault, . - _PyEval_EvalFrameDefault
	.cfi_startproc
	nop
.Lcold:
	ret
	.cfi_endproc

	.section .PyRuntime, "aw"
_PyRuntime:
	.ascii	"xdebugpy"
	.quad	1, 0
Py_Version:
	.quad	0x030d0000
	.section .note.GNU-stack, "", %progbits
