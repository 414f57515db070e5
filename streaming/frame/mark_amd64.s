#include "textflag.h"

// MARK stores the 16 bits of each kind for one quarter of the block at SI.
#define MARK(quarter) \
	MOVOU    (16*quarter)(SI), X2; \
	MOVO     X2, X3;               \
	PCMPEQB  X0, X2;               \
	PCMPEQB  X1, X3;               \
	PMOVMSKB X2, AX;               \
	PMOVMSKB X3, BX;               \
	MOVW     AX, (2*quarter)(DI);  \
	MOVW     BX, (8+2*quarter)(DI)

// SPREAD sets every byte of a register to AX's lowest.
#define SPREAD(register) \
	IMULL  $0x01010101, AX; \
	MOVL   AX, register;    \
	PSHUFD $0, register, register

// func markBlocks(out []marks, data []byte, separator byte)
TEXT ·markBlocks(SB), NOSPLIT, $0-49
	MOVQ    out_base+0(FP), DI
	MOVQ    out_len+8(FP), CX
	MOVQ    data_base+24(FP), SI
	MOVL    $10, AX
	SPREAD(X0)
	MOVBLZX separator+48(FP), AX
	SPREAD(X1)
	JMP     more

block:
	MARK(0)
	MARK(1)
	MARK(2)
	MARK(3)
	ADDQ $64, SI
	ADDQ $16, DI

more:
	DECQ CX
	JGE  block
	RET
