/** What one group of a radix sort does in shared memory. All values are `u32`. */
import type { PassBuilder } from './builder.js';
import { upTo } from './geometry.js';

/** A word to be sorted has its place in the tile in these low bits, and an 8-bit digit above them. */
export const PLACE_BITS = 16;

/** Sixteen counters of 16 bits, and a spare word that makes the number odd, which spreads threads over the banks. */
const COUNTER_WORDS = 9;
/** The shared memory that `sortByDigit` takes for each thread, besides the words themselves. */
export const RANKING_WORDS = COUNTER_WORDS + 2;

/** The sums that a thread reads from shared memory at one level of `groupPrefix`. */
const FAN_IN = 16;

/** The sums of `own` over the group's earlier threads, and over all. Put a barrier before running it again. */
export function groupPrefix(builder: PassBuilder, own: string): { before: string; total: string } {
  const { localId: id, groupSize, subgroupSize } = builder;
  const [before, total] = [builder.variable('u32'), builder.variable('u32', own)];
  const take = (value: string, isEarlier: string): void => {
    builder.assign(before, `${before} + ${builder.select(isEarlier, value, '0u')}`);
    builder.assign(total, `${total} + ${value}`);
  };
  for (let mask = 1; mask < subgroupSize; mask *= 2) {
    take(builder.shuffleXor('u32', total, `${mask}u`), `(${id} & ${mask}u) != 0u`);
  }
  for (let span = subgroupSize; span < groupSize; span *= FAN_IN) {
    const fan = Math.min(FAN_IN, groupSize / span);
    const totals = builder.shared('u32', groupSize / span);
    const place = builder.constant('u32', `${id} / ${span}u`);
    builder.if(`${id} % ${span}u == 0u`, () => builder.assign(`${totals}[${place}]`, total));
    builder.barrier();
    builder.assign(total, '0u');
    builder.for({ to: fan, unroll: true }, (sibling) => {
      const value = builder.constant('u32', `${totals}[${place} / ${fan}u * ${fan}u + ${sibling}]`);
      take(value, `${sibling} < ${place} % ${fan}u`);
    });
  }
  return { before, total };
}

/**
 * Sorts a shared array of `items` words a thread by their digits, four bits at a time. Each thread counts its own
 * neighbouring words. Summed in the order of digit, then thread, the counts tell where each word goes.
 */
export function sortByDigit(builder: PassBuilder, words: string, items: number): void {
  const { localId: id, groupSize } = builder;
  const u32 = (value: string): string => builder.constant('u32', value);
  const counters = builder.shared('u32', COUNTER_WORDS * groupSize);
  builder.barrier();
  builder.for({ from: PLACE_BITS, to: PLACE_BITS + 8, step: 4 }, (shift) => {
    for (const lane of upTo(COUNTER_WORDS)) builder.assign(`${counters}[${id} + ${lane * groupSize}u]`, '0u');
    const held = upTo(items).map((item) => u32(`${words}[${id} * ${items}u + ${item}u]`));
    // Digits under 8 count in the lower half of a word, and the others in the upper.
    const slotOf = (word: string): { counter: string; half: string } => ({
      counter: `${counters}[${u32(`${id} + ((${word} >> ${shift}) & 7u) * ${groupSize}u`)}]`,
      half: u32(`((${word} >> ${shift}) & 8u) * 2u`),
    });
    const ranked = held.map((word) => {
      const { counter, half } = slotOf(word);
      const earlier = u32(counter);
      builder.assign(counter, `${earlier} + (1u << ${half})`);
      // The word's top byte is free, which spares a register.
      return u32(`${word} | ((${earlier} >> ${half}) << 24u)`);
    });
    builder.barrier();

    const cells = upTo(COUNTER_WORDS).map((i) => `${counters}[${id} * ${COUNTER_WORDS}u + ${i}u]`);
    const counts = cells.map(u32);
    const { before, total } = groupPrefix(builder, counts.join(' + '));
    const running = builder.variable('u32', `${before} + (${total} << 16u)`);
    cells.forEach((cell, i) => {
      builder.assign(cell, running);
      builder.assign(running, `${running} + ${counts[i]}`);
    });
    builder.barrier();

    const places = ranked.map((word) => {
      const { counter, half } = slotOf(word);
      return u32(`((${counter} >> ${half}) & 0xffffu) + (${word} >> 24u)`);
    });
    ranked.forEach((word, item) => builder.assign(`${words}[${places[item]}]`, `${word} & 0xffffffu`));
    builder.barrier();
  });
}
