import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { etagOf, isDownload, sendPart } from './server.js';
import { commit, drafts, FILES, home, hub, inCache, loadScale, open, REPO, SIZE, weightsOf } from './setup.js';

const ETAG = etagOf('model.safetensors', Buffer.from(FILES['model.safetensors']));
const failure = (reason: string, message: RegExp) => ({
  name: 'HubError',
  reason,
  message: expect.stringMatching(message),
});
const status =
  (code: number, headers = {}) =>
  (_, response) =>
    response.writeHead(code, { 'Retry-After': 0, ...headers }).end();

/** The first downloads of the weights meet these faults, one each. */
function failDownloads(...faults) {
  hub.fault = (request, ...rest) => isDownload(request) && faults.shift()?.(request, ...rest);
}
const cut = (count: number) => (request, response, bytes) =>
  sendPart(request, response, bytes, count, () => response.destroy());
const stall = (count: number) => (request, response, bytes) => sendPart(request, response, bytes, count);

/** Leaves a draft of 70,000 bytes. */
async function abortHalfway() {
  failDownloads(stall(70_000));
  const controller = new AbortController();
  const onProgress = ({ loaded }) => loaded === 70_000 && controller.abort(new Error('enough'));
  await expect(loadScale({ signal: controller.signal, onProgress })).rejects.toThrow(/^enough$/);
}

