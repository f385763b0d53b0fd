/** The part of WebGPU that this package uses, as objects that pass each call on to the helper process. */
import { Link } from './link.js';
import { AWAIT_LOSS, copyWith, ROOT, type Facts } from './messages.js';

const MAKERS = [
  'createBindGroup',
  'createBindGroupLayout',
  'createBuffer',
  'createComputePipeline',
  'createPipelineLayout',
  'createQuerySet',
  'createShaderModule',
  'getBindGroupLayout',
];
/** A loop makes these by the thousand, so they are forgotten as soon as they are used up. */
const MAKERS_OF_FLEETING = ['createCommandEncoder', 'beginComputePass', 'finish'];
const USING_UP = ['end', 'finish'];
const COMMANDS = [
  'clearBuffer',
  'copyBufferToBuffer',
  'destroy',
  'dispatchWorkgroups',
  'end',
  'pushErrorScope',
  'resolveQuerySet',
  'setBindGroup',
  'setPipeline',
  'unmap',
];

/** Any WebGPU object: the lists above become its methods. */
class StandIn {
  private mapped: ArrayBuffer | undefined;

  constructor(
    readonly link: Link,
    readonly id: number,
  ) {}

  static {
    for (const method of [...MAKERS, ...MAKERS_OF_FLEETING, ...COMMANDS]) {
      const [makes, lasts, usesUp] = [!COMMANDS.includes(method), MAKERS.includes(method), USING_UP.includes(method)];
      Reflect.set(this.prototype, method, function (this: StandIn, ...args: unknown[]): StandIn | undefined {
        const { link, id } = this;
        const made = makes ? new StandIn(link, link.newId()) : undefined;
        link.tell(id, method, numbered(args), made?.id);
        if (lasts) link.tie(made!, made!.id);
        if (usesUp) link.forget(id);
        return made;
      });
    }
  }

  async mapAsync(...args: number[]): Promise<void> {
    // The message that brought the bytes holds more than these.
    this.mapped = new Uint8Array(await this.link.ask<Uint8Array>(this.id, 'mapAsync', args)).buffer;
  }

  /** Once for each mapping, and all of it. */
  getMappedRange(): ArrayBuffer {
    const { mapped } = this;
    this.mapped = undefined;
    return mapped!;
  }
}

function numbered(args: readonly unknown[]): unknown[] {
  return copyWith(args, (leaf) => (leaf instanceof StandIn ? BigInt(leaf.id) : leaf)) as unknown[];
}

function deviceOf(link: Link, id: number, { info, limits, features }: Facts): object {
  const queue = {
    writeBuffer(buffer: StandIn, offset: number, data: Uint8Array): void {
      link.tell(id, 'writeBuffer', [BigInt(buffer.id), offset, new Uint8Array(data)]);
    },
    submit(commands: readonly StandIn[]): void {
      link.tell(id, 'submit', numbered([commands]));
      for (const each of commands) link.forget(each.id);
      link.flush();
    },
    onSubmittedWorkDone: () => link.ask(id, 'onSubmittedWorkDone', []),
  };
  return Object.assign(new StandIn(link, id), {
    adapterInfo: info,
    limits,
    features,
    queue,
    lost: link.ask(id, AWAIT_LOSS, []).catch(({ message }: Error) => ({ reason: 'unknown', message })),
    popErrorScope: () => link.ask(id, 'popErrorScope', []),
    async createComputePipelineAsync(descriptor: object): Promise<StandIn> {
      const pipeline = new StandIn(link, link.newId());
      await link.ask(id, 'createComputePipelineAsync', numbered([descriptor]), pipeline.id);
      link.tie(pipeline, pipeline.id);
      return pipeline;
    },
  });
}

function adapterOf(link: Link, id: number, facts: Facts): object {
  return { ...facts, requestDevice: (options: object) => request(link, id, 'requestDevice', options, deviceOf) };
}

async function request(
  link: Link,
  target: number,
  method: string,
  options: object,
  standInOf: typeof deviceOf,
): Promise<object | null> {
  const id = link.newId();
  const facts = await link.ask<Facts | null>(target, method, [options], id);
  if (!facts) return null;
  const standIn = standInOf(link, id, facts);
  link.tie(standIn, id);
  return standIn;
}

let current: Link | undefined;

/** A thread has one helper, and gets another if that has failed. */
export function remoteGPU(): GPU {
  const link = current && !current.ended ? current : (current = new Link());
  const requestAdapter = (options: object): unknown => request(link, ROOT, 'requestAdapter', options, adapterOf);
  return { requestAdapter } as unknown as GPU;
}
