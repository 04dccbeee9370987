// This folder implements the `validate` command, which finds mistakes in a project without a cluster and reports each
// with its file and line.

import path from 'node:path';
import { parse } from 'lossless-json';
import { runKindOf } from '../../api/runs.ts';
import { knownKeysOf, withWatchUses } from '../../charts/known-keys.ts';
import { messageOf } from '../../formats/errors.ts';
import { valueAt } from '../../formats/json.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import { specWarningsOf } from '../../release/spec-warnings.ts';
import { watchValuesOf } from '../../values/layers.ts';
import { evaluateOverrides } from '../../values/overrides.ts';
import { loadWatches } from '../../watches/load.ts';
import { watchId, type Watch } from '../../watches/watch.ts';
import type { ChartLoader } from '../chart-loader.ts';
import type { CommandReport } from '../command.ts';
import { constraintsOfValues } from '../crd/chart-constraints.ts';
import { toStructuralSchema, type StructuralSchema } from '../crd/structural.ts';
import { defines } from '../generated-config.ts';
import { readText } from '../project/files.ts';
import { isAsGenerated } from '../project/generated-file.ts';
import { isOfKind, readManifests, type Manifest } from '../project/manifests.ts';
import { watchesFileIn, type Api } from '../project/project.ts';
import { checkIsRemote, isRemoteProject } from '../project/remote.ts';
import { createValuesBuilder, sampleNamesOf } from '../render.ts';
import { missingTemplateWarnings } from '../step-templates.ts';
import { missingKeyWarnings } from './missing-keys.ts';
import { checkMoves } from './moves.ts';
import { checkSample } from './sample.ts';
import { checkSteps } from './steps.ts';
import { checkWatchValues } from './watch-values.ts';

/**
 * Checks watches.yaml, its charts and the sample resources. It continues after an error, to report as many as possible.
 */
export async function validate(
  loader: ChartLoader,
  { folder, kubeVersion }: { folder: string; kubeVersion?: string },
): Promise<CommandReport> {
  const file = watchesFileIn(folder);
  const errors: string[] = [];
  const { watches, warnings } = await loadWatches(file, { strict: true }).catch((error: unknown) => {
    errors.push(...messageOf(error).split('\n'));
    // Load again without `strict`, so that the charts and samples are still checked if the only error is an unknown
    // key.
    return loadWatches(file).then(
      (loaded) => ({ watches: loaded.watches, warnings: [] as string[] }),
      () => ({ watches: undefined, warnings: [] }),
    );
  });
  const [samples, crds] = [await readManifests(folder, 'config/samples'), await readManifests(folder, 'config/crd')];
  errors.push(...samples.errors, ...crds.errors);
  if (!watches) return { lines: [], warnings, errors };

  const remote = await isRemoteProject(folder);
  const evaluation = { helm: loader.helm, environment: loader.options.environment };
  for (const watch of watches) {
    try {
      if (remote) checkIsRemote(watch);
      const chart = await loader.load(watch);
      const context = {
        watch,
        chart,
        kubeVersion,
        warn: (message: string) => void warnings.push(message),
        chartFolder: watch.source.type === 'folder' ? path.relative(folder, watch.source.path) : chart.metadata.name,
        versions: versionsOf(watch, crds.manifests),
        schema: valuesSchemaOf({ watch, chart }),
        ownCrd: await ownCrdOf(watch, crds.manifests, folder),
        valuesFor: await createValuesBuilder(watch, chart.version, evaluation),
      };
      const keys = await withWatchUses(knownKeysOf(chart), watch);
      const ofWatch = checkWatchValues(watch, keys, chart.version);
      const ofMoves = await checkMoves(watch, { loader, newest: chart });
      const place = await locateWatch(watch, folder);
      errors.push(...[...ofWatch.errors, ...ofMoves.errors].map((message) => `${place}: ${message}`));
      warnings.push(...[...ofWatch.warnings, ...ofMoves.warnings].map((message) => `${place}: ${message}`));
      const { over } = watchValuesOf(watch, await evaluateOverrides(watch.overrideValues, evaluation));
      for (const sample of samples.manifests.filter((manifest) => isOfKind(manifest, watch))) {
        for (const { path: steps, message } of specWarningsOf(sample.object.spec, {
          watch,
          over,
          version: chart.version,
          keys,
        }))
          warnings.push(`${sample.file}:${sample.lineOf(['spec', ...steps])}: ${message}`);
        const sampleErrors = await checkSample(loader, sample, context);
        errors.push(...sampleErrors);
        for (const message of sampleErrors.length > 0 ? [] : await missingKeyWarnings(loader, sample.object, context))
          warnings.push(`${sample.file}:${sample.lineOf(['spec'])}: ${message}`);
      }
      if (watch.operations.length === 0) continue;
      const first = samples.manifests.find((manifest) => isOfKind(manifest, watch))?.object;
      const names = sampleNamesOf(first?.metadata.name ?? 'sample', watch);
      const values = context.valuesFor(first?.spec, names);
      const steps = await checkSteps(loader, context, { release: names.release, values, kubeVersion });
      errors.push(...steps.errors);
      warnings.push(...steps.warnings);
    } catch (error) {
      errors.push(await locateChartError(messageOf(error), watch, folder));
    }
  }
  errors.push(...samples.manifests.flatMap((sample) => unwatchedKindErrors(sample, watches)));
  warnings.push(...(await missingTemplateWarnings(folder, watches)));
  const checked = samples.manifests.filter((sample) => watches.some((watch) => isOfKind(sample, watch)));
  const summary = `Valid: watches.yaml, ${counted(watches.length, 'chart')} and ${counted(checked.length, 'sample')}`;
  return { lines: errors.length === 0 ? [summary] : [], warnings, errors: [...new Set(errors)] };
}

