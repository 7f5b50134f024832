//go:build gc && !purego

#include "textflag.h"

// func request(word *uint32)
TEXT ·request(SB), NOSPLIT, $0-8
	MOVQ word+0(FP), AX
	PREFETCHT0 (AX)
	RET
