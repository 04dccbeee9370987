import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { parse } from 'yaml';

const FIXTURES = path.join(import.meta.dirname, 'fixtures');

/** Every released format, oldest first. */
export const FORMATS = readdirSync(FIXTURES)
  .filter((name) => /^format-\d+$/.test(name))
  .map(formatNamed)
  .sort((left, right) => left.number - right.number);

/** A stored format, with its folder of fixtures. `read` parses one of the files. */
export function formatNamed(name) {
  const folder = path.join(FIXTURES, name);
  const read = (file) => parseExactly(readFileSync(path.join(folder, file), 'utf8'));
  const watches = read('watches.yaml');
  return {
    name,
    number: Number(name.replace('format-', '')),
    folder,
    read,
    watches,
    group: watches[0].group,
    kinds: watches.map(({ kind }) => kind),
    runKinds: watches.filter(({ operations }) => operations).map(({ kind }) => `${kind}Operation`),
  };
}

/** Reads YAML or JSON. Integers beyond 2^53 keep every digit, as bigints. */
export function parseExactly(text) {
  const narrow = (_key, value) =>
    typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return parse(text, narrow, { intAsBigInt: true, maxAliasCount: -1 });
}
