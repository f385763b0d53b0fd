import type { Host } from './host.js';

export const host: Host = {};
