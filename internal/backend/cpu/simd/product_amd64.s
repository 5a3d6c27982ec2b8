#include "textflag.h"

// Each layout's loop is one macro, and each pair of types supplies the steps that it takes.
// DI is t, SI ptr, CX the rows or slices left, R8 col, R9 val, R10 x, and AX the present entry.
#define OPERANDS \
	MOVQ t_base+0(FP), DI    \
	MOVQ ptr_base+24(FP), SI \
	MOVQ ptr_len+32(FP), CX  \
	MOVQ col_base+48(FP), R8 \
	MOVQ val_base+72(FP), R9 \
	MOVQ x_base+96(FP), R10

#define BLOCK_SHAPE MOVQ br+120(FP), R12; MOVQ bc+128(FP), R14

// For differences, R12 points to the rows' own elements of x, and R14 to their sums.
#define OWN_AND_SUMS MOVQ own_base+120(FP), R12; MOVQ sums_base+144(FP), R14

// How far ahead the matrix is fetched, in bytes.
#define AHEAD 3072

// PAIR loads x for the two columns at an offset into all lanes of a and b, and blends them into a.
// Loads and blends outrun the gather instructions, by far on processors where those are microcoded.
#define PAIR(offset, BROADCAST, size, BLEND, lanes, a, b) \
	MOVQ      offset(R8)(AX*4), R11 \
	MOVLQSX   R11, DX               \
	SARQ      $32, R11              \
	BROADCAST (R10)(DX*size), a     \
	BROADCAST (R10)(R11*size), b    \
	BLEND     $lanes, b, a, a

#define PAIR_32(offset, a, b) PAIR(offset, VBROADCASTSS, 4, VBLENDPS, 0xaa, a, b)
#define PAIR_64(offset, a, b) PAIR(offset, VBROADCASTSD, 8, VBLENDPD, 0xa, a, b)

#define GATHER_32 \
	PAIR_32(0, Y3, Y10)          \
	PAIR_32(8, Y10, Y11)         \
	PAIR_32(16, Y9, Y11)         \
	PAIR_32(24, Y11, Y12)        \
	VBLENDPS $0x0c, Y10, Y3, Y3  \
	VBLENDPS $0xc0, Y11, Y9, Y9  \
	VBLENDPS $0xf0, Y9, Y3, Y3   \
	VANDPS   Y2, Y3, Y3

// A step adds the products of eight entries, under the mask Y2, to the sums Y0 or, in float64,
// Y0 and Y8. The values are in Y4 and Y5, and x in Y3 and Y9.
#define STEP_NARROW \
	PREFETCHT0  AHEAD(R9)(AX*4)    \
	VANDPS      (R9)(AX*4), Y2, Y4 \
	GATHER_32                      \
	VFMADD231PS Y3, Y4, Y0

#define WIDEN_MASK \
	VPMOVSXDQ    X2, Y6     \
	VEXTRACTI128 $1, Y2, X7 \
	VPMOVSXDQ    X7, Y7

#define VALUES_32 \
	PREFETCHT0   AHEAD(R9)(AX*4)    \
	VANDPS       (R9)(AX*4), Y2, Y5 \
	VCVTPS2PD    X5, Y4             \
	VEXTRACTF128 $1, Y5, X5         \
	VCVTPS2PD    X5, Y5

#define VALUES_64 \
	PREFETCHT0 (2*AHEAD)(R9)(AX*8) \
	VANDPD     (R9)(AX*8), Y6, Y4  \
	VANDPD     32(R9)(AX*8), Y7, Y5

#define TIMES_32 \
	GATHER_32               \
	VEXTRACTF128 $1, Y3, X9 \
	VCVTPS2PD    X3, Y3     \
	VCVTPS2PD    X9, Y9     \
	VFMADD231PD  Y3, Y4, Y0 \
	VFMADD231PD  Y9, Y5, Y8

#define TIMES_64 \
	PAIR_64(0, Y3, Y10)           \
	PAIR_64(8, Y10, Y11)          \
	PAIR_64(16, Y9, Y11)          \
	PAIR_64(24, Y11, Y12)         \
	VBLENDPD    $0xc, Y10, Y3, Y3 \
	VBLENDPD    $0xc, Y11, Y9, Y9 \
	VANDPD      Y6, Y3, Y3        \
	VANDPD      Y7, Y9, Y9        \
	VFMADD231PD Y3, Y4, Y0        \
	VFMADD231PD Y9, Y5, Y8

#define STEP_NARROW_MATRIX WIDEN_MASK; VALUES_32; TIMES_64
#define STEP_NARROW_VECTOR WIDEN_MASK; VALUES_64; TIMES_32
#define STEP_WIDE          WIDEN_MASK; VALUES_64; TIMES_64

// EIGHTS takes the entries between two offsets eight at a time.
#define EIGHTS(MASK, STEP, STORE) \
	JMP        more              \
