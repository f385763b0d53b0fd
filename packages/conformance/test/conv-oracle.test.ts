import { test } from 'vitest';
import { CONVOLUTIONS } from '../dist/cases/conv-table.js';
import { oracleIsPyTorch } from '../dist/cases/conv.js';

test.each(Object.keys(CONVOLUTIONS))("the oracle's convolution and gradients are PyTorch's: %s", oracleIsPyTorch);
