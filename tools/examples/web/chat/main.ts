import { CustosError, DeviceError, DeviceLostError, OutOfMemoryError } from '@custos/core';
import { HubError, TextGenerator, type Progress } from '@custos/models';
import { WGPU } from '@custos/wgpu';
import { Conversation, DEFAULT_MODEL } from '../../src/chat/conversation.js';
import { explain } from '../failures.js';

const element = (id: string): HTMLElement => document.getElementById(id)!;
const [log, status] = [element('log'), element('status')];
const [form, input, bar] = [
  document.querySelector('form')!,
  document.querySelector('input')!,
  document.querySelector('progress')!,
];

let device: WGPU | undefined;
let conversation: Conversation;
let answering: AbortController | undefined;

function showProgress({ stage, file, loaded, total }: Progress): void {
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(1);
  bar.value = loaded / total;
  status.textContent = `${stage === 'download' ? `Downloading ${file}` : 'Moving it to the GPU'}: ${megabytes(loaded)} of ${megabytes(total)} MB`;
}

/** Closes the device, and offers to load again where that may help. */
function fail(error: unknown): void {
  console.error(error);
  device?.dispose();
  const { message, mayRetry } =
    error instanceof HubError
      ? {
          message: 'The model could not be downloaded.\nCheck your connection. What has come so far is kept.',
          mayRetry: true,
        }
      : explain(error);
  status.textContent = message;
  form.hidden = true;
  element('load').textContent = 'Try again';
  element('load').hidden = !mayRetry;
}

async function load(): Promise<void> {
  element('load').hidden = true;
  bar.hidden = false;
  bar.removeAttribute('value');
  status.textContent = 'Starting…';
  try {
    device = await WGPU.open();
    conversation = new Conversation(
      await TextGenerator.load(device, DEFAULT_MODEL, { quantize: 8, dtype: 'f32', onProgress: showProgress }),
    );
    log.replaceChildren();
    status.textContent = `${DEFAULT_MODEL} is ready on ${device.info.name}.`;
    form.hidden = false;
    input.focus();
  } finally {
    bar.hidden = true;
  }
}

function say(className: 'question' | 'answer', textContent: string): HTMLElement {
  const line = log.appendChild(Object.assign(document.createElement('p'), { className, textContent }));
  log.scrollTop = log.scrollHeight;
  return line;
}

function setAnswering(controller: AbortController | undefined): void {
  answering = controller;
  element('send').hidden = !!controller;
  element('stop').hidden = !controller;
  log.ariaBusy = String(!!controller);
  input.focus();
}

async function ask(question: string): Promise<void> {
  setAnswering(new AbortController());
  status.textContent = '';
  const [asked, answer] = [say('question', question), say('answer', '')];
  input.value = '';
  try {
    for await (const piece of conversation.ask(question, { temperature: 0.3, signal: answering!.signal })) {
      // It follows the text, unless the reader has scrolled back.
      const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
      answer.append(piece);
      if (follows) log.scrollTop = log.scrollHeight;
    }
  } catch (error) {
    asked.remove();
    input.value ||= question;
    const isFatal = [DeviceError, DeviceLostError, OutOfMemoryError].some((kind) => error instanceof kind);
    if (isFatal || !(error instanceof CustosError)) throw error;
    status.textContent = `That could not be answered: ${error.message}`;
  } finally {
    if (!answer.textContent) answer.remove();
    setAnswering(undefined);
  }
}

element('load').addEventListener('click', () => void load().catch(fail));
element('stop').addEventListener('click', () => answering?.abort());
form.addEventListener('submit', (event) => {
  event.preventDefault();
  if (!answering && input.value.trim()) ask(input.value).catch(fail);
});
if (navigator.gpu) element('load').hidden = false;
else status.textContent = explain(undefined).message;
