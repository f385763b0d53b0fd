/** Philox 4×32-10 (Salmon, Moraes, Dror and Shaw, 2011), in unbounded integers. */
const WORD = 0xffffffffn;

export type Words = readonly [bigint, bigint, bigint, bigint];

export function philox(counter: Words, key: readonly [bigint, bigint]): Words {
  let [a, b, c, d] = counter;
  for (let round = 0n; round < 10n; round++) {
    const [first, second] = [a * 0xd2511f53n, c * 0xcd9e8d57n];
    const [low, high] = [(key[0] + round * 0x9e3779b9n) & WORD, (key[1] + round * 0xbb67ae85n) & WORD];
    [a, b, c, d] = [(second >> 32n) ^ b ^ low, second & WORD, (first >> 32n) ^ d ^ high, first & WORD];
  }
  return [a, b, c, d];
}

/** The words behind one element of one of a generator's draws, both counted from 0. */
export function wordsAt(seed: bigint, draw: bigint, place: number): Words {
  return philox([BigInt(place), 0n, draw & WORD, draw >> 32n], [seed & WORD, seed >> 32n]);
}
