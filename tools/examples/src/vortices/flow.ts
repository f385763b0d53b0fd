/** The Navier-Stokes equations on a periodic square of side 2π, for the vorticity, by the pseudo-spectral method. */
import { complex, stack, type DeviceBuffer } from '@custos/core';
import { fftFreq, irfft2, rfft2, rfftFreq } from '@custos/core/fft';

export type Field = DeviceBuffer<'f32'>;
type Spectrum = DeviceBuffer<'c64'>;

export interface Course {
  readonly viscosity: number;
  readonly duration: number;
  readonly steps: number;
}

/** One step of Runge and Kutta's fourth order, on a grid like `like`. Viscosity is integrated exactly. */
function stepper(like: Field, viscosity: number, dt: number): (w: Spectrum) => Spectrum {
  const { device } = like;
  const n = like.shape[0]!;
  const [kx, ky] = [rfftFreq(device, n, { d: 1 / n }), fftFreq(device, n, { d: 1 / n }).unsqueeze(1)];
  const squares = kx.square().add(ky.square());
  const [dx, dy] = [complex(0, kx), complex(0, ky)];
  // What takes the vorticity's spectrum to those of the two velocities and of its own two slopes.
  const stream = squares.maximum(1).reciprocal();
  const factors = stack([
    dy.mul(stream),
    dx.mul(stream).neg(),
    dx.broadcastTo(squares.shape),
    dy.broadcastTo(squares.shape),
  ]);
  // A product of the upper third of the frequencies would fold back on to the others.
  const kept = kx
    .maximum(ky.abs())
    .lt(n / 3)
    .cast('f32');
  const decay = squares.mul((-viscosity * dt) / 2).exp();

  const change = (w: Spectrum): Spectrum => {
    const [u, v, wx, wy] = irfft2(w.mul(factors), { s: [n, n] }).unstack() as [Field, Field, Field, Field];
    return rfft2(u.mul(wx).add(v.mul(wy))).mul(kept.mul(-dt));
  };
  return (w) => {
    const a = change(w);
    const b = change(w.add(a.div(2)).mul(decay));
    const c = change(w.mul(decay).add(b.div(2)));
    const d = change(w.mul(decay).add(c).mul(decay));
    return w.add(a.div(6)).mul(decay).add(b.add(c).div(3)).mul(decay).add(d.div(6));
  };
}

/** The vorticity after `duration`. Rows run along x. */
export function evolve(vorticity: Field, { viscosity, duration, steps }: Course): Field {
  const { device, shape } = vorticity;
  return device.scope(() => {
    using step = device.compile(stepper(vorticity, viscosity, duration / steps), { frozen: true });
    let w = rfft2(vorticity);
    for (const _ of device.range(steps)) w = step(w);
    return irfft2(w, { s: shape });
  });
}
