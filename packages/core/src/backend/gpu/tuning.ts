/** The numbers that decide how work is spread over threads. They were measured on an NVIDIA H100. */
export const TUNING = {
  /** The threads that one compute unit runs at once. */
  threadsPerUnit: 2048,
  /** The most that a thread's unrolled code may cost, in the units of `costOf`. */
  unrolledCost: 1024,
  /** The most elements that a thread loads before it uses any. */
  loadsInFlight: 40,
  /** How far ahead a stencil prefetches, for each compute unit. */
  prefetchBytes: 16384,

  mapGroup: 256,
  /** The runs that a thread of a large map takes, when they are vectors and when they are single elements. */
  mapVectors: 2,
  mapElements: 8,

  /** The elements of a tile, and its side where it is square. */
  tileArea: 4096,
  tileSide: 64,
  tileGroup: 256,

  reduceGroup: 256,
  /** The runs that a thread loads in one step along a row, when they are vectors and when they are single elements. */
  reduceVectors: 4,
  reduceElements: 8,
  /** The threads side by side that read neighbouring columns. */
  columnThreads: 32,
  /** The steps that a thread takes along a row that is split among groups. */
  splitSteps: 16,
  /** What a thread keeps of a chained row by preference: this many elements or this many vectors, whichever is more. */
  residentElements: 16,
  residentVectors: 4,
  /** The most elements that it keeps. */
  residentLimit: 32,
};
