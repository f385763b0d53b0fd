/** The environment, as huggingface_hub reads it. */
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { env } from 'node:process';
import { CustosError } from '@custos/core';
import { DEFAULTS, type Settings } from '../files.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

const isOn = (name: string): boolean => /^(1|on|yes|true)$/i.test(env[name] ?? '');

function pathIn(name: string): string | undefined {
  const path = env[name]?.replace(/^~(?=$|[/\\])/, homedir);
  return path ? resolve(path.replace(/\$\{?(\w+)\}?/g, (text, variable: string) => env[variable] ?? text)) : undefined;
}

function millisecondsIn(name: string): number | undefined {
  const seconds = Number(env[name]);
  return seconds > 0 ? Math.min(1000 * seconds, LONGEST_TIMER_MS) : undefined;
}

function home(): string {
  return pathIn('HF_HOME') ?? join(pathIn('XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'huggingface');
}

export function cacheFolder(): string {
  return pathIn('HF_HUB_CACHE') ?? pathIn('HUGGINGFACE_HUB_CACHE') ?? join(home(), 'hub');
}

async function readToken(): Promise<string | undefined> {
  const file = pathIn('HF_TOKEN_PATH') ?? join(home(), 'token');
  const token = env['HF_TOKEN']?.trim() || (await readFile(file, 'utf8').catch(() => '')).trim();
  // The error of `fetch` would show it.
  if (/[^!-~]/.test(token)) throw new CustosError(`the token in HF_TOKEN or ${file} has a character that no token has`);
  return token || undefined;
}

export async function readSettings(): Promise<Settings> {
  const endpoint = env['HF_ENDPOINT'] || DEFAULTS.endpoint;
  if (!/^https?:\/\/[^@?#]+$/.test(endpoint) || !URL.canParse(endpoint))
    throw new CustosError(`HF_ENDPOINT must be an address such as ${DEFAULTS.endpoint}, with no password or query`);
  const { protocol, hostname } = new URL(endpoint);
  const secure = protocol === 'https:' || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return {
    endpoint,
    token: secure && !isOn('HF_HUB_DISABLE_IMPLICIT_TOKEN') ? await readToken() : undefined,
    offline: ['HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE'].find(isOn),
    answerMs: millisecondsIn('HF_HUB_ETAG_TIMEOUT') ?? DEFAULTS.answerMs,
    silenceMs: millisecondsIn('HF_HUB_DOWNLOAD_TIMEOUT') ?? DEFAULTS.silenceMs,
    seesRedirects: true,
  };
}
