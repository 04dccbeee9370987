import { stringifyJson, type Json } from '../../formats/json.ts';
import { describe } from '../../objects/manifest.ts';
import { oneLine, tableOf } from '../terminal.ts';
import type { Detail } from './detail.ts';

const HISTORY_FIELDS = ['revision', 'action', 'status', 'chartVersion', 'time', 'changed'];
const HISTORY_HEADING = ['REVISION', 'ACTION', 'STATUS', 'CHART VERSION', 'TIME', 'CHANGED'];

export function detailLines(detail: Detail): string[] {
  const history = detail.history.map((entry) => HISTORY_FIELDS.map((field) => cellOf(entry[field])));
  const outputs = Object.entries(detail.outputs ?? {}).map(([name, value]) => [name, cellOf(value)]);
  return [
    ...tableOf(factsOf(detail)),
    ...section('Outputs:', tableOf(outputs)),
    ...section('History:', history.length > 0 ? tableOf([HISTORY_HEADING, ...history]) : []),
    ...objectLines(detail),
  ];
}

function factsOf(detail: Detail): string[][] {
  const { kind, namespace, name, release, revision, chart, chartVersion, ready, reason, message, rollout } = detail;
  const others = detail.remarks.filter((remark) => remark.message !== message);
  const facts = [
    [`${kind}:`, namespace ? `${namespace}/${name}` : name],
    ['Release:', release && (revision ? `${release}, revision ${revision}` : release)],
    ['Chart:', chart && `${chart} ${chartVersion ?? ''}`],
    ['Ready:', reason ? `${ready} (${reason})` : ready],
    ['Message:', message],
    ...others.map((remark) => [`${remark.type}:`, remark.message ?? remark.reason]),
    ['Rollout:', rollout && `to ${rollout.chartVersion}: ${rollout.state}`],
  ];
  return facts.filter((fact): fact is string[] => !!fact[1]);
}

function objectLines({ objects, unhealthy, unread }: Detail): string[] {
  const troubles = unhealthy.flatMap((object) => [
    oneLine(`${describe(object)} ${object.trouble}`),
    ...object.pods.map(({ name, trouble }) => `  ${oneLine(`pod ${name}: ${trouble}`)}`),
  ]);
  const healthy = objects - unhealthy.length - unread.length;
  return [
    ...(healthy > 0 ? ['', `Healthy objects: ${healthy} of ${objects}`] : []),
    ...section('Unhealthy objects:', troubles),
    ...section('Objects that you may not read:', unread.length > 0 ? [oneLine(unread.map(describe).join(', '))] : []),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
}

function cellOf(value: Json | undefined): string {
  if (Array.isArray(value)) return value.map(cellOf).join(', ');
  return typeof value === 'string' ? value : value === undefined ? '' : stringifyJson(value);
}
