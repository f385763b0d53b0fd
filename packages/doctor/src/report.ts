export interface DeviceReport {
  readonly index: number;
  readonly name: string;
  /** What the backend's `list()` and the device's `info` say, such as the driver and the dtypes; and its libraries. */
  readonly facts: Readonly<Record<string, unknown>>;
  /** Why the device cannot be used. */
  readonly problem?: string;
}

export interface Findings {
  readonly devices: readonly DeviceReport[];
  readonly warnings: readonly string[];
  /** Why there is no device. */
  readonly problem?: string;
}

export interface BackendReport extends Findings {
  readonly backend: string;
  readonly package: string;
  /** Absent where the package is not installed. */
  readonly version?: string;
}

export interface Report {
  readonly node: string;
  readonly platform: string;
  /** Absent where core is not installed. */
  readonly core?: string;
  readonly backends: readonly BackendReport[];
}

function formatFact([name, value]: [string, unknown]): string {
  return `${name}: ${Array.isArray(value) ? value.join(' ') : String(value)}`;
}

const indent = (text: string): string => text.replace(/^/gm, '  ');

function formatDevice({ index, name, facts, problem }: DeviceReport): string {
  const lines = [...(problem === undefined ? [] : [problem]), ...Object.entries(facts).map(formatFact)];
  return [`${index}: ${name}: ${problem === undefined ? 'works' : 'FAILS'}`, ...lines.map(indent)].join('\n');
}

function formatBackend({ backend, package: name, version, devices, warnings, problem }: BackendReport): string {
  if (version === undefined) return `${backend}: not installed. To use it, install ${name}`;
  const lines = [...devices.map(formatDevice), ...warnings.map((warning) => `warning: ${warning}`)];
  if (problem !== undefined) lines.push(`no device: ${problem}`);
  return [`${backend}: ${name} ${version}`, ...lines.map(indent)].join('\n');
}

export function formatReport({ node, platform, core, backends }: Report): string {
  const coreLine = core ? `@custos/core ${core}` : '@custos/core is not installed here. Every backend needs it';
  return [`Node ${node} on ${platform}\n${coreLine}`, ...backends.map(formatBackend)].join('\n\n');
}
