/** Prints `c[0] + c[1] x + c[2] x² + …` in Horner's form. */
export function polynomial(x: string, coefficients: readonly number[]): string {
  const literals = coefficients.map((coefficient) => `${coefficient}f`);
  return literals.reduceRight((higher, coefficient) => `fma(${higher}, ${x}, ${coefficient})`);
}
