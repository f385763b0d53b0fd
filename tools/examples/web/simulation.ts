/** The Gray-Scott model, in plain array operations. It runs unchanged on any device. */
import type { Device, DeviceBuffer } from '@custos/core';

const FEED = 0.037;
const KILL = 0.06;
const FOOD_DIFFUSION = 0.2;
const GROWTH_DIFFUSION = 0.1;
const DROP_RADIUS = 0.02;

export const STEPS_PER_ADVANCE = 8;

type Field = DeviceBuffer<'f32'>;

interface State {
  readonly food: Field;
  readonly growth: Field;
}

export interface Simulation {
  /** The concentration to draw. */
  readonly field: Field;
  advance(): void;
  /** Adds a drop at a place whose coordinates run from 0 to 1. */
  drop(x: number, y: number): void;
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

  return {
    field: shown.growth,
    advance: device.compile(() => {
      for (let done = 0; done < STEPS_PER_ADVANCE; done += 2) {
        step(shown, spare);
        step(spare, shown);
      }
    }),
    drop: device.compile((x: number, y: number) => {
      const squaredDistance = places.sub(x).pow(2).add(places.unsqueeze(1).sub(y).pow(2));
      const drop = squaredDistance.lt(DROP_RADIUS ** 2).cast('f32');
      inner(shown.growth).assign(inner(shown.growth).maximum(drop.mul(0.5)));
    }),
  };
}
