import { stringifyJson, type Json } from '../../formats/json.ts';
import { describe } from '../../objects/manifest.ts';
import { oneLine, tableOf } from '../terminal.ts';
import type { Detail } from './detail.ts';
import { failingOperationLines } from './list-text.ts';

const HISTORY_FIELDS = ['revision', 'action', 'status', 'chartVersion', 'time', 'changed'];
const HISTORY_HEADING = ['REVISION', 'ACTION', 'STATUS', 'CHART VERSION', 'TIME', 'CHANGED'];
const OPERATION_HEADING = ['NAME', 'LAST RUN', 'PHASE', 'STARTED', 'LAST SUCCESS', 'NEXT SCHEDULED'];

/** Formats the output of `chartwright status KIND/NAME`: a summary, outputs, history and the health of the objects. */
export function detailLines(detail: Detail): string[] {
  const history = detail.history.map((entry) => HISTORY_FIELDS.map((field) => cellOf(entry[field])));
  const outputs = Object.entries(detail.outputs ?? {}).map(([name, value]) => [name, cellOf(value)]);
  return [
    ...tableOf(summaryRows(detail)),
    ...section('Outputs:', tableOf(outputs)),
    ...lastChangeLines(detail),
    ...section('History:', history.length > 0 ? tableOf([HISTORY_HEADING, ...history]) : []),
    ...section('Operations:', [...operationLines(detail), ...failingOperationLines([detail])]),
    ...objectLines(detail),
    ...section(
      'Retained, but no longer part of the release:',
      detail.retained.map((ref) => oneLine(describe(ref))),
    ),
  ];
}

function summaryRows(detail: Detail): string[][] {
  const { kind, namespace, name, release, revision, chart, chartVersion, ready, reason, message, rollout } = detail;
  const otherConditions = detail.remarks.filter((condition) => condition.message !== message);
  const rows = [
    [`${kind}:`, namespace ? `${namespace}/${name}` : name],
    ['Release:', release && (revision ? `${release}, revision ${revision}` : release)],
    ['Chart:', chart && `${chart} ${chartVersion ?? ''}`],
    ['Ready:', reason ? `${ready} (${reason})` : ready],
    ['Available:', detail.available],
    ['Message:', message],
    ...otherConditions.map((condition) => [`${condition.type}:`, condition.message ?? condition.reason]),
    ['Rollout:', rollout && `to ${rollout.chartVersion}: ${rollout.state}`],
  ];
  return rows.filter((row): row is string[] => !!row[1]);
}

function lastChangeLines({ lastChange, revision: running }: Detail): string[] {
  if (!lastChange) return [];
  const { revision, time, manager, changes } = lastChange;
  const by = manager ? `, by ${cellOf(manager)}` : '';
  const notInForce =
    running === undefined || running === revision ? '' : ` (not in force: revision ${running} is deployed)`;
  const title = `Last change: revision ${cellOf(revision)} at ${cellOf(time)}${by}${notInForce}`;
  const rows = changes.map(({ path, before, after }) =>
    [path, before ?? '(not set)', after ?? '(not set)'].map(cellOf),
  );
  return section(
    oneLine(title),
    rows.length > 0 ? tableOf([['VALUE', 'BEFORE', 'AFTER'], ...rows]) : ['No value has changed'],
  );
}

function operationLines({ operations = {} }: Detail): string[] {
  const rows = Object.entries(operations).map(([name, operation]) => {
    const { lastRun, lastSuccessTime, nextScheduleTime } = operation ?? {};
    return [name, lastRun?.name, lastRun?.phase, lastRun?.startTime, lastSuccessTime, nextScheduleTime].map(cellOf);
  });
  return rows.length > 0 ? tableOf([OPERATION_HEADING, ...rows]) : [];
}

function objectLines({ objects, unhealthy, unread }: Detail): string[] {
  const problems = unhealthy.flatMap((object) => [
    oneLine(`${describe(object)} ${object.trouble}`),
    ...object.pods.map(({ name, trouble }) => `  ${oneLine(`pod ${name}: ${trouble}`)}`),
  ]);
  const healthy = objects - unhealthy.length - unread.length;
  return [
    ...(healthy > 0 ? ['', `Healthy objects: ${healthy} of ${objects}`] : []),
    ...section('Unhealthy objects:', problems),
    ...section('Objects that you may not read:', unread.length > 0 ? [oneLine(unread.map(describe).join(', '))] : []),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
}

function cellOf(value: Json | undefined): string {
  if (Array.isArray(value)) return value.map(cellOf).join(', ');
  if (value === undefined) return '';
  return typeof value === 'string' ? value : stringifyJson(value);
}