describe('a download', () => {
  test('fills the cache as Python lays it out, reports its progress, and is not repeated', async () => {
    const events = [];
    expect(await loadScale({ onProgress: (event) => events.push(event) })).toBe(1);
    const loaded = events
      .filter(({ stage, total }) => stage === 'download' && total === SIZE)
      .map(({ loaded }) => loaded);
    expect([loaded[0], loaded.at(-1)]).toEqual([0, SIZE]);
    expect(loaded).toEqual(loaded.toSorted((a, b) => a - b));
    expect(events.at(-1)).toEqual({ stage: 'load', file: 'model.safetensors', loaded: 200_000, total: 200_000 });
    expect(readFileSync(inCache('refs', 'main'), 'utf8')).toBe(commit);
    expect(readlinkSync(inCache('snapshots', commit, 'model.safetensors'))).toBe(join('..', '..', 'blobs', ETAG));
    expect(readdirSync(inCache()).sort()).toEqual(['blobs', 'refs', 'snapshots']);
    expect(await loadScale()).toBe(1);
    expect([hub.downloads(), drafts()]).toEqual([['all'], []]);
  });

  test('takes any name of a file or a revision, and remembers a missing file', async () => {
    const pull = hub.publish(REPO, { ...FILES, 'model.safetensors': await weightsOf(2) }, 'refs/pr/1');
    expect(await loadScale({ revision: 'refs/pr/1' })).toBe(2);
    for (let pass = 0; pass < 2; pass++) {
      hub.seen.length = 0;
      const source = await open({ revision: pull });
      expect([await source.text('sub folder/é #1.txt'), await source.optionalJson('none.json')]).toEqual([
        'text',
        undefined,
      ]);
    }
    expect(hub.seen).toEqual([]);
  });

  test('stays at one commit while the branch moves, and shares what two commits share', async () => {
    const source = await open();
    hub.publish(REPO, { ...FILES, 'sub folder/é #1.txt': 'newer' });
    expect(await source.text('sub folder/é #1.txt')).toBe('text');
    await source.file('model.safetensors');
    await loadScale();
    expect(hub.downloads()).toEqual(['all']);
  });

  test('goes on where the connection broke or fell silent, for as long as it gains', async () => {
    vi.stubEnv('HF_HUB_DOWNLOAD_TIMEOUT', '0.5');
    failDownloads(...Array(5).fill(cut(10_000)), stall(10_000));
    expect(await loadScale()).toBe(1);
    expect(hub.downloads()).toEqual(['all', ...[1, 2, 3, 4, 5, 6].map((n) => `bytes=${n}0000-`)]);
  });

  test('aborts with the reason, and a later one resumes', async () => {
    await abortHalfway();
    expect(await loadScale()).toBe(1);
    expect([hub.downloads(), drafts()]).toEqual([['all', 'bytes=70000-'], []]);
  });

  test('aborts during a pause, and with a fetch that ignores its signal', async () => {
    hub.fault = status(429, { 'Retry-After': 20 });
    await expect(open({ signal: AbortSignal.timeout(100) })).rejects.toMatchObject({ name: 'TimeoutError' });
    await expect(open({ signal: AbortSignal.timeout(10), fetch: () => new Promise(() => {}) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });

  test.each([
    ['ignores the range', (_, response, bytes) => response.end(bytes), []],
    ['refuses the range', status(416), ['all']],
    [
      'sends another range',
      (_, response, bytes) =>
        response.writeHead(206, { 'Content-Range': `bytes 5-${SIZE - 1}/${SIZE}` }).end(bytes.subarray(5)),
      ['all'],
    ],
    ['sends too much', (_, response, bytes) => response.end(Buffer.concat([bytes, bytes])), ['all']],
    ['sends wrong bytes', (_, response) => response.writeHead(206).end(Buffer.alloc(SIZE - 70_000)), ['all']],
    ['ends early in good order', (_, response, bytes) => response.end(bytes.subarray(0, 9)), ['bytes=9-']],
  ])('recovers from a server that %s', async (_, fault, then) => {
    await abortHalfway();
    failDownloads(fault);
    await loadScale();
    expect(hub.downloads()).toEqual(['all', 'bytes=70000-', ...then]);
    expect(readFileSync(inCache('blobs', ETAG)).equals(FILES['model.safetensors'])).toBe(true);
  });

  test.each(['model.safetensors', 'config.json'])('keeps nothing of a %s with the wrong hash', async (name) => {
    hub.fault = ({ method, file }, response, bytes) =>
      method === 'GET' && file === name && response.end(Buffer.from(bytes).fill(32, bytes.length - 1));
    await expect(loadScale()).rejects.toMatchObject(failure('damaged', /another hash/));
    expect([drafts(), existsSync(inCache('snapshots', commit, name))]).toEqual([[], false]);
  });

  test('gives up after five tries, and at once when told to wait long or refused', async () => {
    failDownloads(...Array(9).fill(status(503)));
    await expect(loadScale()).rejects.toMatchObject(failure('unavailable', /model.safetensors.*503.*tried 5 times/));
    failDownloads(status(429, { 'Retry-After': 600 }));
    await expect(loadScale()).rejects.toMatchObject(failure('unavailable', /429.*600 s$/));
    failDownloads(status(403));
    await expect(loadScale()).rejects.toMatchObject(failure('forbidden', /403$/));
    expect(hub.downloads()).toHaveLength(7);
  });

  test('does not take an optional file that it could not ask for as missing', async () => {
    const source = await open();
    hub.fault = status(500);
    await expect(source.optionalText('sub folder/é #1.txt')).rejects.toMatchObject(failure('unavailable', /500/));
  });

  test("passes on a listener's error, without a retry", async () => {
    const onProgress = ({ loaded }) => expect(loaded).toBeLessThan(100);
    await expect(loadScale({ onProgress })).rejects.toMatchObject({ name: 'AssertionError' });
    expect(hub.downloads()).toEqual(['all']);
  });

  test('says so where the cache cannot be written', async () => {
    writeFileSync(join(home, 'hub'), '');
    await expect(open()).rejects.toThrow(/cannot write config.json to the cache, which HF_HUB_CACHE can move/);
  });

  test('names a missing model, revision or permission', async () => {
    await expect(open({}, 'acme/other')).rejects.toMatchObject(
      failure('no-model', /no folder here, and .* has no model acme\/other/),
    );
    await expect(open({ revision: 'v9' })).rejects.toMatchObject(failure('no-revision', /no revision v9/));
    hub.fault = status(401, { 'X-Error-Code': 'GatedRepo' });
    await expect(open()).rejects.toMatchObject(failure('forbidden', /gated.*HF_TOKEN/));
    hub.fault = status(200);
    await expect(open()).rejects.toMatchObject(failure('unavailable', /not the Hub's/));
    expect(readdirSync(home)).toEqual([]);
  });
});

describe('without the Hub', () => {
  test('the cache serves, whether the Hub is down, silent or not to be asked', async () => {
    await loadScale();
    hub.fault = status(503);
    expect(await loadScale()).toBe(1);
    hub.fault = () => true;
    vi.stubEnv('HF_HUB_ETAG_TIMEOUT', '0.05');
    expect(await loadScale()).toBe(1);
    vi.stubEnv('HF_HUB_OFFLINE', '1');
    const fetch = vi.fn();
    expect(await loadScale({ fetch })).toBe(1);
    await expect(open({ fetch }, 'acme/other')).rejects.toMatchObject(
      failure('offline', /not in the cache, and HF_HUB_OFFLINE is set/),
    );
    for (const read of ['json', 'optionalJson'])
      await expect((await open())[read]('modules.json')).rejects.toMatchObject(failure('offline', /modules.json/));
    await expect((await open()).json('tokenizer.json')).rejects.toMatchObject(failure('offline', /tokenizer.json/));
    expect(fetch).not.toHaveBeenCalled();
  });

  test('an update that broke off leaves the older commit in use', async () => {
    await loadScale();
    hub.publish(REPO, { ...FILES, 'model.safetensors': await weightsOf(2) });
    await abortHalfway();
    hub.close();
    expect(await loadScale()).toBe(1);
  });
});

describe('the token', () => {
  test.each(['variable', 'file'])('from its %s goes to the Hub alone', async (place) => {
    if (place === 'file') writeFileSync(join(home, 'token'), 'secret\n');
    else vi.stubEnv('HF_TOKEN', 'secret');
    await loadScale();
    const sent = new Set(hub.seen.map(({ host, headers }) => `${host} ${headers.authorization}`));
    expect([...sent]).toEqual(['hub Bearer secret', 'cdn undefined']);
  });

  test('is never sent in the clear, nor shown in an error', async () => {
    vi.stubEnv('HF_TOKEN', 'secret');
    vi.stubEnv('HF_ENDPOINT', 'http://mirror.invalid');
    const fetch = vi.fn(async () => new Response(null, { status: 401 }));
    await expect(open({ fetch })).rejects.toThrow(/https/);
    expect(JSON.stringify(fetch.mock.calls)).not.toContain('secret');
    vi.stubEnv('HF_ENDPOINT', hub.url);
    vi.stubEnv('HF_TOKEN', 'sec\nret');
    await expect(open()).rejects.toThrow(/^the token in HF_TOKEN or .* has a character that no token has$/);
  });

  test('redirects are bounded, and stay secure', async () => {
    hub.fault = status(307, { Location: `/${REPO}/resolve/main/config.json` });
    await expect(open()).rejects.toThrow(/redirected more than 10 times/);
    vi.stubEnv('HF_ENDPOINT', 'https://mirror.invalid');
    await expect(open({ fetch: async () => Response.redirect(hub.url) })).rejects.toThrow(/less secure/);
  });
});

describe('processes', () => {
  function start() {
    const program = `import { Source } from '${new URL('../../dist/checkpoint/source.js', import.meta.url)}';
      const onProgress = ({ loaded }) => loaded === 70000 && console.log('halfway');
      await (await Source.open('load', '${REPO}', { onProgress })).file('model.safetensors');`;
    const child = spawn(process.execPath, ['--input-type=module', '-e', program], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    return { child, halfway: once(child.stdout, 'data'), exit: once(child, 'exit') };
  }

  function pauseHalfway() {
    let finish;
    failDownloads((request, response, bytes) => {
      finish = () => response.end(bytes.subarray(70_000));
      return sendPart(request, response, bytes, 70_000);
    });
    return () => finish();
  }

  test('that want one file fetch it once, and each sees the progress', async () => {
    const finish = pauseHalfway();
    const both = [start(), start()];
    await Promise.all(both.map(({ halfway }) => halfway));
    const here = Promise.all([loadScale(), loadScale()]);
    finish();
    expect(await here).toEqual([1, 1]);
    expect((await Promise.all(both.map(({ exit }) => exit))).map(([code]) => code)).toEqual([0, 0]);
    expect([hub.downloads(), drafts()]).toEqual([['all'], []]);
  });

  test.each(['SIGKILL', 'SIGSTOP'] as const)('take over from one that got %s', async (signal) => {
    const finish = pauseHalfway();
    const { child, halfway, exit } = start();
    await halfway;
    child.kill(signal);
    // As it would be after some seconds.
    const draft = inCache('blobs', drafts()[0]);
    utimesSync(draft, 1, 1);
    expect(await loadScale()).toBe(1);
    const { ino } = statSync(inCache('blobs', ETAG));
    if (signal === 'SIGSTOP') {
      child.kill('SIGCONT');
      finish();
      expect(await exit).toEqual([0, null]);
    }
    expect([hub.downloads(), drafts(), statSync(inCache('blobs', ETAG)).ino]).toEqual([
      ['all', 'bytes=70000-'],
      [],
      ino,
    ]);
  });
});
