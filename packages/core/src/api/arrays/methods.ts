/** The array library's methods. Each class only holds some, which are copied to `DeviceBuffer`. */
import { RunningMethods } from './running-methods.js';
import { ScatterMethods } from './scatter-methods.js';
import { SearchMethods } from './search-methods.js';
import { SelectionMethods } from './selection-methods.js';
import { ShapeMethods } from './shape-methods.js';
import { StatisticMethods } from './statistic-methods.js';

export interface ArrayMethods
  extends RunningMethods, ScatterMethods, SearchMethods, SelectionMethods, ShapeMethods, StatisticMethods {}

/** @internal */
export const ARRAY_METHODS: readonly object[] = [
  RunningMethods,
  ScatterMethods,
  SearchMethods,
  SelectionMethods,
  ShapeMethods,
  StatisticMethods,
].map(({ prototype }) => prototype);
