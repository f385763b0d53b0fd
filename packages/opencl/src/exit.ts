import type { NativeContext } from './addon.js';

const open = new Set<WeakRef<NativeContext>>();

function finishAll(): void {
  for (const context of open) {
    try {
      context.deref()?.finish();
    } catch {
      // A lost device has no work left to wait for.
    }
  }
}

/**
 * `process.exit` runs no clean-up of addons, and a driver's threads crash if they are at work while its libraries are
 * torn down. So exit waits for the context, until the returned function is called.
 */
export function finishAtExit(context: NativeContext): () => void {
  const entry = new WeakRef(context);
  if (open.size === 0) process.on('exit', finishAll);
  open.add(entry);
  return () => {
    if (open.delete(entry) && open.size === 0) process.off('exit', finishAll);
  };
}
