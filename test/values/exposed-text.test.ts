import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseHelmYaml } from '../../src/formats/helm-yaml.ts';
import { digestOf } from '../../src/formats/json.ts';
import { differsOnlyInText, LETTERS, withoutYamlSyntax } from '../../src/values/exposed-text.ts';

function isAccepted(template, ...texts) {
  const render = (values) => parseHelmYaml(template(...values));
  const [first, second] = LETTERS.map((letter) => render(withoutYamlSyntax(texts, undefined, letter)));
  return differsOnlyInText(render(texts), first) || differsOnlyInText(render(texts), first, second);
}
const quote = JSON.stringify;

test.each(['My shop - open!', 'https://a.example:8443/b?c=d&e#f', 'ana@example.org', '-Xmx1g', '1.2.3', 'é😀', ''])(
  '%j is no reason to render again',
  (text) => expect(withoutYamlSyntax(text, undefined, 'z')).toBe(text),
);

test('choices, templates and the names of properties stay', () => {
  const properties = { 'a,': { enum: ['"'] }, b: { allowTemplates: true }, c: { items: { enum: [','] } }, d: {} };
  const value = { 'a,': '"', b: ['{{ . }}'], c: [','], d: { '"': [',', 1] } };
  expect(withoutYamlSyntax(value, { properties }, 'z')).toEqual({ ...value, d: { z: ['z', 1] } });
});

test.each([
  ['adds a key', (a) => `{ value: "${a}" }`, 'x", privileged: "true'],
  ['adds an item', (a) => `args: [${a}]`, 'x, --admin'],
  ['becomes a list', (a) => `a: ${a}`, '[x]'],
  ['takes in the lines up to another field', (a, b) => `a: ${a}\nuser: 1\nb: ${b}`, "'a", "b'"],
  ['repeats a key', (a) => `{ user: 1, a: "${a}" }`, 'x", user: 10, a: "x'],
  ['repeats its own key', (a) => `{ image: "shop:${a}" }`, 'x", image: "other'],
  ['repeats a key with an escape', (a) => `{ path: /a, b: "${a}" }`, '", "\\x70ath": "/a/..'],
  ['makes a comment of the rest', (a) => `args: ["${a}", "--safe"]`, 'x", "--safe=no"] #'],
  ['is cut off', (a) => `password: ${a}`, 'first #second'],
  ['starts another document', (a) => `a: ${a}`, 'x\n---\nkind: Pod'],
])('refuses text that %s', (_, template, ...texts) => {
  expect(isAccepted(template, ...texts)).toBe(false);
});

test('accepts any text that a template quotes, indents, encodes or hashes', () => {
  let renders = 0;
  const template = (text) => `
quoted: ${quote(`before ${text} after`)}
upper: ${quote(text.toUpperCase().slice(0, 8))}
${quote(`key ${text}`)}: 1
json: ${quote(quote(text))}
url: x${encodeURIComponent(text)}
encoded: ${quote(btoa(text))}
checksum: x${digestOf(text)}
random: x${digestOf(renders++)}
block: |
  first
  ${text.replaceAll('\n', '\n  ')}
`;
  const text = fc.string({ unit: fc.constantFrom(...'azq1 \n"\'\\,:#[]{}-&*!|') });
  fc.assert(
    fc.property(text, (each) => isAccepted(template, each)),
    { seed: 1, numRuns: 300 },
  );
});
