/** CUDA C++ round single PTX instructions, for compute capability 8.0 and up. */
import { upTo } from '@custos/core/backend';

export type Half = 'f16' | 'bf16';

const WIDEN: Record<Half, string> = {
  f16: 'float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((Half)bits)); return x;',
  bf16: 'return __uint_as_float(bits << 16);',
};

/**
 * Lane `4g + t` of a warp holds, of `mma`'s 16 × 8 sums, rows `g` and `g + 8` at the columns `2t` and `2t + 1`. A word of
 * a factor holds the inner places `2t` and `2t + 1`: of A, for rows `g` and `g + 8`, and then both again 8 places on; of B,
 * for column `g`, and again 8 places on.
 */
export const instructions = (half: Half): string => String.raw`
#define DEVICE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define LANE ((int)threadIdx.x & 31)
#define WARP ((int)threadIdx.x >> 5)
#define INFINITE __uint_as_float(0x7f800000u)
typedef unsigned short Half;
typedef unsigned long long Wide;
extern __shared__ __attribute__((aligned(1024))) char shared[];

DEVICE unsigned sharedStart() { return (unsigned)__cvta_generic_to_shared(shared); }
DEVICE float widen(unsigned bits) { ${WIDEN[half]} }
DEVICE unsigned pack(float low, float high) {
  unsigned word;
  asm("cvt.rn.${half}x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
DEVICE float powerOfTwo(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
template <class T> DEVICE T exchange(T x, int lanes) { return __shfl_xor_sync(0xffffffffu, x, lanes); }

// Begins a copy to shared memory. Unless it is live, it reads nothing and writes zeros.
template <int BYTES, bool CACHED = false> DEVICE void copy(unsigned to, const void* from, bool live) {
  if (CACHED || BYTES < 16)
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" :: "r"(to), "l"(from), "r"(live ? BYTES : 0), "n"(BYTES));
  else asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(from), "r"(live ? 16 : 0));
}
// Of 16 bytes, those after the first so many become zeros.
DEVICE void copyPart(unsigned to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(from), "r"(bytes));
}
DEVICE void commitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int LEFT> DEVICE void awaitOwnCopies() { asm volatile("cp.async.wait_group %0;" :: "n"(LEFT) : "memory"); }

// Lanes 8i to 8i + 7 give the rows of the 8 x 8 matrix that lands in word i.
template <bool TURNED> DEVICE void loadMatrices(unsigned* w, unsigned row) {
  if (TURNED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(row));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(row));
}
DEVICE void mma(float* sums, const unsigned* a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.${half}.${half}.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
    : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}`;

/** Hopper's product of 64 × 16 by 16 × `columns` on four warps, with A in shared memory and with A in registers. */
export function groupInstructions(half: Half, columns: number): string {
  const count = columns / 2;
  const places = (first: number, length: number): string =>
    upTo(length)
      .map((i) => `%${first + i}`)
      .join(', ');
  const sums = upTo(count).map((i) => `"+f"(sums[${i}])`);
  const statement = (factors: string, turns: string, inputs: string): string =>
    `asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %${count}, 0; wgmma.mma_async.sync.aligned.m64n${columns}k16.f32.${half}.${half} ` +
    `{${places(0, count)}}, ${factors}, adds, 1, 1, ${turns}; }" : ${sums.join(', ')} : "r"(adds), ${inputs});`;
  return `
template <int TURN_A, int TURN_B> DEVICE void groupMma(float (&sums)[${count}], Wide a, Wide b, int adds) {
  ${statement(places(count + 1, 2), places(count + 3, 2), '"l"(a), "l"(b), "n"(TURN_A), "n"(TURN_B)')}
}
template <int TURN_B> DEVICE void groupMma(float (&sums)[${count}], const unsigned* a, Wide b, int adds) {
  ${statement(`{${places(count + 1, 4)}}, %${count + 5}`, `%${count + 6}`, '"r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(TURN_B)')}
}`;
}
