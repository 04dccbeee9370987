import { oneLine, tableOf } from '../terminal.ts';
import type { Progress } from './rollouts.ts';
import type { Row } from './row.ts';

export interface Layout {
  namespaces: boolean;
  /** The terminal's columns. */
  width?: number;
}

/** The heading, and then a line for each row. */
export function fleetTable(rows: Row[], { namespaces, width }: Layout): string[] {
  const cells = rows.map(({ namespace = '', kind, name, chartVersion = '', revision = '', ready, message }) => [
    namespace,
    kind,
    name,
    chartVersion,
    String(revision),
    ready,
    message,
  ]);
  const heading = ['NAMESPACE', 'KIND', 'NAME', 'CHART VERSION', 'REVISION', 'READY', 'MESSAGE'];
  return tableOf(
    [heading, ...cells].map((row) => row.slice(namespaces ? 0 : 1)),
    width,
  );
}

export function rolloutLines(progress: Progress): string[] {
  const { kind, chartVersion, halted, done, progressing, waiting, skipped, culprits, message } = progress;
  const counts = Object.entries({ 'under way': progressing, failed: culprits.length, waiting, skipped })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `, ${count} ${state}`);
  const total = done + progressing + waiting + culprits.length;
  const details = culprits.map(
    ({ namespace, name, message: failure = 'failed' }) =>
      `Culprit ${namespace ? `${namespace}/` : ''}${name}: ${failure}`,
  );
  return [
    oneLine(
      `Rollout of ${kind} to ${chartVersion}${halted ? ' has halted' : ''}: ${done} of ${total} done${counts.join('')}`,
    ),
    ...[...details, ...(message ? [message] : [])].map((line) => `  ${oneLine(line)}`),
  ];
}
