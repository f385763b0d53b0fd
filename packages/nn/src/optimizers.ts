import { CustosError, map, where, type DeviceBuffer } from '@custos/core';
import { checkNumbers, fixed, optionsOf } from './checks.js';
import { Optimizer, type OptimizerOptions, type Update, type UpdateRule } from './optimizer.js';

export interface SGDOptions extends OptimizerOptions {
  readonly momentum?: number;
  /** The share of each gradient after the first that the momentum leaves out. */
  readonly dampening?: number;
  readonly nesterov?: boolean;
}

function withDecay({ gradient, weights, weightDecay }: Update): DeviceBuffer {
  return weightDecay === 0 ? gradient : map([gradient, weights], (g, w) => g.add(w.mul(weightDecay)));
}

export class SGD extends Optimizer {
  readonly options: Required<Pick<SGDOptions, 'momentum' | 'dampening' | 'nesterov'>>;

  /** `parameters` is a record of buffers, or any tree of them. */
  constructor(parameters: object, options?: SGDOptions) {
    const given = optionsOf('SGD', options, ['lr', 'weightDecay', 'momentum', 'dampening', 'nesterov']);
    const { momentum = 0, dampening = 0, nesterov = false } = given;
    checkNumbers('SGD', 'a number from 0 to 1', { momentum, dampening });
    if (nesterov && (momentum === 0 || dampening > 0))
      throw new CustosError('SGD: nesterov needs a momentum, and no dampening');
    super(parameters, given, momentum > 0 ? ['momentum_buffer'] : []);
    this.options = fixed({ momentum, dampening, nesterov });
  }

  protected rule(lr: DeviceBuffer, count: DeviceBuffer): UpdateRule {
    const { momentum, dampening, nesterov } = this.options;
    return (update) => {
      const { weights, moments } = update;
      let direction = withDecay(update);
      const velocity = moments['momentum_buffer'];
      if (velocity) {
        velocity.assign(
          map([velocity, direction], (v, g) =>
            v.mul(momentum).add(dampening > 0 ? where(count.gt(1), g.mul(1 - dampening), g) : g),
          ),
        );
        direction = nesterov ? map([direction, velocity], (g, v) => g.add(v.mul(momentum))) : velocity;
      }
      return map([weights, direction, lr], (w, d, rate) => w.sub(d.mul(rate)));
    };
  }
}

export interface AdamOptions extends OptimizerOptions {
  /** `[0.9, 0.999]` by default. */
  readonly betas?: readonly [number, number];
  /** 1e-8 by default. */
  readonly eps?: number;
}

const ADAM_OPTIONS = ['lr', 'weightDecay', 'betas', 'eps'] as const;

/** Its weight decay is added to the gradient. */
export class Adam extends Optimizer {
  readonly options: { readonly beta1: number; readonly beta2: number; readonly eps: number };
  protected readonly decaysApart: boolean = false;

  /** `parameters` is a record of buffers, or any tree of them. */
  constructor(parameters: object, options?: AdamOptions) {
    const op = new.target.name;
    const given = optionsOf(op, options, ADAM_OPTIONS);
    const { betas = [0.9, 0.999], eps = 1e-8 } = given;
    const [beta1, beta2] = [betas?.[0], betas?.[1]];
    checkNumbers(op, 'a number from 0 to below 1', { 'betas[0]': beta1, 'betas[1]': beta2 });
    checkNumbers(op, 'a number of 0 or more', { eps });
    super(parameters, given, ['exp_avg', 'exp_avg_sq']);
    this.options = fixed({ beta1, beta2, eps });
  }

  protected rule(lr: DeviceBuffer, count: DeviceBuffer): UpdateRule {
    const { beta1, beta2, eps } = this.options;
    // 1 − βᵗ, with the digits that a subtraction in f32 would lose.
    const filled = (beta: number): DeviceBuffer =>
      map([count], (t) => (beta > 0 ? t.mul(Math.log(beta)).expm1().neg() : t.sign()));
    const [size, spread] = [lr.div(filled(beta1)), filled(beta2).rsqrt()];
    return (update) => {
      const { weights, weightDecay, moments } = update;
      const [mean, square] = [moments['exp_avg']!, moments['exp_avg_sq']!];
      const gradient = this.decaysApart ? update.gradient : withDecay(update);
      mean.assign(map([mean, gradient], (m, g) => m.add(g.sub(m).mul(1 - beta1))));
      square.assign(map([square, gradient], (v, g) => v.mul(beta2).add(g.mul(g).mul(1 - beta2))));
      return map([weights, mean, square, lr], (w, m, v, rate) => {
        const change = m.mul(size).div(v.sqrt().mul(spread).add(eps));
        return w.sub(this.decaysApart && weightDecay > 0 ? change.add(w.mul(rate.mul(weightDecay))) : change);
      });
    };
  }
}

/** Its weight decay, 0.01 by default, shrinks the weights apart from the gradient. */
export class AdamW extends Adam {
  protected override readonly decaysApart: boolean = true;

  constructor(parameters: object, options?: AdamOptions) {
    super(parameters, { ...optionsOf('AdamW', options, ADAM_OPTIONS), weightDecay: options?.weightDecay ?? 0.01 });
  }
}
