#include "textflag.h"

// func firstFields(out, lines []frame.Pair, data []byte, separator byte) int
TEXT ·firstFields(SB), NOSPLIT, $0-88
	MOVQ    out_base+0(FP), DI
	MOVQ    lines_base+24(FP), SI
	MOVQ    lines_len+32(FP), R8
	MOVQ    data_base+48(FP), R9
	MOVQ    data_len+56(FP), R10
	SUBQ    $16, R10             // the last place for a window
	MOVBLZX separator+72(FP), AX
	IMULL   $0x01010101, AX
	MOVL    AX, X0
	PSHUFD  $0, X0, X0
	XORL    CX, CX               // the lines that are done
	JMP     more

line:
	MOVL 8(SI), BX  // ValueStart, and then where the search is
	MOVL 12(SI), DX // ValueEnd
	MOVL BX, (DI)

search:
	CMPQ     BX, R10
	JGT      done
	MOVOU    (R9)(BX*1), X1
	PCMPEQB  X0, X1
	PMOVMSKB X1, AX
	ORL      $0x10000, AX
	BSFL     AX, AX
	ADDQ     AX, BX
	CMPL     AX, $16
	JNE      found
	CMPQ     BX, DX
	JLT      search

found:
	CMPQ    BX, DX
	CMOVQGT DX, BX
	MOVL    BX, 4(DI)
	MOVL    BX, 8(DI)
	MOVL    BX, 12(DI)
	ADDQ    $16, SI
	ADDQ    $16, DI
	INCQ    CX

more:
	CMPQ CX, R8
	JLT  line

done:
	MOVQ CX, ret+80(FP)
	RET
