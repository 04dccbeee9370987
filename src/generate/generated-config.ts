import { runKindOf } from '../api/runs.ts';
import { messageOf } from '../formats/errors.ts';
import { mapsIn, parseJson, stringifyJson, valueAt, type JsonObject } from '../formats/json.ts';
import { SAMPLE_NAMES } from '../watches/placeholders.ts';
import { watchId, type Watch } from '../watches/watch.ts';
import { buildCrd, type Crd, type BuiltCrd } from './crd/definition.ts';
import { buildRunCrd, runPluralOf } from './crd/run-definition.ts';
import { toDnsLabel } from './names.ts';
import { readText } from './project/files.ts';
import { isAsGenerated } from './project/generated-file.ts';
import { isOfKind, readManifests, type Manifest } from './project/manifests.ts';
import type { Api, Project } from './project/project.ts';
import { sampleText } from './project/sample.ts';
import { analyzeChart } from './rbac/analyze-chart.ts';
import { withKeptRules } from './rbac/kept-rules.ts';
import { needsEscalation, type WatchedChart } from './rbac/operator-rules.ts';
import { managerRole, userRole } from './rbac/roles.ts';
import { createValuesBuilder } from './render.ts';
import type { ChartLoader } from './chart-loader.ts';
import { choicesOf } from './choices.ts';
import { missingTemplateWarnings } from './step-templates.ts';

const MAX_BREAKING_CHANGES_SHOWN = 20;
const MAX_CHOICES_RENDERED = 30;
const ROLE_FILES = { cluster: 'config/rbac/role.yaml', namespace: 'config/namespaced/role.yaml' };

/** The part of config/ that is generated from watches.yaml and the charts. Map keys are file paths in the project. */
interface GeneratedConfig {
  /** The CRDs and roles, one object for each file. */
  objects: Map<string, object>;
  /** The text of a sample resource for each kind that has neither a CRD nor a sample yet. */
  samples: Map<string, string>;
  /** Warnings about a file, which are shown only when that file is written. */
  notes: Map<string, string[]>;
  /** Warnings that are always shown. */
  warnings: string[];
}

/** Builds the CRDs, RBAC roles and sample resources for all the watches of a project. It writes nothing. */
export async function buildGeneratedConfig(
  loader: ChartLoader,
  project: Project,
  { prune, force, dropVersion }: { prune?: boolean; force?: boolean; dropVersion?: string },
): Promise<GeneratedConfig> {
  const [crds, samples] = [await readAll(project, 'config/crd'), await readAll(project, 'config/samples')];
  const definitions = crds.filter(({ object }) => object.kind === 'CustomResourceDefinition');
  const config: GeneratedConfig = { objects: new Map(), samples: new Map(), notes: new Map(), warnings: [] };
  const watched: WatchedChart[] = [];
  if (dropVersion && !project.apis.some((api) => hasEarlierVersion(api, definitions, dropVersion)))
    throw new Error(`--drop-version: no CRD has ${dropVersion} besides the version that watches.yaml names`);
  for (const api of project.apis) {
    const { watch, chart } = api;
    const previous = definitions.find((manifest) => defines(manifest, api));
    const built = buildCrd(watch, chart, previous && (parseJson(stringifyJson(previous.object)) as Crd), {
      prune,
      dropVersion,
    });
    const { plural } = built.crd.spec.names;
    const crdFile = previous?.file ?? `config/crd/bases/${watch.group}_${plural}.yaml`;
    config.objects.set(crdFile, built.crd);
    config.notes.set(crdFile, crdNotes(built, api));
    if (built.keptFields.length > 0) config.warnings.push(keptFieldsWarning(built, api));

    if (watch.operations.length > 0) {
      const runCrdFile = definitions.find((manifest) => definesRuns(manifest, api))?.file;
      config.objects.set(
        runCrdFile ?? `config/crd/bases/${watch.group}_${runPluralOf(watch)}.yaml`,
        buildRunCrd(watch, built.crd),
      );
    }

    const specs = samples.filter((sample) => isOfKind(sample, watch)).map(({ object }) => object.spec);
    const baseName = baseNameOf(api, project);
    if (!previous && specs.length === 0)
      config.samples.set(`config/samples/${baseName}.yaml`, sampleText(watch, plural, chart));

    // Overrides are evaluated with an empty environment, so that every machine generates the same files.
    const valuesFor = await createValuesBuilder(watch, chart.version, { helm: loader.helm, environment: {} });
    const entry = {
      watch,
      plural,
      analysis: await analyzeChart(
        loader,
        api,
        [{}, ...specsForChoices(watch, specs[0]), ...specs].map((spec) => valuesFor(spec, SAMPLE_NAMES)),
      ),
    };
    watched.push(entry);
    for (const access of ['editor', 'viewer'] as const) {
      config.objects.set(`config/rbac/${baseName}_${access}_role.yaml`, userRole(entry, baseName, access));
    }
  }
  for (const scope of ['cluster', 'namespace'] as const) {
    const text = (await readText(project.folder, ROLE_FILES[scope])) ?? '';
    // A file that is not as it was generated is replaced only with `force`, and until then its edits must stay recognisable.
    const keepsRules = !prune && (force || isAsGenerated(text));
    const { role, kept } = withKeptRules(managerRole(watched, scope), keepsRules ? text : '');
    config.objects.set(ROLE_FILES[scope], role);
    if (kept.length > 0) config.warnings.push(keptRulesWarning(ROLE_FILES[scope], kept));
  }
  config.notes.set(ROLE_FILES.cluster, watched.flatMap(roleNotes));
  const unwatched = definitions
    .filter((manifest) => !project.apis.some((api) => defines(manifest, api) || definesRuns(manifest, api)))
    .map(
      ({ file }) =>
        `${file} defines a kind that is not in watches.yaml. The file is kept, because deleting a CRD deletes its resources`,
    );
  config.warnings.push(
    ...unwatched,
    ...(await missingTemplateWarnings(
      project.folder,
      project.apis.map(({ watch }) => watch),
    )),
  );
  return config;
}

