/* Is entered with two words pushed, which its description leaves out of the frame. */
	.globl bind
	.type bind, %function
bind:
	.cfi_startproc
	nop
	.cfi_offset x30, 8
	sub sp, sp, #32
	.cfi_def_cfa_offset 32
	add sp, sp, #32
	.cfi_def_cfa_offset 0
	ldp x17, x30, [sp], #16
	.cfi_def_cfa_offset -16
	br x16
	.cfi_endproc
