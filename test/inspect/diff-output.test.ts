import { expect, test } from 'vitest';
import { markdownOf } from '../../src/inspect/diff/markdown.ts';
import { report } from '../../src/inspect/diff/report.ts';
import { restartsOf } from '../../src/inspect/diff/restarts.ts';

const comparison = (name, fields = {}, lines = ['+ a: 1']) => ({
  subject: `App shop/${name}`,
  resource: { apiVersion: 'a.test/v1', kind: 'App', namespace: 'shop', name },
  notes: [],
  holds: [],
  lostValues: [],
  restarts: [],
  isRisky: false,
  change: { summary: 'upgrade', lines: lines.map((text) => ({ type: 'added', text })) },
  ...fields,
});
const HELD = { holds: [{ reason: 'AnyHold', message: 'Because' }], lostValues: ['auth.user'], isRisky: true };

test('the table says of a release with stops that only the first was checked', () => {
  expect(markdownOf([comparison('far', { checkedUpTo: '2.1.0' })], [])).toContain(
    '| checked only up to <code>2.1.0</code> |',
  );
});

test('the table has the releases that are held, lose values or restart, and every change is folded', () => {
  const markdown = markdownOf(
    [
      comparison('quiet'),
      comparison('web', { restarts: ['Deployment web'] }),
      comparison('db', HELD),
      comparison('same', { change: undefined }),
    ],
    [],
  );
  expect(
    markdown
      .replace(/<\/?code>/g, '')
      .split('\n')
      .slice(0, 15),
  ).toEqual([
    '**Releases that would change: 3 of 4.** Restarting: 1. Held: 1. Losing values: 1.',
    '',
    '| Resource | Restarts | Held | Lost values | Risky |',
    '| --- | --- | --- | --- | --- |',
    '| App shop/db |  | AnyHold | auth.user | yes |',
    '| App shop/web | Deployment web |  |  |  |',
    '',
    '<details><summary>App shop/db&#58; upgrade</summary>',
    '',
    '```diff',
    '# App shop/db: upgrade',
    '+ a: 1',
    '```',
    '',
    '</details>',
  ]);
  expect(markdown.match(/<details>/g)).toHaveLength(3);
});

test("a user's text stays text", () => {
  const text = 'a|b\\ `c` <img> *d* _e_ ~f~ [g](h) @i #1 &lt; $x$ https://j www.k\n# l';
  const markdown = markdownOf([comparison('a', { ...HELD, lostValues: [text] }, [' ````', '+ </details>'])], [text]);
  const [error, , , cell] = [...markdown.matchAll(/<code>(.*?)<\/code>/g)].map(([, inner]) => inner);
  expect(cell).toBe(error);
  expect(cell.replace(/&#\d+;/g, '')).toMatch(/^[a-z\d ;/]+$/);
  expect(cell.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(text.replace('\n', ' '));
  expect(markdown).toContain('\n`````diff\n# App shop/a: upgrade\n ````\n+ </details>\n`````\n');
});

test('a large diff fits a comment, keeps what is risky, and says what it leaves out', () => {
  const lines = Array(500).fill(`+ ${'é'.repeat(50)}`);
  const many = Array.from({ length: 500 }, (_, index) =>
    comparison(`r${index}`, { restarts: ['Deployment a'] }, lines),
  );
  const markdown = markdownOf([...many, comparison('last', HELD)], Array(100).fill('<'.repeat(5000)));
  expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(60_000);
  expect(markdown).toMatch(
    /Errors left out: \d+.*shop\/last.*Rows left out: \d+.*# App shop\/last.*# Lines left out: \d+\n```\n/s,
  );
  expect(markdown).toMatch(/<\/details>\n\nReleases left out: \d+\./);
});

test('JSON is one document with the errors, and a hold without a change counts as a risk', async () => {
  const printed = [];
  const error = { subject: 'a.yaml:1', error: 'invalid' };
  const results = [comparison('web'), error, error, comparison('db', { ...HELD, change: undefined })];
  const counts = await report(results, { output: 'json', print: (text) => printed.push(text), warn: () => undefined });
  expect(counts).toEqual({ changed: 1, risky: 1, failed: 1 });
  expect(JSON.parse(printed.join('\n'))).toMatchObject({
    items: [
      {
        kind: 'App',
        namespace: 'shop',
        name: 'web',
        changed: true,
        risky: false,
        summary: 'upgrade',
        diff: '+ a: 1\n',
      },
      { name: 'db', changed: false, risky: true, holds: HELD.holds, lostValues: ['auth.user'] },
    ],
    errors: ['a.yaml:1: invalid'],
  });
});

test.each([
  ['another pod template', 'Deployment', { template: { image: 'b' } }, 'a', ['Deployment a']],
  ['more replicas', 'Deployment', { replicas: 2 }, 'a', []],
  ['another name', 'Deployment', { template: { image: 'b' } }, 'b', []],
  ['OnDelete', 'StatefulSet', { template: { image: 'b' }, updateStrategy: { type: 'OnDelete' } }, 'a', []],
  ['a template that no controller rolls out', 'ReplicaSet', { template: { image: 'b' } }, 'a', []],
])('%s in a %s', (_, kind, change, nextName, restarts) => {
  const record = (name, spec?) => ({
    manifest: JSON.stringify({
      apiVersion: 'apps/v1',
      kind,
      metadata: { name },
      spec: { template: { image: 'a' }, ...spec },
    }),
  });
  expect(restartsOf({ release: { namespace: 'shop' }, before: record('a'), after: record(nextName, change) })).toEqual(
    restarts,
  );
});
