/** The discrete Fourier transform by its definition, in `f64`. */

/** `exp(sign × 2πi × k / length)` for each `k`, as parts. */
function rootsOf(length: number, sign: number): Float64Array {
  return Float64Array.from({ length: 2 * length }, (_, i) => {
    const k = i >> 1;
    const angle = (sign * 2 * Math.PI * (2 * k > length ? k - length : k)) / length;
    return i & 1 ? Math.sin(angle) : Math.cos(angle);
  });
}

/** Gives the function that finds one frequency of the sequence whose element `j` is `at(j)`. It sums in halves. */
export function fourierSums(
  length: number,
  sign: number,
): (at: (j: number) => readonly [number, number], k: number) => [number, number] {
  const roots = rootsOf(length, sign);
  return (at, k) => {
    const sum = (start: number, end: number): [number, number] => {
      if (end - start > 16) {
        const [first, second] = [sum(start, (start + end) >> 1), sum((start + end) >> 1, end)];
        return [first[0] + second[0], first[1] + second[1]];
      }
      let [re, im] = [0, 0];
      for (let j = start; j < end; j++) {
        const [[a, b], root] = [at(j), 2 * ((j * k) % length)];
        re += a * roots[root]! - b * roots[root + 1]!;
        im += a * roots[root + 1]! + b * roots[root]!;
      }
      return [re, im];
    };
    return sum(0, length);
  };
}
