/** Lets timers and I/O run. A browser would hold a timer back for 4 ms. */
export function nextTurn(): Promise<unknown> {
  if (typeof setImmediate === 'function') return new Promise((resolve) => setImmediate(resolve));
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  port1.start();
  return new Promise((resolve) => port1.addEventListener('message', resolve)).then(() => port1.close());
}
