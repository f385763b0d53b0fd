/** A checkpoint in several .safetensors files: a JSON index whose `weight_map` gives each array's file. */
import { FormatError } from '@custos/core';
import { openFile, pathBeside } from '#files';
import { formatOf } from './format.js';
import { checkJsonLength, parseJsonObject } from './json.js';
import { quote, within } from './messages.js';
import { readSafetensors } from './safetensors.js';
import type { Bytes, Contents, Member } from './types.js';
import { isPlainObject } from './values.js';

const INDEX = 'the index';

/** An index comes with a download, and must not lead to the user's other files, on any system. */
function checkShardName(shard: unknown, array: string): asserts shard is string {
  if (typeof shard !== 'string') throw new FormatError(`the index names no file for ${quote(array)}`);
  if (shard.length > 1024 || /[\\:\0]|(^|\/)(\.\.)?(\/|$)/.test(shard)) {
    throw new FormatError(`the index puts ${quote(array)} in ${quote(shard)}, which is no file in the index's folder`);
  }
}

/** A shard is opened when the first of its arrays is wanted, and added to `opened` for the caller to close. */
export async function readShards(path: string | URL, index: Bytes, opened: Bytes[]): Promise<Contents> {
  checkJsonLength(INDEX, index.size);
  const { weight_map: shardOf, metadata } = parseJsonObject(INDEX, await index.read(0, index.size));
  if (!isPlainObject(shardOf))
    throw new FormatError('this JSON is no index of .safetensors files: it has no weight_map');

  const shards = new Map<string, Contents>();
  const open = async (shard: string): Promise<Contents> => {
    const bytes = await openFile(pathBeside(path, shard));
    opened.push(bytes);
    // Says so where the shard is empty, a Git LFS pointer or in another format.
    await formatOf(bytes, 'safetensors');
    return readSafetensors(bytes);
  };
  const memberOf = (name: string, shard: unknown): Member => {
    checkShardName(shard, name);
    return (use) =>
      within(`in ${quote(shard)}`, async () => {
        if (!shards.has(shard)) shards.set(shard, await open(shard));
        const member = shards.get(shard)!.members.get(name);
        if (!member) throw new FormatError('the index puts it there, but that file has no such array');
        await member(use);
      });
  };
  const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return {
    members: new Map(Object.entries(shardOf).map(([name, shard]) => [name, memberOf(name, shard)])),
    metadata: Object.fromEntries(
      Object.entries(isPlainObject(metadata) ? metadata : {}).map(([key, value]) => [key, asText(value)]),
    ),
  };
}