function hasEarlierVersion(api: Api, definitions: Manifest[], version: string): boolean {
  const versions = valueAt(definitions.find((manifest) => defines(manifest, api))?.object, ['spec', 'versions']);
  return version !== api.watch.version && mapsIn(versions).some(({ name }) => name === version);
}

/**
 * Any choice of an exposed field may switch on further objects. Presets come before the choices inside a field, and the
 * analysis switches the chart's booleans on by itself.
 */
function specsForChoices({ expose = {} }: Watch, sample: unknown): JsonObject[] {
  return choicesOf(expose, sample)
    .filter(([, choice]) => typeof choice !== 'boolean')
    .sort(([, one], [, other]) => Number(typeof one === 'object') - Number(typeof other === 'object'))
    .slice(0, MAX_CHOICES_RENDERED)
    .map(([field, choice]) => ({ ...(sample as JsonObject), [field]: choice }));
}

function keptFieldsWarning({ keptFields }: BuiltCrd, { watch: { kind } }: Api): string {
  return `the CRD of ${kind} still accepts ${keptFields.join(', ')}, because a closed CRD would drop such fields from stored resources. The operator refuses them, and leaves their releases as they are. When no ${kind} has a field that is not exposed, or none exists yet, run "chartwright generate --prune"`;
}

function keptRulesWarning(file: string, kept: string[]): string {
  return `${file} keeps permissions that only releases of an earlier chart or watch need. When all are upgraded, run "chartwright generate --prune" to drop them:${kept.map((line) => `\n  ${line}`).join('')}`;
}

async function readAll({ folder }: Project, name: string): Promise<Manifest[]> {
  const { manifests, errors } = await readManifests(folder, name).catch((cause: unknown) => {
    throw new Error(`cannot read ${name}: ${messageOf(cause)}`, { cause });
  });
  if (errors.length > 0) throw new Error(errors.join('\n'));
  return manifests;
}

/** Whether a CRD defines the kind of the given watch. */
export function defines({ object }: Manifest, { watch }: Pick<Api, 'watch'>): boolean {
  return (
    valueAt(object, ['spec', 'group']) === watch.group && valueAt(object, ['spec', 'names', 'kind']) === watch.kind
  );
}

function definesRuns(manifest: Manifest, { watch }: Api): boolean {
  return watch.operations.length > 0 && defines(manifest, { watch: { ...watch, kind: runKindOf(watch).kind } });
}

/**
 * Returns the name that a kind's files and roles start with. If two groups have a kind of the same name, the one that
 * comes later in watches.yaml also gets its group in the name.
 */
function baseNameOf({ watch }: Api, { apis }: Project): string {
  const first = apis.find((api) => toDnsLabel(api.watch.kind) === toDnsLabel(watch.kind));
  return toDnsLabel(first?.watch === watch ? watch.kind : watchId(watch));
}

function crdNotes({ reduced, breakingChanges }: BuiltCrd, { watch }: Api): string[] {
  const notShown = breakingChanges.length - MAX_BREAKING_CHANGES_SHOWN;
  const more = notShown > 0 ? [`and ${notShown} more`] : [];
  const list = [...breakingChanges.slice(0, MAX_BREAKING_CHANGES_SHOWN), ...more].map((line) => `\n  ${line}`).join('');
  return [
    ...(list ? [`stored ${watch.kind} resources may be invalid under the new CRD:${list}`] : []),
    ...(reduced
      ? [
          `the CRD of ${watch.kind} leaves out some descriptions or deeply nested keys, to fit kubectl apply's size limit`,
        ]
      : []),
  ];
}

function roleNotes({ watch, analysis }: WatchedChart): string[] {
  const chart = `the chart of ${watch.kind}`;
  const notes = [
    needsEscalation(analysis, 'cluster') &&
      `${chart} can create roles with wildcards or aggregation, so the operator gets "escalate" and "bind", with which it can grant any RBAC permission`,
    !analysis.rendered &&
      `${chart} renders neither with its defaults nor with a sample. Put the values it needs in config/samples, and run "chartwright generate"`,
    analysis.unresolvedKinds.length > 0 &&
      `${chart} may create objects whose API group or kind cannot be determined from its templates (${analysis.unresolvedKinds.join(', ')}). Enable them in a sample, or add the RBAC permissions to config/rbac/extra_role.yaml`,
  ];
  return notes.filter((note) => typeof note === 'string');
}
