/**
 * Factorisations. The strategies:
 * - A small matrix stays in one thread's registers (`registers.ts`).
 * - Others go a panel at a time, in scratch memory, with products for the bulk of the work (`eliminate.ts`, `reflect.ts`).
 * - Their eigenvalues and singular values come from Jacobi's method (`jacobi.ts`).
 */
import type { FactorizeKernel, Routine } from '../../../ir/kinds/factorize.js';
import type { PlanContext } from '../builder.js';
import type { GpuPlan } from '../plan.js';
import { planCholesky, planLu, planSolve, planTriangular } from './eliminate.js';
import { planJacobi } from './jacobi.js';
import { Planner } from './planner.js';
import { planQr } from './reflect.js';
import { planInRegisters } from './registers.js';

/** The longest sides in registers. Code grows as their cube, so the longer needs a batch that repays compiling it. */
const [SMALL, SMALL_IN_BULK, BULK] = [4, 8, 256];

const BLOCKED: Record<Routine, (planner: Planner) => void> = {
  cholesky: planCholesky,
  lu: planLu,
  solve: planSolve,
  solveLower: planTriangular,
  solveUpper: planTriangular,
  qr: planQr,
  eigh: planJacobi,
  svd: planJacobi,
};

export function planFactorize(kernel: FactorizeKernel, context: PlanContext): GpuPlan {
  const { routine, batch, m, n, k } = kernel;
  if (Math.max(m, n, k) <= (batch >= BULK ? SMALL_IN_BULK : SMALL)) return planInRegisters(kernel, context);
  const planner = new Planner(kernel, context);
  BLOCKED[routine](planner);
  return planner.plan;
}
