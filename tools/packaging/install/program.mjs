// What a user runs after installing. It prints what it computed, for the test to check.
import console from 'node:console';
import process from 'node:process';
import { valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';

const device = await CPU.open({ engine: 'native' });
const w = device.from([1, 2, 3]);
const gradient = device.compile(() => valueAndGrad(() => w.mul(w).sum(), [w]).grads[0]);
console.log(JSON.stringify({ node: parseInt(process.versions.node), gradient: await gradient().toArray() }));