first:                           \
	MOVL       (SI), AX          \
	MOVL       4(SI), BX         \
	ADDQ       $4, SI            \
	VXORPS     Y0, Y0, Y0        \
	VXORPS     Y8, Y8, Y8        \
	CMPQ       AX, BX            \
	JGE        store             \
step:                            \
	PREFETCHT0 AHEAD(R8)(AX*4)   \
	MASK                         \
	STEP                         \
	ADDQ       $8, AX            \
	CMPQ       AX, BX            \
	JLT        step              \
store:                           \
	STORE                        \
more:                            \
	DECQ       CX                \
	JGT        first             \
	VZEROUPPER                   \
	RET

// In a slice each lane is a row, and negative columns are masked.
#define MASK_FILLING VMOVDQU (R8)(AX*4), Y2; VPCMPGTD Y14, Y2, Y2
#define LANES_32     VMOVUPS Y0, (DI); ADDQ $32, DI
#define LANES_64     VMOVUPD Y0, (DI); VMOVUPD Y8, 32(DI); ADDQ $64, DI
#define SLICED(STEP, STORE) OPERANDS; VPCMPEQD Y14, Y14, Y14; EIGHTS(MASK_FILLING, STEP, STORE)

TEXT ·slicedNarrow(SB), NOSPLIT, $0-120
	SLICED(STEP_NARROW, LANES_32)

TEXT ·slicedNarrowMatrix(SB), NOSPLIT, $0-120
	SLICED(STEP_NARROW_MATRIX, LANES_64)

TEXT ·slicedNarrowVector(SB), NOSPLIT, $0-120
	SLICED(STEP_NARROW_VECTOR, LANES_64)

TEXT ·slicedWide(SB), NOSPLIT, $0-120
	SLICED(STEP_WIDE, LANES_64)

// In CSR the lanes share a row, and those past its end are masked. Y14 numbers the lanes.
#define MASK_END \
	MOVQ         BX, DX \
	SUBQ         AX, DX \
	VMOVD        DX, X2 \
	VPBROADCASTD X2, Y2 \
	VPCMPGTD     Y14, Y2, Y2

#define TOTAL_32 \
	VEXTRACTF128 $1, Y0, X1 \
	VADDPS       X1, X0, X0 \
	VMOVHLPS     X0, X0, X1 \
	VADDPS       X1, X0, X0 \
	VMOVSHDUP    X0, X1     \
	VADDSS       X1, X0, X0 \
	VMOVSS       X0, (DI)   \
	ADDQ         $4, DI

#define TOTAL_64 \
	VADDPD       Y8, Y0, Y0 \
	VEXTRACTF128 $1, Y0, X1 \
	VADDPD       X1, X0, X0 \
	VUNPCKHPD    X0, X0, X1 \
	VADDSD       X1, X0, X0 \
	VMOVSD       X0, (DI)   \
	ADDQ         $8, DI

#define NUMBER_LANES      MOVQ $0x0706050403020100, AX; VMOVQ AX, X14; VPMOVZXBD X14, Y14
#define ROWS(STEP, STORE) OPERANDS; NUMBER_LANES; EIGHTS(MASK_END, STEP, STORE)

TEXT ·rowsNarrow(SB), NOSPLIT, $0-120
	ROWS(STEP_NARROW, TOTAL_32)

TEXT ·rowsNarrowMatrix(SB), NOSPLIT, $0-120
	ROWS(STEP_NARROW_MATRIX, TOTAL_64)

TEXT ·rowsNarrowVector(SB), NOSPLIT, $0-120
	ROWS(STEP_NARROW_VECTOR, TOTAL_64)

TEXT ·rowsWide(SB), NOSPLIT, $0-120
	ROWS(STEP_WIDE, TOTAL_64)

#define STEP_DIFFERENCES(LOAD) \
	PREFETCHT0  AHEAD(R9)(AX*4)    \
	VANDPS      (R9)(AX*4), Y2, Y4 \
	GATHER_32                      \
	LOAD        (R12), Y5          \
	VSUBPS      Y5, Y3, Y3         \
	VFMADD231PS Y3, Y4, Y0

#define STEP_OWN_LANES STEP_DIFFERENCES(VMOVUPS)
#define STEP_OWN_ROW   STEP_DIFFERENCES(VBROADCASTSS)
#define LANES_AND_SUMS VMOVUPS (R12), Y5; VFMADD231PS (R14), Y5, Y0; ADDQ $32, R12; ADDQ $32, R14; LANES_32
#define TOTAL_AND_SUM  VMOVSS (R12), X5; VMULSS (R14), X5, X5; VADDPS Y5, Y0, Y0; ADDQ $4, R12; ADDQ $4, R14; TOTAL_32

TEXT ·slicedDifferencesAVX2(SB), NOSPLIT, $0-168
	OWN_AND_SUMS
	SLICED(STEP_OWN_LANES, LANES_AND_SUMS)

