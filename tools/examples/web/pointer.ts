import type { Point } from './simulation.js';

/** Calls `stroke` for each stretch that the mouse, a pen or a finger covers, until `signal` aborts. */
export function followPointers(
  canvas: HTMLElement,
  signal: AbortSignal,
  stroke: (from: Point, to: Point) => void,
): void {
  const lastPlaces = new Map<number, Point>();

  function move(event: PointerEvent): void {
    const box = canvas.getBoundingClientRect();
    // A browser sends one event a frame, which holds the places in between.
    const between = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of between.length > 0 ? between : [event]) {
      const place = { x: (clientX - box.x) / box.width, y: (clientY - box.y) / box.height };
      stroke(lastPlaces.get(event.pointerId) ?? place, place);
      lastPlaces.set(event.pointerId, place);
    }
  }

  canvas.addEventListener('pointerdown', move, { signal });
  canvas.addEventListener('pointermove', move, { signal });
  // A finger that is lifted leaves too.
  canvas.addEventListener('pointerleave', ({ pointerId }) => lastPlaces.delete(pointerId), { signal });
}
