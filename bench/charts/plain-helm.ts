import { parseHelmYaml } from '../../src/formats/helm-yaml.ts';
import { isJsonObject, stringifyJson, type Json, type JsonObject } from '../../src/formats/json.ts';
import type { KubeObject } from '../../src/kube/object.ts';
import type { ObjectRef } from '../../src/api/status.ts';
import { merge } from '../../src/values/layers.ts';
import { differencesOf } from './compare.ts';
import { RELEASE, withSandbox, type Sandbox, type Trial } from './sandbox.ts';

const MARK = { trial: 'edited' };

/** What plain helm makes of a chart. */
export interface Expected {
  /** The objects and hooks of revisions 1 and 2. */
  revisions: KubeObject[][];
  /** The output of `helm template`. Where a later output differs, the chart uses random values or the time. */
  rendering: KubeObject[];
  edit: Edit;
  /** What is left after the uninstall. */
  left: ObjectRef[];
}

interface Edit {
  values: JsonObject;
  changesObjects: boolean;
}

/** Installs, upgrades and uninstalls the chart with helm alone. */
export function withPlainHelm(trial: Trial): Promise<Expected> {
  return withSandbox(trial, async (sandbox) => {
    const common = [`--namespace=${RELEASE.namespace}`, '--timeout=90s'];
    // Both sides apply as Helm 3 does, which is the operator's default.
    const deploy = (verb: string, values: JsonObject): Promise<string> =>
      sandbox.run([trial.helm, verb, RELEASE.name, trial.chart, ...common, '--server-side=false', '--values=-'], {
        input: stringifyJson(values),
      });
    await deploy('install', trial.values);
    const rendering = await sandbox.render(trial.values);
    const edit = await chooseEdit(trial, sandbox, rendering);
    await deploy('upgrade', merge(trial.values, edit.values));
    const revisions = await sandbox.revisions();
    await sandbox.run([trial.helm, 'uninstall', RELEASE.name, ...common]);
    return { revisions, rendering, edit, left: await sandbox.existing(revisions.flat()) };
  });
}

/** Takes the first edit that changes an object, or else the first that the chart's schema accepts. */
async function chooseEdit(
  { helm, chart, values }: Trial,
  { run, render }: Sandbox,
  rendering: KubeObject[],
): Promise<Edit> {
  const random = new Set(differencesOf(rendering, await render(values)));
  const [defaults] = parseHelmYaml(await run([helm, 'show', 'values', chart]));
  // Charts have no value in common, so several edits are tried.
  const edits: (JsonObject | undefined)[] = [
    { podAnnotations: MARK },
    podAnnotationsIn(defaults),
    { commonAnnotations: MARK },
    { replicaCount: 2 },
  ];
  let accepted: Edit | undefined;
  for (const edit of edits.filter((each) => each !== undefined)) {
    const edited = await render(merge(values, edit)).catch(() => undefined);
    if (!edited) continue;
    const changesObjects = differencesOf(rendering, edited).some((difference) => !random.has(difference));
    if (changesObjects) return { values: edit, changesObjects };
    accepted ??= { values: edit, changesObjects };
  }
  if (!accepted) throw new Error("the chart's schema accepts none of the edits that this command can make");
  return accepted;
}

/** Values that add an annotation under each key `podAnnotations` of the defaults. Undefined if there is no such key. */
function podAnnotationsIn(defaults: Json | undefined): JsonObject | undefined {
  const entries = Object.entries(isJsonObject(defaults) ? defaults : {}).flatMap(([key, value]): [string, Json][] => {
    const edit = key === 'podAnnotations' ? MARK : podAnnotationsIn(value);
    return edit ? [[key, edit]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
