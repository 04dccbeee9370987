import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { maskOf, maskQuotedData } from '../../src/redact/mask.ts';
import { dataKeysIn, sensitiveTexts, textsIn } from '../../src/redact/secret-texts.ts';

test.each([
  ['one line of a multi-line secret', ['first line\nsecond line'], 'near "second line"', 'near "***"'],
  ['a secret inside a longer base64 string', ['sesame'], `auth ${btoa('user:sesame@host')}.`, 'auth ***.'],
  ['a secret in a URL', ['p@ss word'], 'db://me:p%40ss%20word@host', 'db://me:***@host'],
  ['a short secret only as a whole word', ['on'], 'connection on port', 'connection *** port'],
  ['a number as Go prints it', textsIn({ pin: 73914268, replicas: 3 }), '3 of 7.3914268e+07', '3 of ***'],
  ['two secrets that overlap', ['abcdef', 'defghi'], 'x abcdefghi y', 'x *** y'],
  [
    'what YAML left of a secret',
    ['open #sesame'],
    'port: Invalid value: "open": bad',
    'port: Invalid value: "***": bad',
  ],
])('masks %s', (_, secrets, text, masked) => {
  expect(maskOf(secrets)(text)).toBe(masked);
});

/** Like Go's `%+q`, which escapes all but printable ASCII. */
function goQuote(text) {
  const escape = (character) => {
    const code = character.codePointAt(0);
    const [letter, digits] = code < 0x80 ? ['x', 2] : ['U', 8];
    return `\\${letter}${code.toString(16).padStart(digits, '0')}`;
  };
  return `"${text.replace(/["\\]/g, '\\$&').replace(/[^ -~]/gu, escape)}"`;
}

const awkward = fc.constantFrom(...'\\"\'%+&< \n\t\x01\x7f\u2028😀', '\\n', '%41', '\\u0041', 'long words '.repeat(9));
const secrets = fc
  .string({ unit: fc.oneof(awkward, fc.string({ unit: 'grapheme', minLength: 1, maxLength: 1 })), maxLength: 20 })
  .map((text) => `KEY${text}END`);

test('masks the whole of any secret, however it is encoded and however often it is quoted after that', () => {
  const encodings = fc.constantFrom(
    String,
    encodeURIComponent,
    (text) => new URLSearchParams({ '': text }).toString().slice(1),
    (text) => Buffer.from(text).toString('base64'),
    (text) => Buffer.from(`me:x${text}@host`).toString('base64'),
    (text) => stringify(text, { defaultStringType: 'QUOTE_SINGLE', lineWidth: 40 }).trim(),
  );
  const quotings = fc.array(fc.constantFrom(JSON.stringify, goQuote), { maxLength: 2 });
  const property = fc.property(secrets, secrets, encodings, quotings, (secret, other, encode, quotes) => {
    const shown = quotes.reduce((text, quote) => quote(text), encode(secret));
    expect(maskOf([other, secret])(`got ${shown} here`)).toMatch(/^got [\\"']*\*\*\*[\\"']* here$/);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("masks any part of a secret that a parser's error quotes", () => {
  const property = fc.property(secrets, fc.nat(), fc.nat(), (secret, left, right) => {
    const characters = [...secret];
    const [start, end] = [left, right].map((at) => at % (characters.length + 1)).sort((one, two) => one - two);
    const part = characters.slice(start, end).join('');
    fc.pre(/[\p{L}\p{N}]/u.test(part));
    const error = `error calling tpl: unexpected ${goQuote(part)} in operand`;
    expect(maskOf([secret])(error)).toBe('error calling tpl: unexpected "***" in operand');
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('leaves a text without secrets as it is', () => {
  const texts = fc.string({ unit: awkward, maxLength: 50 });
  fc.assert(
    fc.property(secrets, texts, (secret, text) => void expect(maskOf([secret])(text)).toBe(text)),
    { seed: 1 },
  );
});

test.each([
  'Deployment.apps "shop" is invalid: spec.replicas: Invalid value: -1: must be greater than or equal to 0',
  'error calling include: template: shop/templates/_helpers.tpl:3:4: executing "shop.image" at <.Values.image.tag>: nil pointer evaluating interface {}.tag',
  'error calling tpl: cannot parse template "{{ toYml . }}": template: gotpl:1: function "toYml" not defined',
  'Connect to shop-postgresql-primary.staging.svc.cluster.local:5432',
])('leaves the words that a secret shares with the message %s', (message) => {
  const url = 'postgres://shop:Zq8xkw3@shop-postgresql-primary.staging.svc.cluster.local:5432/image';
  expect(maskOf([url])(message)).toBe(message);
});

test('masks both ends of a long secret whose middle was cut out of an error', () => {
  const secret = Array.from({ length: 1000 }, (_, index) => index).join('x');
  expect(maskOf([secret])(`got ${secret.slice(0, 1000)} … ${secret.slice(-1000)} here`)).toBe('got *** here');
});

test('masks every part in an error that quotes more tokens than are searched for', () => {
  const tokens = Array.from({ length: 100 }, (_, index) => `"other${index}"`).join(' ');
  expect(maskOf(['ab{{Zq8}}'])(`error calling tpl: ${tokens} "Zq8"`)).toMatch(/"other0".*"\*\*\*"$/);
});

// In quadratic time, each of these would take far longer than a test may.
test.each(['\\', ' ', '"', '`', '%41', '"data":{', 'parse "a ', 'Invalid value: "', 'executing "gotpl" at <', 'YWFh'])(
  'masks a secret in front of a long repetition of %j',
  (unit) => {
    const run = unit.repeat(200_000 / unit.length);
    const mask = maskOf(['hunter22', `${run.slice(0, 20_000)}x`]);
    expect(maskQuotedData(mask(`error calling f: hunter22, ${run}`)).slice(0, 21)).toBe('error calling f: ***,');
  },
);

test.each([
  [String.raw`"{\"data\":{\"a\":\"c2VjcmV0\"},\"kind\":\"Secret\"}"`, String.raw`"{\"data\":***,\"kind\":\"Secret\"}"`],
  [String.raw`{"stringData":{"a":"x\"}y"}}: refused`, '{"stringData":***}: refused'],
  ['{"data":{"a":"c2VjcmV0","b":null}}: refused', '{"data":***}: refused'],
  ['{"data":{}}: refused', '{"data":{}}: refused'],
])("masks a Secret's data in %s without knowing it", (error, masked) => {
  expect(maskQuotedData(error)).toBe(masked);
});

test('tells keys that are data from the names of values, subcharts and labels', () => {
  const values = {
    'kube-state-metrics': { podLabels: { 'app.kubernetes.io/name': 'a' } },
    accounts: [{ 'robot@example.com': 1, tok_4f9a1c: { 'signing-key': 2 } }],
  };
  expect(dataKeysIn(values)).toEqual(['robot@example.com', 'tok_4f9a1c', 'signing-key']);
});

test('recognises credentials in values by their keys', () => {
  const values = {
    db: { rootPassword: 'hunter22', existingSecret: 'db-login', host: 'db.example' },
    api_key: 'abcdef',
  };
  expect(sensitiveTexts(values)).toEqual(['hunter22', 'abcdef']);
});
