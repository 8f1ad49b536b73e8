#include "go_asm.h"
#include "textflag.h"

#define SYS_RT_SIGACTION 134
#define SYS_RT_SIGPROCMASK 135
#define SYS_FCNTL 25
#define F_GETFD 1
#define SIG_IGN 1

// entry fills in atEntry, and goes on to the Go runtime's own entry point.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVD	$·atEntry(SB), R19
	MOVD	$·entryAction(SB), R2
	MOVD	$8, R3 // the size of a set of signals
	MOVD	$0, R1
	MOVD	$0, R21
	MOVD	$64, R20

signal:
	MOVD	R20, R0
	MOVD	$SYS_RT_SIGACTION, R8
	SVC
	MOVD	action_handler(R2), R0
	CMP	$SIG_IGN, R0
	CSET	EQ, R0
	ORR	R21<<1, R0, R21
	SUB	$1, R20
	CBNZ	R20, signal
	MOVD	R21, inheritance_ignored(R19)

	MOVD	$0, R0
	ADD	$inheritance_blocked, R19, R2
	MOVD	$SYS_RT_SIGPROCMASK, R8
	SVC

	ADD	$inheritance_closed, R19, R21
	MOVD	$2, R20
	MOVD	$F_GETFD, R1

descriptor:
	MOVD	R20, R0
	MOVD	$SYS_FCNTL, R8
	SVC
	LSR	$63, R0
	MOVB	R0, (R21)(R20)
	SUBS	$1, R20
	BPL	descriptor

	MOVD	$1, R0
	MOVB	R0, inheritance_known(R19)
	JMP	_rt0_arm64_linux(SB)
