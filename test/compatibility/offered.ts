// Lists what a build offers, as a user sees it. Each entry is one line, so that a test can name the missing ones.
import { execaNode } from 'execa';
import { tools } from '../support/tools.ts';

export function missingFrom(today, released) {
  return released.filter((entry) => !today.includes(entry));
}

/** Each command and each of its flags, from `--help`. A flag shows `<>` if it needs a value, `[]` if it may have one. */
export async function commandsAndFlags(command = []) {
  const { stdout } = await execaNode(tools.chartwright, [...command, '--help']);
  const flags = [...stdout.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)(?: ([<[]))?/gm)].flatMap(([, short, long, bracket]) =>
    [short, long].filter(Boolean).map((flag) => flag + ({ '<': ' <>', '[': ' []' }[bracket] ?? '')),
  );
  const section = /^Commands:\n((?: .*\n?)+)/m.exec(stdout)?.[1] ?? '';
  const names = [...section.matchAll(/^ {2}([\w-]+)/gm)].map(([, name]) => name).filter((name) => name !== 'help');
  const entries = flags.map((flag) => ['chartwright', ...command, flag].join(' '));
  for (const name of names) entries.push(...(await commandsAndFlags([...command, name])));
  return entries;
}

/** Each metric with its type, its label names, and the values of the labels that queries select by. */
export function metricsIn(text) {
  const types = [...text.matchAll(/^# TYPE (.+)$/gm)].map(([, nameAndType]) => nameAndType);
  const samples = [...text.matchAll(/^(\w+)\{(.*)\} /gm)].flatMap(([, name, labels]) => {
    const pairs = [...labels.matchAll(/(\w+)="(.*?)"/g)];
    const selected = pairs.filter(([, label]) => ['action', 'result', 'state', 'le', 'controller'].includes(label));
    // A histogram's other series repeat the labels of its count.
    const listed = selected.filter(([, label]) => label === 'le' || !/_(bucket|sum)$/.test(name));
    return [`${name}{${pairs.map(([, label]) => label).sort()}}`, ...listed.map(([pair]) => `${name} ${pair}`)];
  });
  // That one exists only on Linux.
  return unique([...types, ...samples]).filter((entry) => !entry.startsWith('process_open_fds'));
}

/** The type and reason of the resources' events. Those of waiting for a dependency or a run depend on timing. */
export async function eventsIn({ list }) {
  const events = (await list('Event')).filter(({ source }) => source.component === 'chartwright');
  const certain = events.filter(({ reason }) => !['DependencyNotReady', 'OperationRunning'].includes(reason));
  return unique(certain.map(({ type, reason }) => `${type} ${reason}`));
}

/** The fields that `chartwright status --output json` prints for all resources, and for one. */
export async function statusCommandFields({ cluster, format, namespace }) {
  const flags = ['--kubeconfig', cluster.kubeconfig, '--namespace', namespace, '--output', 'json'];
  const print = async (...args) =>
    JSON.parse((await execaNode(tools.chartwright, ['status', ...flags, ...args])).stdout);
  const leaves = leavesOf({ all: await print(), one: await print(`site.${format.group}/healthy`) });
  return unique(leaves.map(([field, value]) => `${field} ${typeof value}`));
}

/** Each scalar with its path, in which `[]` stands for any index. */
export function leavesOf(value, field = '') {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, `${field}[]`));
  if (typeof value !== 'object' || value === null) return [[field, value]];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, field ? `${field}.${key}` : key));
}

function unique(entries) {
  return [...new Set(entries)].sort((left, right) => left.localeCompare(right, 'en', { numeric: true }));
}
