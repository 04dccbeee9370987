// A key of a Secret that differs between two renders of the same inputs is one that the chart draws at random.
import type { KubeObject } from '../kube/object.ts';
import { isSecret, secretDataIn } from '../redact/secret-data.ts';

/**
 * Text that may change without locking anybody out of data: a certificate or its key, and the hash of a password with a
 * new salt. No pattern can run past the start of another match and then fail, so the search takes linear time.
 */
const HARMLESS = new RegExp(
  [
    /-----BEGIN [A-Z\d ]{1,40}-----[^-]*-----END [A-Z\d ]{1,40}-----/,
    /\$(?:2[abxy]?|apr1|[1567y]|argon2[id]{1,2}|scrypt|pbkdf2[\w-]{0,8})\$(?:\w{1,8}=\d{1,10}[,$]){0,5}[\w./+$]{16,}=*/,
    /(?:\{(?:SSHA|SMD5|PBKDF2)[\w-]{0,8}\}|(?:SCRAM-SHA-|pbkdf2[_:]sha)\d{1,3}[$:])[\w./+$:=]{16,}/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
const BASE64 = /[A-Za-z\d+/]{40,}={0,2}/g;

/** The keys that are drawn at random, except those in `rotatingSecrets`. A key that one render lacks is not among them. */
export function drawnKeysOf(
  first: KubeObject[],
  second: KubeObject[],
  rotatingSecrets: string[],
  releaseName: string,
): { secret: string; key: string }[] {
  const rotating = new Set(rotatingSecrets.map((entry) => entry.replaceAll('{release}', releaseName)));
  const others = secretTextsOf(second);
  return [...secretTextsOf(first)].flatMap(([id, text]) => {
    const [secret = '', key = ''] = id.split('/');
    const other = others.get(id) ?? text;
    const isDrawn = other !== text && withoutHarmless(other) !== withoutHarmless(text);
    return isDrawn && !rotating.has(id) && !rotating.has(key) ? [{ secret, key }] : [];
  });
}

/** The decoded text of each `SECRET/KEY`. If several Secrets have one name, their texts are joined. */
export function secretTextsOf(objects: KubeObject[]): Map<string, string> {
  const texts = new Map<string, string>();
  for (const secret of objects.filter(isSecret)) {
    for (const [key, text] of Object.entries(secretDataIn(secret))) {
      const id = `${secret.metadata.name}/${key}`;
      texts.set(id, texts.has(id) ? `${texts.get(id)}\n${text}` : text);
    }
  }
  return texts;
}

function withoutHarmless(text: string): string {
  return text.replace(HARMLESS, '').replace(BASE64, (encoded) => {
    const decoded = Buffer.from(encoded, 'base64').toString('latin1');
    const rest = withoutHarmless(decoded);
    return rest === decoded ? encoded : rest;
  });
}