const LARGEST_SCHEMA_BYTES = 5_000_000;

/** The fields of `expose` are checked by the operator's own code instead. */
function valuesSchemaOf({ watch, chart }: Api): StructuralSchema {
  if (watch.expose) return { type: 'object' };
  return toStructuralSchema(constraintsOfValues(chart, watch.secretRefs), LARGEST_SCHEMA_BYTES).schema;
}

/** The kind's CRD, if the user wrote or edited it. A generated one may be out of date, and has no rules of its own. */
async function ownCrdOf(watch: Watch, crds: Manifest[], folder: string): Promise<KubeObject | undefined> {
  const crd = crds.find((manifest) => defines(manifest, { watch }));
  return crd && !isAsGenerated((await readText(folder, crd.file)) ?? '') ? crd.object : undefined;
}

function versionsOf(watch: Watch, crds: Manifest[]): string[] {
  const listed = valueAt(crds.find((crd) => defines(crd, { watch }))?.object, ['spec', 'versions']);
  const names = Array.isArray(listed) ? listed.map((version) => valueAt(version, ['name'])) : [];
  return [...new Set([watch.version, ...names.filter((name) => typeof name === 'string')])];
}

/**
 * Reports a sample whose kind is not watched but is probably a typo: it has the group of a watched kind, or the same
 * kind in another group. Other objects, such as a Secret, are allowed in config/samples.
 */
function unwatchedKindErrors(sample: Manifest, watches: Watch[]): string[] {
  const { apiVersion, kind } = sample.object;
  const group = groupOf(apiVersion);
  const similar = watches.filter((watch) => watch.group === group || (watch.kind === kind && group.includes('.')));
  const isRun = similar.some((watch) => watch.operations.length > 0 && runKindOf(watch).kind === kind);
  if (similar.length === 0 || isRun || similar.some((watch) => isOfKind(sample, watch))) return [];
  const cause = `${watchId({ group, kind })} is not watched; watches.yaml has ${similar.map(watchId).join(', ')}`;
  return [`${sample.file}:${sample.lineOf(['kind'])}: ${cause}`];
}

/**
 * Prefixes a chart's error with a file and line. These are inside the chart if the message names one of its files, and
 * otherwise they point to the chart's entry in watches.yaml.
 */
async function locateChartError(message: string, watch: Watch, folder: string): Promise<string> {
  const { source } = watch;
  const cause = message.replace(/^cannot use the chart at .*?: /, '').replace(/\s*\n\s*/g, ' ');
  const [, template, templateLine] = /\([^/()]+\/([^():]+):(\d+)/.exec(cause) ?? [];
  const name = template ?? /\b(Chart\.yaml|values\.yaml|values\.schema\.json)\b/.exec(cause)?.[1];
  if (source.type === 'folder' && name) {
    const text = (await readText(source.path, name)) ?? '';
    const line = templateLine ?? /\bline (\d+)/.exec(cause)?.[1] ?? (name.endsWith('.json') ? jsonErrorLine(text) : 1);
    return `${path.relative(folder, path.join(source.path, name))}:${line}: ${cause}`;
  }
  return `${await locateWatch(watch, folder)}: ${cause}`;
}

async function locateWatch({ kind }: Watch, folder: string): Promise<string> {
  const lines = ((await readText(folder, 'watches.yaml')) ?? '').split('\n');
  const index = lines.findIndex((line) => new RegExp(`kind["']?: *["']?${kind}\\b`, 'i').test(line));
  return `watches.yaml:${Math.max(index, 0) + 1}: ${kind}`;
}

/**
 * Finds the line of a JSON syntax error. It uses lossless-json, because `JSON.parse` does not always give a position.
 */
function jsonErrorLine(text: string): number {
  try {
    parse(text);
    return 1;
  } catch (error) {
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    return text.slice(0, Number(position ?? 0)).split('\n').length;
  }
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
