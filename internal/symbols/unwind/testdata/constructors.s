# Constructors with no call frame information.
	.text
balanced:
	test %rdi, %rdi
	je leaving
	push %rbp
	mov %rsp, %rbp
	sub $16, %rsp
calling:
	call callee
	add $16, %rsp
	pop %rbp
leaving:
	ret
callee:
	jmp *%rax

never_returns:
	push %rbx
	call *%rax
next_function:
	ret

realigns:
	push %rbp
	mov %rsp, %rbp
	and $-64, %rsp
	leave
	ret

	.section .init_array, "aw"
	.quad balanced, never_returns, realigns
	.section .note.GNU-stack, "", @progbits
