// Finds the container images that the operator and its releases run.

import { messageOf } from '../../formats/errors.ts';
import { leavesOf, type Json } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { SAMPLE_NAMES } from '../../watches/placeholders.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { choicesOf } from '../choices.ts';
import { isOfKind, type Manifest } from '../project/manifests.ts';
import type { Api, Project } from '../project/project.ts';
import { createValuesBuilder, render } from '../render.ts';
import { renderStepOffline, stepTemplatesOf } from '../step-templates.ts';
import { parseImage } from './image-reference.ts';
import { managerIn, relatedImagesOf } from './manager.ts';

export interface ImageList {
  /** The operator's image, and then the others in order. */
  images: string[];
  warnings: string[];
}

/** `objects` are those of config/default. */
export async function imagesOf(
  loader: ChartLoader,
  { apis }: Project,
  { objects, samples }: { objects: KubeObject[]; samples: Manifest[] },
): Promise<ImageList> {
  const { container } = managerIn(objects);
  const variables = (container.env ?? []).flatMap(({ name, value }) =>
    value === undefined ? [] : [[name, value] as const],
  );
  // The shell supplies only what the Deployment does not state, such as a variable that it takes from a ConfigMap.
  const environment = { ...loader.options.environment, ...Object.fromEntries(variables) };
  // A variable with neither a tag nor a digest may name only a repository, to which the chart adds its tag.
  const related = Object.values(relatedImagesOf(container)).filter((image) => /[:@][^/]*$/.test(image));
  const found = new Set([...imagesIn(objects), ...related]);
  const warnings: string[] = [];
  for (const api of apis) {
    const specs = samples.filter((sample) => isOfKind(sample, api.watch)).map(({ object }) => object.spec);
    const rendered = await renderedImagesOf(loader, api, { specs: specs.length > 0 ? specs : [{}], environment });
    for (const image of rendered.images) found.add(image);
    warnings.push(...rendered.warnings);
  }
  found.delete(container.image);
  const invalid = [...found].filter((image) => !parseImage(image));
  for (const image of invalid) found.delete(image);
  return {
    images: [container.image, ...[...found].sort()],
    warnings: [
      ...warnings,
      ...invalid.map(
        (image) =>
          `"${image}" is no image reference, and is not listed. If overrideValues makes it from a variable, set that in config/manager/manager.yaml`,
      ),
    ],
  };
}

/** Renders the chart and the steps for each spec, and for each choice on top of the first spec. */
async function renderedImagesOf(
  loader: ChartLoader,
  { watch, chart }: Api,
  { specs, environment }: { specs: unknown[]; environment: NodeJS.ProcessEnv },
): Promise<ImageList> {
  const steps = await stepTemplatesOf({ watch, chart });
  const valuesFor = await createValuesBuilder(watch, chart.version, { helm: loader.helm, environment });
  const list: ImageList = { images: [], warnings: [] };
  const options = { archive: chart.archive, postRender: watch.postRender, withTests: watch.test };
  const add = async (spec: unknown): Promise<void> => {
    const request = { release: SAMPLE_NAMES.release, values: valuesFor(spec, SAMPLE_NAMES) };
    list.images.push(...imagesIn(await render(loader.helm, { ...request, ...options })));
    for (const step of steps)
      list.images.push(...imagesIn(await renderStepOffline(loader, step, { ...request, chart })));
  };
  for (const spec of specs) {
    await add(spec).catch((cause: unknown) => {
      throw new Error(`${watch.kind} needs a sample that renders: ${messageOf(cause)}`, { cause });
    });
  }
  for (const [field, choice] of choicesOf(watch.expose ?? {}, specs[0])) {
    await add({ ...(specs[0] as object), [field]: choice }).catch((cause: unknown) =>
      list.warnings.push(
        `images may be missing from the list, because the first sample of ${watch.kind} does not render with ${field}: ${messageOf(cause)}`,
      ),
    );
  }
  return list;
}

function imagesIn(objects: KubeObject[]): string[] {
  return leavesOf(objects as unknown as Json).flatMap(([keys, leaf]) =>
    typeof leaf === 'string' && leaf && /containers,\d+,image$/i.test(keys.join()) ? [leaf] : [],
  );
}
