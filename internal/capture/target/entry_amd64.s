#include "go_asm.h"
#include "textflag.h"

#define SYS_RT_SIGACTION 13
#define SYS_RT_SIGPROCMASK 14
#define SYS_FCNTL 72
#define F_GETFD 1
#define SIG_IGN 1

// entry fills in atEntry, and goes on to the Go runtime's own entry point.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	LEAQ	·atEntry(SB), BX
	MOVQ	$8, R10 // the size of a set of signals
	MOVQ	$64, DI

signal:
	XORL	SI, SI
	LEAQ	·entryAction(SB), DX
	MOVQ	$SYS_RT_SIGACTION, AX
	SYSCALL
	SHLQ	$1, inheritance_ignored(BX)
	CMPQ	action_handler(DX), $SIG_IGN
	JNE	handled
	ORQ	$1, inheritance_ignored(BX)

handled:
	DECQ	DI
	JNZ	signal

	LEAQ	inheritance_blocked(BX), DX
	MOVQ	$SYS_RT_SIGPROCMASK, AX
	SYSCALL

	MOVQ	$2, DI
	MOVQ	$F_GETFD, SI

descriptor:
	MOVQ	$SYS_FCNTL, AX
	SYSCALL
	TESTQ	AX, AX
	SETMI	inheritance_closed(BX)(DI*1)
	DECQ	DI
	JPL	descriptor

	MOVB	$1, inheritance_known(BX)
	JMP	_rt0_amd64_linux(SB)
