import type { Case } from '../context.js';
import { arrayCases } from './arrays.js';
import { attentionCases } from './attention.js';
import { bundleCases } from './bundles.js';
import { collectionCases } from './collection.js';
import { compilingCases } from './compiling.js';
import { complexCases } from './complex.js';
import { convCases } from './conv.js';
import { elementwiseCases } from './elementwise.js';
import { faultCases } from './faults.js';
import { fftCases } from './fft.js';
import { gradientCases } from './gradients.js';
import { hardArgumentCases } from './hard-arguments.js';
import { hostCases } from './host.js';
import { imageCases } from './images.js';
import { indexingCases } from './indexing.js';
import { knownCases } from './known.js';
import { layoutCases } from './layouts.js';
import { linalgCases } from './linalg.js';
import { linearCases } from './linear.js';
import { loopCases } from './loops.js';
import { matmulCases } from './matmul.js';
import { memoryCases } from './memory.js';
import { movingIndexCases } from './moving-indices.js';
import { mixedOperandCases } from './mixed-operands.js';
import { orderingCases } from './ordering.js';
import { ownKernelCases } from './own-kernels.js';
import { preparingCases } from './preparing.js';
import { programCases } from './programs.js';
import { quantizedCases } from './quantized.js';
import { randomCases } from './random.js';
import { reductionCases } from './reductions.js';
import { taskCases } from './tasks.js';
import { totalCases } from './totals.js';
import { transformationCases } from './transformations.js';

/** From the simplest to the most involved, so that the first failure is the one to look at. */
const GROUPS: readonly ((thorough: boolean) => Case[])[] = [
  hostCases,
  knownCases,
  layoutCases,
  elementwiseCases,
  mixedOperandCases,
  hardArgumentCases,
  reductionCases,
  orderingCases,
  matmulCases,
  linearCases,
  quantizedCases,
  convCases,
  imageCases,
  indexingCases,
  arrayCases,
  randomCases,
  memoryCases,
  collectionCases,
  taskCases,
  gradientCases,
  transformationCases,
  complexCases,
  fftCases,
  attentionCases,
  linalgCases,
  compilingCases,
  bundleCases,
  faultCases,
  totalCases,
  ownKernelCases,
  preparingCases,
  programCases,
  movingIndexCases,
  loopCases,
];

export function allCases(thorough: boolean): Case[] {
  return GROUPS.flatMap((cases) => cases(thorough));
}
