// Takes the passwords out of a spec. In doubt a value counts as one, because the spec may go into Git.
import jsonPatch from 'fast-json-patch';
import {
  canonicalJson,
  leavesOf,
  toDottedPath,
  toPointer,
  valueAt,
  type Json,
  type JsonObject,
  type JsonPath,
} from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { isSecret, secretDataIn, secretTextsIn } from '../../redact/secret-data.ts';
import { hasCredential, hasSensitiveKey, isCredentialIn } from '../../redact/secret-texts.ts';
import { possibleSecrets } from '../../release/mask.ts';
import { generatedPathsOf } from '../../values/generated.ts';
import { valuesAt } from '../../values/references.ts';
import type { Watch } from '../../watches/watch.ts';
import { withoutValue } from './spec.ts';

/** Charts put these into a Secret beside the password. */
const PUBLIC_KEY = /(user(name)?|database|dbname|host(name)?|port|email|name)$/i;

export interface PasswordSources {
  watch: Pick<Watch, 'secretRefs' | 'generatedValues'>;
  /** The chart values that a path of the spec stands for. */
  valuePathsOf: (path: JsonPath) => JsonPath[];
  /** Whether the release has the same values without this one of the spec. */
  isDefault: (path: string[]) => boolean;
  /** The release's objects, as far as they are known. */
  objects: KubeObject[];
  /** The live Secrets that a reference may name, the release's own first. */
  secrets: KubeObject[];
}

export interface PasswordResult {
  spec: JsonObject;
  notes: string[];
  /** What to do about each password that could not be taken out. The spec must then not be shown. */
  problems: string[];
}

export function withoutPasswords(written: JsonObject, sources: PasswordSources): PasswordResult {
  const { watch, valuePathsOf, isDefault, secrets } = sources;
  const result: PasswordResult = { spec: structuredClone(written), notes: [], problems: [] };
  const generated = generatedPathsOf(watch.generatedValues).map(canonicalJson);
  const isGenerated = (path: JsonPath): boolean =>
    valuePathsOf(path).some((each) => generated.includes(canonicalJson(each)));
  for (const [path, text] of findPasswords(written, sources, isGenerated)) {
    const name = toDottedPath(path);
    const reference = referenceTo(text, secrets);
    const mayRefer = watch.secretRefs.some(
      (steps) => steps.length === path.length && steps.every((step, at) => step === '*' || step === String(path[at])),
    );
    const listAt = path.findIndex((step) => typeof step === 'number');
    const keys = (listAt < 0 ? path : path.slice(0, listAt)) as string[];
    if (isDefault(keys)) {
      result.spec = withoutValue(result.spec, keys);
    } else if (isGenerated(path)) {
      // This comes before a reference, which would break when a later chart gives the key another name.
      result.spec = withoutValue(result.spec, path as string[]);
      result.notes.push(`${name} is not in the spec. It is one of the generatedValues, so the release keeps its own`);
    } else if (reference && mayRefer) {
      const value = { valueFrom: { secretKeyRef: reference } };
      jsonPatch.applyOperation(result.spec, { op: 'replace', path: toPointer(path), value });
      result.notes.push(
        `${name} refers to the key ${reference.key} of the Secret ${reference.name}. To install the resource anew, that has to exist first`,
      );
    } else {
      const pattern = path.map((step) => (typeof step === 'number' ? '*' : step)).join('.');
      const steps = [
        !reference && "put that very text into a Secret in the release's namespace",
        !mayRefer && `list ${pattern} under secretRefs in watches.yaml, run chartwright generate and deploy that`,
      ];
      result.problems.push(`${name} may hold a password. To import it, ${steps.filter(Boolean).join(', and ')}`);
    }
  }
  return result;
}

function findPasswords(
  spec: JsonObject,
  { watch, valuePathsOf, objects, secrets }: PasswordSources,
  isGenerated: (path: JsonPath) => boolean,
): [JsonPath, string][] {
  const leaves = leavesOf(spec)
    .filter(([, value]) => value !== '' && value !== null && typeof value !== 'boolean')
    .map(([path, value]): [JsonPath, string] => [path, `${value as string}`]);
  const stored = secretTextsIn([...objects, ...secrets]);
  const credentialLines = stored.flatMap((text) => text.split('\n')).filter(hasCredential);
  const ownTexts = secretTextsIn(objects);
  const publicText = JSON.stringify(objects.filter((object) => !isSecret(object)).map(textsOf));
  const [names, keys] = [
    secrets.map(({ metadata }) => metadata.name),
    secrets.flatMap((each) => Object.keys(secretDataIn(each))),
  ];

  const isPassword = ([path, text]: [JsonPath, string]): boolean => {
    const key = String(path.at(-1));
    if (isGenerated(path) || hasCredential(text)) return true;
    const flag = typeof path.at(-1) === 'number' && valueAt(spec, [...path.slice(0, -1), Number(key) - 1]);
    if (
      typeof flag === 'string' &&
      flag.startsWith('-') &&
      (hasSensitiveKey([flag], null) || hasCredential(`${flag} x`))
    )
      return !text.startsWith('$');
    // Such a value only says where the password is.
    const isPointer =
      (/(secret|name)$/i.test(key) && names.includes(text)) || (/key$/i.test(key) && keys.includes(text));
    const isOfVolume = path.some(
      (step, at) => step === 'secret' && valueAt(spec, [...path.slice(0, at + 1), 'secretName']),
    );
    if (isPointer || isOfVolume || path.includes('valueFrom')) return false;
    // In a list of environment variables, the name stands beside the value.
    const variable = key === 'value' ? valueAt(spec, [...path.slice(0, -1), 'name']) : undefined;
    const keyPaths = [path, ...valuePathsOf(path), typeof variable === 'string' ? [variable] : []];
    const isText = typeof valueAt(spec, path) === 'string';
    if (keyPaths.some((each) => hasSensitiveKey(each.slice(-1), null))) return isText || !/tokens$/i.test(key);
    if (!isText || keyPaths.some((each) => PUBLIC_KEY.test(String(each.at(-1) ?? '')))) return false;
    if (keyPaths.some((each) => hasSensitiveKey(each, null))) return true;
    const looksDrawn = /^\S{8,}$/.test(text) && /\d/.test(text) && /[a-z]/i.test(text);
    const isStored = (each: string): boolean => each === text || Buffer.from(each).toString('base64') === text;
    const isInSecret =
      (looksDrawn && ownTexts.some((each) => each.includes(text))) ||
      credentialLines.some((line) => isCredentialIn(line, text));
    const isOnlyInSecret = isInSecret && !publicText.includes(text);
    return possibleSecrets([text], objects).length > 0 && (stored.some(isStored) || isOnlyInSecret);
  };
  const found = new Set(leaves.filter(isPassword));
  const referable = valuesAt(spec, watch.secretRefs);
  const known = possibleSecrets(
    [...found].map(([, text]) => text),
    objects,
  );
  return leaves.filter(
    (leaf) =>
      found.has(leaf) ||
      known.some((text) => leaf[1].includes(text)) ||
      (referable.includes(leaf[1]) && stored.includes(leaf[1])),
  );
}

function textsOf(object: KubeObject): Json[] {
  return leavesOf(object as unknown as Json).map(([, leaf]) => `${leaf as string}`);
}

function referenceTo(text: string, secrets: KubeObject[]): { name: string; key: string } | undefined {
  for (const secret of secrets)
    for (const [key, value] of Object.entries(secretDataIn(secret)))
      if (value === text) return { name: secret.metadata.name, key };
  return undefined;
}
