/** The Gray-Scott model, in plain array operations. It runs unchanged on any device. */
import type { Device, DeviceBuffer } from '@custos/core';

const FEED = 0.037;
const KILL = 0.06;
const FOOD_DIFFUSION = 0.2;
const GROWTH_DIFFUSION = 0.1;
const BRUSH_RADIUS = 0.02;
const FIRST_DROPS = 7;

export const STEPS_PER_ADVANCE = 8;

type Field = DeviceBuffer<'f32'>;

interface State {
  readonly food: Field;
  readonly growth: Field;
}

/** A place whose coordinates run from 0 to 1. */
export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Simulation {
  /** The concentration to draw. */
  readonly field: Field;
  advance(): void;
  /** Seeds growth along a line, which may be as short as a dot. */
  stroke(from: Point, to: Point): void;
  /** Starts over from a ring of drops. */
  reset(): void;
}

function inner(field: Field): Field {
  return field.slice([1, -1], [1, -1]);
}

function laplacian(field: Field): Field {
  const vertical = field.slice([0, -2], [1, -1]).add(field.slice([2], [1, -1]));
  const horizontal = field.slice([1, -1], [0, -2]).add(field.slice([1, -1], [2]));
  return vertical.add(horizontal).sub(inner(field).mul(4));
}

function step(from: State, to: State): void {
  const food = inner(from.food);
  const growth = inner(from.growth);
  const eaten = food.mul(growth).mul(growth);
  const fed = food.neg().add(1).mul(FEED);
  const killed = growth.mul(FEED + KILL);
  inner(to.food).assign(food.add(laplacian(from.food).mul(FOOD_DIFFUSION)).sub(eaten).add(fed));
  inner(to.growth).assign(growth.add(laplacian(from.growth).mul(GROWTH_DIFFUSION)).add(eaten).sub(killed));
}

export function createSimulation(device: Device, size: number): Simulation {
  const createState = (): State => ({ food: device.ones([size, size]), growth: device.zeros([size, size]) });
  const shown = createState();
  const spare = createState();
  const places = device.linspace(0, 1, size - 2);

  const paint = device.compile((x: number, y: number, right: number, down: number) => {
    const [dx, dy] = [places.sub(x), places.unsqueeze(1).sub(y)];
    const squaredLength = Math.max(right ** 2 + down ** 2, 1e-12);
    // How far along the line its nearest point is, for each cell.
    const nearest = dx.mul(right).add(dy.mul(down)).div(squaredLength).clip(0, 1);
    const squaredDistance = dx
      .sub(nearest.mul(right))
      .pow(2)
      .add(dy.sub(nearest.mul(down)).pow(2));
    const seeds = squaredDistance.lt(BRUSH_RADIUS ** 2).cast('f32');
    inner(shown.growth).assign(inner(shown.growth).maximum(seeds.mul(0.5)));
  });

  return {
    field: shown.growth,
    advance: device.compile(() => {
      for (let done = 0; done < STEPS_PER_ADVANCE; done += 2) {
        step(shown, spare);
        step(spare, shown);
      }
    }),
    stroke: (from, to) => paint(from.x, from.y, to.x - from.x, to.y - from.y),
    reset(): void {
      shown.food.fill(1);
      shown.growth.fill(0);
      for (let i = 0; i < FIRST_DROPS; i++) {
        const angle = (2 * Math.PI * i) / FIRST_DROPS;
        paint(0.5 + 0.15 * Math.sin(angle), 0.5 - 0.15 * Math.cos(angle), 0, 0);
      }
    },
  };
}
