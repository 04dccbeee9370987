import { isJsonObject, type JsonObject } from '../../formats/json.ts';
import type { Watch } from '../../watches/watch.ts';
import type { ChartContents } from '../contents.ts';
import { labelOf } from '../names.ts';
import { toYaml } from './files.ts';

const MOST_HINTS = 5;

/** Sets no values: a copy of the defaults would hold the release at them when the chart moves on. */
export function sampleText({ group, version, kind }: Watch, plural: string, { values }: ChartContents): string {
  const head = toYaml({
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name: `${labelOf(kind).slice(0, 23)}-sample` },
  });
  const hints = hintsFrom(values);
  return [
    `${head}# The spec is the chart's values. Set only what differs from its defaults.`,
    `# They are listed by: kubectl explain ${plural}.spec`,
    'spec:',
    ...(Object.keys(hints).length > 0 ? toYaml(hints).trimEnd().replace(/^/gm, '  # ').split('\n') : []),
    '',
  ].join('\n');
}

function hintsFrom(values: JsonObject): JsonObject {
  const plain = Object.entries(values).filter(
    ([, value]) => !isJsonObject(value) && /^(boolean|number)$/.test(typeof value),
  );
  return Object.fromEntries(plain.slice(0, MOST_HINTS));
}
