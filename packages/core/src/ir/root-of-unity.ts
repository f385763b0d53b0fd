/** `exp(2πi × k / n)`. The angle is reduced in whole numbers, so that every quarter turn is exact. */
export function rootOfUnity(k: number, n: number): [re: number, im: number] {
  const quarters = Math.round((4 * k) / n);
  const angle = ((4 * k - quarters * n) / n) * (Math.PI / 2);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const [re, im] = quarters & 1 ? [0 - sin, cos] : [cos, sin];
  return quarters & 2 ? [0 - re, 0 - im] : [re, im];
}
