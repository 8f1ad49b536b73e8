	.text
	.macro function name, size
	.type \name, @function
	.size \name, \size
\name:
	.endm

	.globl __internal_read, outer
	.weak read
	function r, 8
	function __internal_read, 8
	function read, 8
	.skip 8

	function hidden, 8
	.skip 8
gap:	.skip 8

	function outer, 24
	.skip 8
	function inner.cold, 8
	.skip 8
after_inner:
	.skip 8

	function __write, 8
	.symver __write, write@@V2
	.globl __write
	.skip 8
	.section .note.GNU-stack, "", @progbits
