import { expect, test } from 'vitest';
import { digestOf } from '../../src/formats/json.ts';
import { drawValue, placeholderFor } from '../../src/values/generated.ts';

test.each([
  [24, 'alphanumeric', /^[A-Za-z][A-Za-z\d]{23}$/],
  [8, 'alphanumeric', /^[A-Za-z][A-Za-z\d]{7}$/],
  [256, 'alphanumeric', /^[A-Za-z][A-Za-z\d]{255}$/],
  [64, 'hex', /^[a-f][a-f\d]{63}$/],
  [32, 'base64', /^[A-Za-z][A-Za-z\d]{31}$/],
])('a value and its placeholder have %i characters in the encoding %s', (length, encoding, pattern) => {
  const [entry, other] = ['a', 'b'].map((key) => ({ path: [key], length, encoding }));
  const texts = [drawValue(entry), drawValue(entry), placeholderFor(entry), placeholderFor(other)];
  expect(new Set(texts).size).toBe(4);
  for (const text of texts) expect(encoding === 'base64' ? atob(text) : text).toMatch(pattern);
});

test('the placeholder of a plain entry says that it is one', () => {
  const path = ['auth', 'password'];
  expect(placeholderFor({ path, length: 24, encoding: 'alphanumeric' })).toBe(
    `Placeholder${digestOf(path).slice(0, 13)}`,
  );
});
