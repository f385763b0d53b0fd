import { CustosError, type OpenOptions } from '@custos/core';
import { OPEN_OPTIONS, optionsOf } from '@custos/core/backend';

/** `true` uses a library for large problems, `'always'` wherever it gives the right values, and `false` never. */
export type LibraryUse = boolean | 'always';

export interface CUDAOptions extends OpenOptions {
  /** Lets `f32` products and convolutions round their factors to TF32, which has 11 bits of precision. Off by default. */
  readonly tf32?: boolean | undefined;
  /** For products. `true` by default. */
  readonly cublas?: LibraryUse | undefined;
  /** For attention and convolution. `true` by default. */
  readonly cudnn?: LibraryUse | undefined;
  /** For Fourier transforms. `true` by default. */
  readonly cufft?: LibraryUse | undefined;
  /** For `@custos/core/linalg`. `true` by default. */
  readonly cusolver?: LibraryUse | undefined;
}

export interface Settings {
  readonly tf32: boolean;
  readonly cublas: LibraryUse;
  readonly cudnn: LibraryUse;
  readonly cufft: LibraryUse;
  readonly cusolver: LibraryUse;
}

const CHOICES = {
  tf32: [true, false],
  cublas: [true, false, 'always'],
  cudnn: [true, false, 'always'],
  cufft: [true, false, 'always'],
  cusolver: [true, false, 'always'],
};

export function checkOptions(given: CUDAOptions | undefined): CUDAOptions & Settings {
  const options = optionsOf('CUDA.open', given, [...OPEN_OPTIONS, ...Object.keys(CHOICES)]);
  for (const [name, choices] of Object.entries<unknown[]>(CHOICES)) {
    const value = options[name as keyof Settings];
    if (value === undefined || choices.includes(value)) continue;
    const show = (choice: unknown): string => (typeof choice === 'string' ? `'${choice}'` : String(choice));
    throw new CustosError(`CUDA.open: ${name} is one of ${choices.map(show).join(', ')}, not ${show(value)}`);
  }
  const { tf32 = false, cublas = true, cudnn = true, cufft = true, cusolver = true } = options;
  return { ...options, tf32, cublas, cudnn, cufft, cusolver };
}
