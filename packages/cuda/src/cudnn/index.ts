/** Attention and convolution through cuDNN, which is optional, and is loaded at the first that it could serve. */
import {
  codeOf,
  HeldKernels,
  KernelCache,
  kindOf,
  type AttentionGradKernel,
  type AttentionKernel,
  type ConvKernel,
} from '@custos/core/backend';
import type { CUDAProgram } from '../commands.js';
import { diskCache } from '../compiler.js';
import { EpilogueSplit } from '../epilogue-split.js';
import { loadOrWarn, type LibraryHost } from '../library-host.js';
import type { NativeCall, NativeSearch } from '../native.js';
import { Stages } from '../stages.js';
import { attentionFitsDnn, attentionGraph, familyOf } from './attention.js';
import { NOTES } from './constants.js';
import { convFitsDnn, convGraph } from './conv.js';
import { findDnn, showVersion, startDnn } from './find.js';
import type { Graph } from './graph.js';

export type DnnKernel = ConvKernel | AttentionKernel | AttentionGradKernel;

type Preferences = Pick<NativeSearch, 'refusedNotes' | 'candidates' | 'keepsNaN' | 'family'>;

/** The heuristic's first engine for a convolution is often not the fastest. */
const CONV_CANDIDATES = 8;
/** A workspace may have this much, or else as much as the graph's arrays times the factor. */
const WORKSPACE_BYTES = 64 * 2 ** 20;
const WORKSPACE_FACTOR = 2;

const maskOf = (...notes: (keyof typeof NOTES)[]): number => notes.reduce((mask, note) => mask | (1 << NOTES[note]), 0);
const INEXACT = maskOf(
  'REDUCED_PRECISION_REDUCTION',
  'FFT',
  'WINOGRAD',
  'WINOGRAD_TILE_4x4',
  'WINOGRAD_TILE_6x6',
  'WINOGRAD_TILE_13x13',
);

/** Where the library has no engine, it says so at any step. */
function unlessRefused(error: unknown): Uint8Array {
  if (!/^CUDNN_STATUS_(NOT_SUPPORTED|BAD_PARAM)/.test(codeOf(error) ?? '')) throw error;
  return new Uint8Array(0);
}

export class Dnn {
  /** `false` where there is none. */
  #version: number | false | undefined;
  /** `undefined` is kept too, for a graph that has no engine. */
  readonly #plans = new KernelCache<NativeCall | undefined>((plan) => {
    if (plan) this.host.connection.release((native) => native.removePlan(plan.handle));
  });

  constructor(private readonly host: LibraryHost) {}

  /** `undefined` where cuDNN is missing, or would not give what the kernel means. */
  program(kernel: DnnKernel): CUDAProgram | undefined {
    const { card, settings } = this.host;
    const fits =
      kernel.kind === 'conv' ? convFitsDnn(kernel, settings.tf32) : attentionFitsDnn(kernel, card.architecture);
    if (
      !fits ||
      !(this.#version ??= loadOrWarn(this.host, 'custos computes attention and convolution with', () => this.#load()))
    )
      return undefined;
    if (kernel.kind === 'conv') return this.#conv(kernel);
    const preferences = { refusedNotes: 0, candidates: 1, keepsNaN: false, family: familyOf(kernel) };
    return Stages.program(kernel, 'cuDNN', this.host.generate, (stages) =>
      this.#call(stages, attentionGraph(kernel, stages), preferences),
    );
  }

  /** Its version and path. */
  find(): string {
    const { version, path } = findDnn(this.host.driverVersion);
    return `${showVersion(version)}, ${path}`;
  }

  #conv(kernel: ConvKernel): CUDAProgram | undefined {
    const { generate, settings } = this.host;
    const refusedNotes = INEXACT | (settings.tf32 ? 0 : maskOf('DOWN_CONVERT_INPUTS'));
    const split = new EpilogueSplit(kernel, kindOf(kernel).operandShape(kernel, 2), 1);
    for (const head of split.heads()) {
      const program = Stages.program(kernel, 'cuDNN', generate, (stages) => {
        const built = convGraph(kernel, stages, split, head);
        const preferences = { refusedNotes, candidates: CONV_CANDIDATES, keepsNaN: head.relu, family: '' };
        if (!built || !this.#call(stages, built.graph, preferences)) return false;
        split.finish(stages, head, built.target);
        return true;
      });
      if (program) return program;
    }
    return undefined;
  }

  /** Adds the graph as a stage, if an engine will do. */
  #call(stages: Stages, graph: Graph, preferences: Preferences): boolean {
    const described = graph.finish(preferences.family !== '');
    const arrayBytes = described.bytes.reduce((sum, bytes) => sum + bytes);
    const search = {
      ...described,
      ...preferences,
      maxWorkspaceBytes: Math.max(WORKSPACE_BYTES, WORKSPACE_FACTOR * arrayBytes),
    };
    const key = JSON.stringify(search);
    const held = new HeldKernels(this.#plans);
    const plan = held.acquire(key, () => this.#plan(key, search));
    if (plan) stages.call(plan, graph.arrays, () => held.release());
    else held.release();
    return plan !== undefined;
  }

  /** The choice is kept on disk, so that later processes neither search nor compile, and add in the same order. */
  #plan(key: string, search: NativeSearch): NativeCall | undefined {
    const { connection, precompiler, card } = this.host;
    const diskKey = ['cuDNN', `${this.#version}`, card.name, `${card.target.computeUnits}`, key];
    return connection.call((native) => {
      const kept = diskCache.get(diskKey);
      const saved =
        kept ??
        precompiler.step(key, {
          now() {
            try {
              return native.findPlan(false, search);
            } catch (error) {
              return unlessRefused(error);
            }
          },
          later: () => native.findPlan(true, search).catch(unlessRefused),
        });
      if (saved.length === 0) return undefined;
      const plan = native.addPlan(search, saved);
      if (!kept) diskCache.set(diskKey, saved);
      return plan;
    });
  }

  #load(): number {
    const found = findDnn(this.host.driverVersion);
    startDnn(this.host, found);
    return found.version;
  }
}
