// Node's own types would declare its globals for all of core.
declare module 'node:async_hooks' {
  export class AsyncLocalStorage<T> {
    run<R>(value: T, fn: () => R): R;
    getStore(): T | undefined;
    disable(): void;
  }
}
declare module 'node:util' {
  export function inspect(value: unknown, options: object): string;
}
declare module 'node:v8' {
  export function getHeapStatistics(): { used_heap_size: number };
  export function setFlagsFromString(flags: string): void;
}
declare module 'node:vm' {
  export function runInNewContext(code: string): unknown;
}