TEXT ·rowsDifferencesAVX2(SB), NOSPLIT, $0-168
	OWN_AND_SUMS
	ROWS(STEP_OWN_ROW, TOTAL_AND_SUM)

// A tile's rows, at DX and R11 bytes apart, are multiplied with x at BX in four lanes, of which
// the last is dropped from the three sums.
#define TILE_NARROW \
	VMOVUPS     (BX), X3            \
	VFMADD231PS (DX), X3, X0        \
	VFMADD231PS (DX)(R11*1), X3, X1 \
	VFMADD231PS (DX)(R11*2), X3, X2

#define TILE(LOAD_VALUES, LOAD_X) \
	LOAD_X      (BX), Y3        \
	LOAD_VALUES (DX), Y4        \
	LOAD_VALUES (DX)(R11*1), Y5 \
	LOAD_VALUES (DX)(R11*2), Y6 \
	VFMADD231PD Y4, Y3, Y0      \
	VFMADD231PD Y5, Y3, Y1      \
	VFMADD231PD Y6, Y3, Y2

#define TILE_NARROW_MATRIX TILE(VCVTPS2PD, VMOVUPD)
#define TILE_NARROW_VECTOR TILE(VMOVUPD, VCVTPS2PD)
#define TILE_WIDE          TILE(VMOVUPD, VMOVUPD)

#define THREE_32 \
	VBLENDPS $8, X14, X0, X0 \
	VBLENDPS $8, X14, X1, X1 \
	VBLENDPS $8, X14, X2, X2 \
	VHADDPS  X1, X0, X0      \
	VHADDPS  X2, X2, X2      \
	VHADDPS  X2, X0, X0      \
	VMOVUPS  X0, (DI)        \
	ADDQ     $12, DI

#define THREE_64 \
	VBLENDPD     $8, Y14, Y0, Y0 \
	VBLENDPD     $8, Y14, Y1, Y1 \
	VBLENDPD     $8, Y14, Y2, Y2 \
	VHADDPD      Y1, Y0, Y0      \
	VHADDPD      Y2, Y2, Y2      \
	VEXTRACTF128 $1, Y0, X1      \
	VEXTRACTF128 $1, Y2, X3      \
	VADDPD       X1, X0, X0      \
	VADDSD       X3, X2, X2      \
	VMOVUPD      X0, (DI)        \
	VMOVSD       X2, 16(DI)      \
	ADDQ         $24, DI

// TILED is for values of V bytes and an x of X bytes. R11 is the bytes of a block's row, R12 those
// of a block less one row, R13 the present three rows' offset in it, and R14 the bytes of x a block.
#define TILED(V, X, STEP, STORE) \
	OPERANDS                       \
	VXORPS     Y14, Y14, Y14       \
	BLOCK_SHAPE                    \
	IMUL3Q     $V, R14, R11        \
	IMUL3Q     $X, R14, R14        \
	DECQ       R12                 \
	IMULQ      R11, R12            \
	JMP        more                \
row:                               \
	XORQ       R13, R13            \
three:                             \
	MOVL       (SI), AX            \
	LEAQ       (R12)(R11*1), DX    \
	IMULQ      AX, DX              \
	ADDQ       R9, DX              \
	ADDQ       R13, DX             \
	VXORPS     Y0, Y0, Y0          \
	VXORPS     Y1, Y1, Y1          \
	VXORPS     Y2, Y2, Y2          \
	CMPL       AX, 4(SI)           \
	JGE        store               \
block:                             \
	MOVL       (R8)(AX*4), BX      \
	IMULQ      R14, BX             \
	ADDQ       R10, BX             \
	LEAQ       (DX)(R11*1), R15    \
tile:                              \
	PREFETCHT0 (2*AHEAD)(DX)       \
	STEP                           \
	ADDQ       $(3*X), BX          \
	ADDQ       $(3*V), DX          \
	CMPQ       DX, R15             \
	JNE        tile                \
	ADDQ       R12, DX             \
	INCQ       AX                  \
	CMPL       AX, 4(SI)           \
	JLT        block               \
store:                             \
	STORE                          \
	LEAQ       (R11)(R11*2), AX    \
	ADDQ       AX, R13             \
	CMPQ       R13, R12            \
	JLT        three               \
	ADDQ       $4, SI              \
more:                              \
	DECQ       CX                  \
	JGT        row                 \
	VZEROUPPER                     \
	RET

TEXT ·tiledNarrow(SB), NOSPLIT, $0-136
	TILED(4, 4, TILE_NARROW, THREE_32)

TEXT ·tiledNarrowMatrix(SB), NOSPLIT, $0-136
	TILED(4, 8, TILE_NARROW_MATRIX, THREE_64)

TEXT ·tiledNarrowVector(SB), NOSPLIT, $0-136
	TILED(8, 4, TILE_NARROW_VECTOR, THREE_64)

TEXT ·tiledWide(SB), NOSPLIT, $0-136
	TILED(8, 8, TILE_WIDE, THREE_64)
