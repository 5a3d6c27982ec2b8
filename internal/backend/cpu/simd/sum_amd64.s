#include "go_asm.h"
#include "textflag.h"

// How far ahead the vectors are fetched, in elements.
#define AHEAD 512

// LOAD reads sixteen elements of the Vector at offset v of the Sum into Y4 to Y7, or jumps to absent.
#define LOAD(v, wide, loaded, absent) \
	MOVQ       (v+Vector_Narrow)(SI), DX \
	TESTQ      DX, DX                    \
	JZ         wide                      \
	PREFETCHT0 (4*AHEAD)(DX)(AX*4)       \
	VCVTPS2PD  (DX)(AX*4), Y4            \
	VCVTPS2PD  16(DX)(AX*4), Y5          \
	VCVTPS2PD  32(DX)(AX*4), Y6          \
	VCVTPS2PD  48(DX)(AX*4), Y7          \
	JMP        loaded                    \
wide:                                    \
	MOVQ       (v+Vector_Wide)(SI), DX   \
	TESTQ      DX, DX                    \
	JZ         absent                    \
	PREFETCHT0 (8*AHEAD)(DX)(AX*8)       \
	PREFETCHT0 (8*AHEAD+64)(DX)(AX*8)    \
	VMOVUPD    (DX)(AX*8), Y4            \
	VMOVUPD    32(DX)(AX*8), Y5          \
	VMOVUPD    64(DX)(AX*8), Y6          \
	VMOVUPD    96(DX)(AX*8), Y7          \
loaded:

// The sixteen results are in Y0 to Y3.
#define TERM(k, factor, wide, loaded, done) \
	LOAD(Sum_X+k*Vector__size, wide, loaded, done) \
	VFMADD231PD Y4, factor, Y0 \
	VFMADD231PD Y5, factor, Y1 \
	VFMADD231PD Y6, factor, Y2 \
	VFMADD231PD Y7, factor, Y3 \
done:

#define STORE(k, wide, done) \
	MOVQ       (Sum_Out+k*Vector__size+Vector_Narrow)(SI), DX \
	TESTQ      DX, DX           \
	JZ         wide             \
	VCVTPD2PSY Y0, X4           \
	VCVTPD2PSY Y1, X5           \
	VCVTPD2PSY Y2, X6           \
	VCVTPD2PSY Y3, X7           \
	VMOVUPS    X4, (DX)(AX*4)   \
	VMOVUPS    X5, 16(DX)(AX*4) \
	VMOVUPS    X6, 32(DX)(AX*4) \
	VMOVUPS    X7, 48(DX)(AX*4) \
	JMP        done             \
wide:                           \
	MOVQ       (Sum_Out+k*Vector__size+Vector_Wide)(SI), DX \
	TESTQ      DX, DX           \
	JZ         done             \
	VMOVUPD    Y0, (DX)(AX*8)   \
	VMOVUPD    Y1, 32(DX)(AX*8) \
	VMOVUPD    Y2, 64(DX)(AX*8) \
	VMOVUPD    Y3, 96(DX)(AX*8) \
done:

#define DOT(k, sums, wide, loaded, done) \
	LOAD(Sum_With+k*Vector__size, wide, loaded, done) \
	VMULPD      Y0, Y4, Y4     \
	VFMADD231PD Y1, Y5, Y4     \
	VFMADD231PD Y2, Y6, Y4     \
	VFMADD231PD Y3, Y7, Y4     \
	VADDPD      Y4, sums, sums \
done:

// func sumAVX2(s *Sum, lo, hi int) (dot0, dot1 float64)
TEXT ·sumAVX2(SB), NOSPLIT, $0-40
	MOVQ         s+0(FP), SI
	MOVQ         lo+8(FP), AX
	MOVQ         hi+16(FP), BX
	VBROADCASTSD Sum_F(SI), Y8
	VBROADCASTSD (Sum_F+8)(SI), Y9
	VBROADCASTSD (Sum_F+16)(SI), Y10
	VXORPD       Y11, Y11, Y11
	VXORPD       Y12, Y12, Y12
	JMP          more

sixteen:
	VXORPD Y0, Y0, Y0
	VXORPD Y1, Y1, Y1
	VXORPD Y2, Y2, Y2
	VXORPD Y3, Y3, Y3
	TERM(0, Y8, wideX0, loadedX0, doneX0)
	TERM(1, Y9, wideX1, loadedX1, doneX1)
	LOAD(Sum_D, wideD, loadedD, doneD)
	VMULPD Y4, Y0, Y0
	VMULPD Y5, Y1, Y1
	VMULPD Y6, Y2, Y2
	VMULPD Y7, Y3, Y3

doneD:
	TERM(2, Y10, wideX2, loadedX2, doneX2)
	STORE(0, wideOut0, doneOut0)
	STORE(1, wideOut1, doneOut1)
	DOT(0, Y11, wideWith0, loadedWith0, doneWith0)
	DOT(1, Y12, wideWith1, loadedWith1, doneWith1)
	ADDQ $16, AX

more:
	CMPQ         AX, BX
	JLT          sixteen
	VHADDPD      Y12, Y11, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VUNPCKHPD    X0, X0, X1
	VMOVSD       X0, dot0+24(FP)
	VMOVSD       X1, dot1+32(FP)
	VZEROUPPER
	RET

// func magnitudesAVX2(v []float64) (sum, largest float64)
TEXT ·magnitudesAVX2(SB), NOSPLIT, $0-40
	MOVQ     v_base+0(FP), SI
	MOVQ     v_len+8(FP), CX
	VPCMPEQD Y8, Y8, Y8
	VPSRLQ   $1, Y8, Y8       // the mask of a magnitude
	VXORPD   Y0, Y0, Y0
	VXORPD   Y1, Y1, Y1
	VXORPD   Y2, Y2, Y2
	JMP      more

eight:
	PREFETCHT0 (8*AHEAD)(SI)

	VANDPD (SI), Y8, Y4
	VANDPD 32(SI), Y8, Y5
	VADDPD Y4, Y0, Y0
	VADDPD Y5, Y1, Y1
	VMAXPD Y4, Y5, Y4
	VMAXPD Y4, Y2, Y2
	ADDQ   $64, SI

more:
	SUBQ         $8, CX
	JGE          eight
	VADDPD       Y1, Y0, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VHADDPD      X0, X0, X0
	VMOVSD       X0, sum+24(FP)
	VEXTRACTF128 $1, Y2, X1
	VMAXPD       X1, X2, X2
	VUNPCKHPD    X2, X2, X1
	VMAXSD       X1, X2, X2
	VMOVSD       X2, largest+32(FP)
	VZEROUPPER
	RET
