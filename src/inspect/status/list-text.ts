import { oneLine, tableOf } from '../terminal.ts';
import type { RolloutProgress } from './rollouts.ts';
import type { Row } from './row.ts';

export interface Layout {
  /** Whether to show the NAMESPACE column. */
  namespaces: boolean;
  /** The width of the terminal, in characters. */
  width?: number;
}

/** Formats the table that `chartwright status` prints: a heading, and then one line for each resource. */
export function resourceTable(rows: Row[], { namespaces, width }: Layout): string[] {
  const cells = rows.map(
    ({ namespace = '', kind, name, chartVersion = '', revision = '', ready, available = '', message }) => [
      namespace,
      kind,
      name,
      chartVersion,
      String(revision),
      ready,
      available,
      message,
    ],
  );
  const heading = ['NAMESPACE', 'KIND', 'NAME', 'CHART VERSION', 'REVISION', 'READY', 'AVAILABLE', 'MESSAGE'];
  return tableOf(
    [heading, ...cells].map((row) => row.slice(namespaces ? 0 : 1)),
    width,
  );
}

/** One line for each operation that has failed or is overdue. */
export function failingOperationLines(rows: Row[]): string[] {
  return rows.flatMap(({ kind, namespace, name, failingOperations = [] }) =>
    failingOperations.map(({ operation, problem }) =>
      oneLine(`Operation ${operation} of ${kind} ${namespace ? `${namespace}/` : ''}${name}: ${problem}`),
    ),
  );
}

/** Formats a rollout's progress for printing under the table: a summary, each failed release, and why it has halted. */
export function rolloutLines(progress: RolloutProgress): string[] {
  const { kind, chartVersion, halted, done, progressing, waiting, skipped, culprits: failed, message } = progress;
  const counts = Object.entries({ 'under way': progressing, failed: failed.length, waiting, skipped })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `, ${count} ${state}`);
  const total = done + progressing + waiting + failed.length;
  const details = failed.map(
    ({ namespace, name, message: failure = 'failed' }) =>
      `Failed release ${namespace ? `${namespace}/` : ''}${name}: ${failure}`,
  );
  return [
    oneLine(
      `Rollout of ${kind} to ${chartVersion}${halted ? ' has halted' : ''}: ${done} of ${total} done${counts.join('')}`,
    ),
    ...[...details, ...(message ? [message] : [])].map((line) => `  ${oneLine(line)}`),
  ];
}
