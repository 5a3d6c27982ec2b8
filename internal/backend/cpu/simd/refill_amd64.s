#include "go_asm.h"
#include "textflag.h"

// PART combines a register with one of the Parts.
#define PART(OP, place, from) \
	OP      (Refiller_Parts+place)(DI), from, from \
	VMOVUPD from, (Refiller_Parts+place)(DI)

// func refillAVX2(r *Refiller, balancedWithin float64)
// It takes four rows at a time, from row BX on. Their sums are in Y4 to Y7, in the order of a Row.
TEXT ·refillAVX2(SB), NOSPLIT, $0-16
	MOVQ         r+0(FP), DI
	MOVQ         Refiller_Start(DI), SI
	MOVQ         Refiller_Start+8(DI), CX
	LEAQ         -8(CX*8), CX
	MOVQ         Refiller_Offsets(DI), R8
	MOVQ         Refiller_Val(DI), R10
	MOVQ         Refiller_Narrow(DI), R11
	VPCMPEQD     Y11, Y11, Y11                // −1
	VPSRLQ       $1, Y11, Y8                  // the mask of a magnitude
	VBROADCASTSD Refiller_Scale(DI), Y9
	VPSRLQ       $54, Y11, Y10
	VPSLLQ       $52, Y10, Y10                // 1.0
	VBROADCASTSD balancedWithin+8(FP), Y12
	VXORPD       Y13, Y13, Y13
	XORQ         BX, BX
	JMP          more

rows:
	MOVQ    BX, DX
	SHRQ    $3, DX
	MOVL    (SI)(DX*4), AX
	MOVL    4(SI)(DX*4), DX
	MOVQ    BX, R12
	ANDQ    $4, R12
	ADDQ    R12, AX
	MOVQ    Refiller_Values(DI), R9
	MOVL    (R8)(BX*4), R12
	MOVL    4(R8)(BX*4), R13
	MOVL    8(R8)(BX*4), R14
	MOVL    12(R8)(BX*4), R15
	VMOVDQU (R8)(BX*4), X0
	VMOVDQU 4(R8)(BX*4), X1
	VXORPD  Y4, Y4, Y4
	VXORPD  Y5, Y5, Y5
	VXORPD  Y6, Y6, Y6
	VXORPD  Y7, Y7, Y7
	JMP     next

measure:
	VMOVUPD (R10)(AX*8), Y3
	JMP     sums

step:
	TESTQ       R9, R9
	JZ          measure
	VPCMPGTD    X0, X1, X2
	VPMOVSXDQ   X2, Y2
	VPSUBD      X11, X0, X0
	VMOVSD      (R9)(R12*8), X3
	VMOVHPD     (R9)(R13*8), X3, X3
	VMOVSD      (R9)(R14*8), X14
	VMOVHPD     (R9)(R15*8), X14, X14
	VINSERTF128 $1, X14, Y3, Y3
	VANDPD      Y2, Y3, Y3
	PREFETCHT0  1024(R9)(R12*8)
	PREFETCHT0  1024(R9)(R14*8)
	PREFETCHT0  1024(R10)(AX*8)
	ADDQ        $8, R9
	VMULPD      Y9, Y3, Y3
	VMOVUPD     Y3, (R10)(AX*8)

sums:
	VANDPD      Y8, Y3, Y2
	VADDPD      Y3, Y4, Y4
	VADDPD      Y2, Y5, Y5
	VFMADD231PD Y2, Y3, Y6
	VMAXPD      Y2, Y7, Y7
	TESTQ       R11, R11
	JZ          stored
	VCVTPD2PSY  Y3, X3
	VMOVUPS     X3, (R11)(AX*4)

stored:
	ADDQ $8, AX

next:
	CMPQ AX, DX
	JLT  step

	MOVQ       Refiller_Sums(DI), R12
	TESTQ      R12, R12
	JZ         tally
	VCVTPD2PSY Y4, X2
	VMOVUPS    X2, (R12)(BX*4)

tally:
	VANDPD  Y8, Y4, Y4
	VMULPD  Y12, Y5, Y2
	VCMPPD  $2, Y2, Y4, Y2 // balanced
	VDIVPD  Y5, Y4, Y4
	VANDNPD Y4, Y2, Y4
	PART(VADDPD, const_partDefect, Y4)
	VANDPD  Y10, Y2, Y2
	PART(VADDPD, const_partBalanced, Y2)
	VCMPPD  $1, Y13, Y6, Y6
	VANDPD  Y10, Y6, Y6
	PART(VADDPD, const_partNegative, Y6)

	MOVQ      Refiller_Weights(DI), R12
	TESTQ     R12, R12
	JZ        compare
	VCMPPD    $0, Y13, Y7, Y2
	VDIVPD    Y7, Y10, Y7
	VBLENDVPD Y2, Y10, Y7, Y7
	VMOVUPD   Y7, (R12)(BX*8)

compare:
	MOVQ      Refiller_Sizes(DI), R12
	TESTQ     R9, R9
	JNZ       sized
	VMOVUPD   Y5, (R12)(BX*8)

sized:
	VMOVUPD   (R12)(BX*8), Y3
	VCMPPD    $0, Y5, Y3, Y2
	VDIVPD    Y5, Y3, Y3
	VBLENDVPD Y2, Y10, Y3, Y3
	MOVQ      Refiller_Decline(DI), R12
	VMOVUPD   Y3, (R12)(BX*8)
	VADDPD    Y10, Y3, Y2
	VADDPD    Y10, Y10, Y4
	VDIVPD    Y2, Y4, Y2
	VSUBPD    Y2, Y10, Y2
	VMULPD    Y2, Y2, Y2
	PART(VADDPD, const_partSquares, Y2)
	VMOVAPD   Y3, Y2
	PART(VMINPD, const_partLeast, Y2)
	PART(VMAXPD, const_partMost, Y3)
	ADDQ      $4, BX

more:
	CMPQ BX, CX
	JLT  rows
	VZEROUPPER
	RET
