import { encoderArchitecture } from './bert.js';
import { GPT2_ARCHITECTURE } from './gpt2.js';
import { llamaArchitecture } from './llama.js';
import type { Architecture } from './model.js';
import { RESNET } from './resnet.js';
import { VIT } from './vit.js';
import { WHISPER } from './whisper.js';

/** By the `model_type` in `config.json`. */
export const ARCHITECTURES: Readonly<Record<string, Architecture>> = {
  bert: encoderArchitecture('Bert', 'bert'),
  camembert: encoderArchitecture('Camembert', 'roberta'),
  distilbert: encoderArchitecture('DistilBert', 'distilbert'),
  gpt2: GPT2_ARCHITECTURE,
  llama: llamaArchitecture('Llama'),
  qwen2: llamaArchitecture('Qwen2'),
  qwen3: llamaArchitecture('Qwen3'),
  resnet: RESNET,
  roberta: encoderArchitecture('Roberta', 'roberta'),
  vit: VIT,
  whisper: WHISPER,
  'xlm-roberta': encoderArchitecture('XLMRoberta', 'roberta'),
};
