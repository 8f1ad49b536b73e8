# Each label is an address whose rule the test knows.
	.text
frame:	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
pushed:	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
framed:	.cfi_remember_state
	pop %rbp
	.cfi_def_cfa rsp, 8
	.cfi_restore rbp
popped:	ret
	.cfi_restore_state
restored:
	.skip 300, 0x90
	.cfi_def_cfa rsp, 70000
far:	nop
	.cfi_endproc

bare:	nop

	.cfi_startproc
	.cfi_undefined rip
entry:	nop
	.cfi_endproc

	.cfi_startproc
	.cfi_def_cfa r10, 0
in_r10:	nop
	.cfi_escape 0x10, 6, 2, 0x76, 0		# rbp is saved at rbp+0
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06	# the CFA is stored at rbp-8
realigned:
	nop
	.cfi_def_cfa rsp, 8
realigned_return:
	ret
	.cfi_endproc

	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06	# the CFA is stored at rsp+160
	.cfi_escape 0x10, 6, 3, 0x77, 0xf8, 0		# rbp is saved at rsp+120
	.cfi_escape 0x10, 16, 3, 0x77, 0xa8, 1		# rip is saved at rsp+168
trampoline:
	nop
	.cfi_endproc

	.balign 16
	.cfi_startproc
	# rsp + 8 + (((rip & 15) >= 11) << 3)
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	.skip 10, 0x90
stub_before_push:
	nop
stub_after_push:
	nop
	.cfi_endproc

	.cfi_startproc
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8	# an offset after the load
added_after_load:
	nop
	.cfi_def_cfa rsp, 0x80000000
too_far:
	nop
	.cfi_def_cfa rsp, 8
	.cfi_register rip, rdi
return_in_register:
	nop
	.cfi_restore rip
	.cfi_register rbp, r9
fp_in_register:
	nop
	.cfi_restore rbp
	.cfi_register rbx, r9
other_in_register:
	nop
	.cfi_escape 0x0b	# nothing was remembered
unbalanced:
	nop
	.cfi_endproc
end:
	.section .note.GNU-stack, "", @progbits
