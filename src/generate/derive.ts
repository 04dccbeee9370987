import { messageOf } from '../formats/errors.ts';
import { parseJson, stringifyJson, valueAt } from '../formats/json.ts';
import { watchId } from '../watches/watch.ts';
import { designCrd, type Crd, type CrdDesign } from './crd/definition.ts';
import { labelOf } from './names.ts';
import { isOfKind, readManifests, type Manifest } from './project/manifests.ts';
import type { Api, Project } from './project/project.ts';
import { sampleText } from './project/sample.ts';
import { discoverFootprint } from './rbac/discover.ts';
import { needsEscalation, type WatchedChart } from './rbac/operator-rules.ts';
import { managerRole, userRole } from './rbac/roles.ts';
import { valuesMaker } from './render.ts';
import type { Workbench } from './workbench.ts';

const MOST_BREAKS_SHOWN = 20;

/** Everything that follows from the watches and their charts. Keys are paths in the project. */
export interface Derivation {
  objects: Map<string, object>;
  /** For the kinds that are new. */
  samples: Map<string, string>;
  /** What the user should know of a file when it changes. */
  notes: Map<string, string[]>;
  warnings: string[];
}

export async function derive(bench: Workbench, project: Project): Promise<Derivation> {
  const [crds, samples] = [await readAll(project, 'config/crd'), await readAll(project, 'config/samples')];
  const definitions = crds.filter(({ object }) => object.kind === 'CustomResourceDefinition');
  const derivation: Derivation = { objects: new Map(), samples: new Map(), notes: new Map(), warnings: [] };
  const watched: WatchedChart[] = [];
  for (const api of project.apis) {
    const { watch, chart } = api;
    const previous = definitions.find((manifest) => defines(manifest, api));
    const design = designCrd(watch, chart, previous && (parseJson(stringifyJson(previous.object)) as Crd));
    const { plural } = design.crd.spec.names;
    const crdFile = previous?.file ?? `config/crd/bases/${watch.group}_${plural}.yaml`;
    derivation.objects.set(crdFile, design.crd);
    derivation.notes.set(crdFile, crdNotes(design, api));

    const specs = samples.filter((sample) => isOfKind(sample, watch)).map(({ object }) => object.spec);
    const stem = stemOf(api, project);
    if (!previous && specs.length === 0)
      derivation.samples.set(`config/samples/${stem}.yaml`, sampleText(watch, plural, chart));

    // Without the environment, so that every machine derives the same.
    const valuesFor = await valuesMaker(watch, { helm: bench.helm, environment: {} });
    const entry = { watch, plural, discovery: await discoverFootprint(bench, chart, [{}, ...specs].map(valuesFor)) };
    watched.push(entry);
    for (const access of ['editor', 'viewer'] as const) {
      derivation.objects.set(`config/rbac/${stem}_${access}_role.yaml`, userRole(entry, stem, access));
    }
  }
  derivation.objects.set('config/rbac/role.yaml', managerRole(watched, 'cluster'));
  derivation.objects.set('config/namespaced/role.yaml', managerRole(watched, 'namespace'));
  derivation.notes.set('config/rbac/role.yaml', watched.flatMap(roleNotes));
  derivation.warnings = definitions
    .filter((manifest) => !project.apis.some((api) => defines(manifest, api)))
    .map(({ file }) => `${file} is of no watched kind. It stays, because deleting a CRD deletes its resources`);
  return derivation;
}

async function readAll({ folder }: Project, name: string): Promise<Manifest[]> {
  const { manifests, faults } = await readManifests(folder, name).catch((cause: unknown) => {
    throw new Error(`cannot read ${name}: ${messageOf(cause)}`, { cause });
  });
  if (faults.length > 0) throw new Error(faults.join('\n'));
  return manifests;
}

export function defines({ object }: Manifest, { watch }: Pick<Api, 'watch'>): boolean {
  return (
    valueAt(object, ['spec', 'group']) === watch.group && valueAt(object, ['spec', 'names', 'kind']) === watch.kind
  );
}

/** Names a kind's files and roles. Of two kinds with one name, the later takes its group too. */
function stemOf({ watch }: Api, { apis }: Project): string {
  const first = apis.find((api) => labelOf(api.watch.kind) === labelOf(watch.kind));
  return labelOf(first?.watch === watch ? watch.kind : watchId(watch));
}

function crdNotes({ reduced, breaks }: CrdDesign, { watch }: Api): string[] {
  const more = breaks.length > MOST_BREAKS_SHOWN ? [`and ${breaks.length - MOST_BREAKS_SHOWN} more`] : [];
  const list = [...breaks.slice(0, MOST_BREAKS_SHOWN), ...more].map((line) => `\n  ${line}`).join('');
  return [
    ...(list ? [`stored ${watch.kind} resources may be invalid under the new CRD:${list}`] : []),
    ...(reduced ? [`the CRD of ${watch.kind} leaves out some descriptions or deep keys, to fit kubectl apply`] : []),
  ];
}

function roleNotes({ watch, discovery }: WatchedChart): string[] {
  const chart = `the chart of ${watch.kind}`;
  const notes = [
    needsEscalation(discovery, 'cluster') &&
      `${chart} can make roles with wildcards or aggregation, so the operator gets "escalate" and "bind", with which it can grant any right`,
    !discovery.rendered &&
      `${chart} renders neither with its defaults nor with a sample. Put the values it needs in config/samples, and run "chartwright generate"`,
    discovery.unplaced.length > 0 &&
      `${chart} may make objects whose API cannot be told from its text (${discovery.unplaced.join(', ')}). Switch them on in a sample, or add the rights to config/rbac/extra_role.yaml`,
  ];
  return notes.filter((note) => typeof note === 'string');
}
