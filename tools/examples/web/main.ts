import { DeviceUnavailableError } from '@custos/core';
import { WGPU } from '@custos/wgpu';
import { createRenderer } from './renderer.js';
import { createSimulation, STEPS_PER_ADVANCE, type Simulation } from './simulation.js';

/** A software adapter gets a smaller grid, so that the pattern still grows while you watch. */
const SIZE = { hardware: 512, software: 192 };
const ADVANCES_PER_FRAME = 3;
const FIRST_DROPS = 7;
const REPORT_MILLISECONDS = 500;

function element(id: string): HTMLElement {
  return document.getElementById(id)!;
}

function followPointer(canvas: HTMLCanvasElement, simulation: Simulation): void {
  const stir = ({ offsetX, offsetY }: PointerEvent): void =>
    simulation.drop(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight);
  canvas.addEventListener('pointermove', stir);
  canvas.addEventListener('pointerdown', stir);
}

async function run(): Promise<never> {
  const device = await WGPU.open();
  const canvas = document.querySelector('canvas')!;
  const simulation = createSimulation(
    device,
    SIZE[device.gpuDevice.adapterInfo.isFallbackAdapter ? 'software' : 'hardware'],
  );
  const draw = createRenderer(device, canvas, simulation.field);
  for (let i = 0; i < FIRST_DROPS; i++) {
    const angle = (2 * Math.PI * i) / FIRST_DROPS;
    simulation.drop(0.5 + 0.15 * Math.sin(angle), 0.5 - 0.15 * Math.cos(angle));
  }
  followPointer(canvas, simulation);
  element('device').textContent = device.info.name;
  element('simulation').hidden = false;

  let since = performance.now();
  let steps = 0;
  for (;;) {
    await new Promise(requestAnimationFrame);
    for (let i = 0; i < ADVANCES_PER_FRAME; i++) simulation.advance();
    draw();
    // Waiting keeps a slow GPU from falling behind the pointer, and brings any failure to light.
    await device.sync();
    steps += ADVANCES_PER_FRAME * STEPS_PER_ADVANCE;
    const elapsed = performance.now() - since;
    if (elapsed < REPORT_MILLISECONDS) continue;
    element('speed').textContent = `${Math.round((1000 * steps) / elapsed).toLocaleString('en')} steps a second`;
    since += elapsed;
    steps = 0;
  }
}

run().catch((error: unknown) => {
  element('simulation').hidden = true;
  element('message').hidden = false;
  element('message').textContent =
    error instanceof DeviceUnavailableError
      ? 'This page needs WebGPU, which this browser does not offer.\n' +
        'Try a recent Chrome, Edge, Firefox or Safari, over HTTPS or from localhost.'
      : `The simulation stopped: ${String(error)}`;
});
