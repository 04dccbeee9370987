import { expect, test } from 'vitest';
import { drawnKeysOf } from '../../src/values/drawn.ts';

const secret = (stringData, name = 'shop-db', more = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData,
  ...more,
});
const pem = (random) => `-----BEGIN RSA PRIVATE KEY-----\n${random}\n${random}==\n-----END RSA PRIVATE KEY-----\n`;
const DRAWN = [{ secret: 'shop-db', key: 'key' }];
const drawnIn = (textWith, rotating = []) =>
  drawnKeysOf(
    [secret({ key: textWith('a'.repeat(53)) })],
    [secret({ key: textWith('b'.repeat(53)) })],
    rotating,
    'shop',
  );

test.each([
  ['a password', (random) => random],
  ['a password in base64', btoa],
  ['a password in a URL', (random) => `postgres://app:${random}@db`],
  ['a password between PEM blocks', (random) => `${pem(random)}${random}\n${pem(random)}`],
  ['a password beside a PEM block, in base64', (random) => btoa(`${pem(random)}${random}`)],
  ['a password beside a hash', (random) => `hash=$2a$10$${random},password=${random}`],
  ['a PEM block without an end', (random) => `-----BEGIN CERTIFICATE-----\n${random}`],
])('%s is drawn', (_, textWith) => expect(drawnIn(textWith)).toEqual(DRAWN));

test.each([
  ['a constant', () => 'same'],
  ['a chain of PEM blocks', (random) => pem(random).repeat(2)],
  ['a PEM block in JSON', (random) => JSON.stringify({ key: pem(random) })],
  ['a PEM block in base64', (random) => `client-key-data: ${btoa(pem(random))}\n`],
  ['bcrypt in htpasswd', (random) => `admin:$2a$10$${random}`],
  ['bcrypt in base64', (random) => btoa(`admin:$2y$10$${random}`)],
  ['apr1', (random) => `admin:$apr1$${random.slice(0, 8)}$${random}`],
  ['SHA-512 crypt', (random) => `$6$rounds=5000$${random}$${random}`],
  ['argon2', (random) => `$argon2id$v=19$m=65536,t=3,p=4$${random}$${random}`],
  ['SSHA', (random) => `{SSHA}${random}=`],
  ['SCRAM', (random) => `SCRAM-SHA-256$4096:${random}==$${random}=:${random}=`],
  ['PBKDF2', (random) => `pbkdf2_sha256$600000$${random}$${random}=`],
])('%s is not drawn', (_, textWith) => expect(drawnIn(textWith)).toEqual([]));

test.each([
  ['key', []],
  ['shop-db/key', []],
  ['{release}-db/key', []],
  ['{release}/key', DRAWN],
  ['shop-db', DRAWN],
])('rotatingSecrets with %s', (entry, expected) => expect(drawnIn(String, [entry])).toEqual(expected));

test.each([
  ['data equals stringData', [secret({ key: 'a' })], [secret(null, 'shop-db', { data: { key: btoa('a') } })], []],
  ['data differs', [secret({ key: 'a' })], [secret(null, 'shop-db', { data: { key: btoa('b') } })], DRAWN],
  ['the names differ', [secret({ key: 'a' })], [secret({ key: 'b' }, 'other')], []],
  [
    'a name is used twice',
    [secret({ key: 'a' }), secret({ key: 'c' })],
    [secret({ key: 'b' }), secret({ key: 'c' })],
    DRAWN,
  ],
  [
    'it is no Secret',
    [secret({ key: 'a' }, 'x', { kind: 'Other' })],
    [secret({ key: 'b' }, 'x', { kind: 'Other' })],
    [],
  ],
])('matches Secrets when %s', (_, first, second, expected) => {
  expect(drawnKeysOf(first, second, [], 'shop')).toEqual(expected);
});

test.each(['-----BEGIN A-----', '$1$', '$6$a=1,', '{SSHA}', 'A', `${'A'.repeat(39)} `])(
  'a megabyte of %j does not take quadratic time',
  (part) => expect(drawnIn((random) => `${part.repeat(2 ** 20 / part.length)} ${random}`)).toEqual(DRAWN),
);
