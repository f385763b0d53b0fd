import { encoderArchitecture } from './bert.js';
import type { Architecture } from './model.js';

/** By the `model_type` in `config.json`. */
export const ARCHITECTURES: Readonly<Record<string, Architecture>> = {
  bert: encoderArchitecture('Bert', 'bert'),
  camembert: encoderArchitecture('Camembert', 'roberta'),
  distilbert: encoderArchitecture('DistilBert', 'distilbert'),
  roberta: encoderArchitecture('Roberta', 'roberta'),
  'xlm-roberta': encoderArchitecture('XLMRoberta', 'roberta'),
};
