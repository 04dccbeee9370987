import { describe, expect, test } from 'vitest';
import { processStateOf } from '../../src/binaries/process-state.ts';
import { parseAnswer, parseStoredAnswers } from '../../src/functions/answers.ts';
import { functionInputOf } from '../../src/functions/input.ts';
import { invoke } from '../../src/functions/invoke.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { withDigest } from '../../src/values/layers.ts';
import { tempFolder, until } from '../support/tools.ts';
import { loadWatch } from '../support/watch.ts';
import { failure, NEW, NOW, observation, OLD } from './observations.ts';

describe('when the values function is called', () => {
  const watchValues = withDigest({ under: {}, over: {}, overrides: {}, settings: { valuesFunction: 'f' } });

  /** The last answer is 10 s old, and was for the same input unless `stored` says otherwise. */
  function decisionFor({ stored, failed, wanted = OLD, ...more }) {
    const base = observation({ watch: { functions: { values: {} } }, own: { layers: [], notGenerated: [] }, ...more });
    const observed = {
      ...base,
      desired: { inputs: wanted, payload: { watchValues, chart: { version: wanted.chartVersion } } },
      functions: { related: 'r' },
    };
    const { digests } = functionInputOf(observed, 'values');
    const values = { ...digests, time: new Date(NOW - 10_000).toISOString(), answer: {}, ...stored };
    const failures = {
      values: failed && failure({ attempt: digests.input, reason: 'FunctionFailed', revision: undefined }),
    };
    const {
      type,
      wait,
      until: time,
    } = decide({ ...observed, functions: { related: 'r', answers: { values }, failures } });
    return [type, wait?.reason, time && time - NOW].filter(Boolean).join(' ');
  }

  test.each([
    [{}, 'wait'],
    [{ stored: { input: 'other' }, wanted: NEW }, 'call-function'],
    [{ stored: { input: 'other' }, wanted: NEW, failed: true }, 'wait FunctionFailed 1000'],
    [{ stored: { input: 'other' }, annotations: { paused: 'true' } }, 'wait Paused'],
    [{ stored: { objects: 'other' } }, 'call-function'],
    [{ stored: { objects: 'other' }, wanted: NEW }, 'upgrade'],
    [{ stored: { objects: 'other', time: new Date(NOW).toISOString() } }, 'wait 1000'],
    [{ stored: { answer: { resyncAfterSeconds: 15 } } }, 'wait 5000'],
    [{ stored: { answer: { resyncAfterSeconds: 10 } } }, 'call-function'],
    [{ stored: { answer: { resyncAfterSeconds: 10 } }, failed: true }, 'wait FunctionFailed 1000'],
  ])('%j: %s', (situation, decision) => {
    expect(decisionFor(situation)).toBe(decision);
  });
});

test.each([
  ['values', 'password: hidden', /^its answer: expected a JSON object with only values/],
  ['values', '{"value": {}}', /its answer.values: expected a map/],
  ['values', '{"values": {}, "resyncAfterSeconds": 0}', /resyncAfterSeconds: expected a number of seconds from 1/],
  ['values', `{"values": ${'{"a":'.repeat(40)}1${'}'.repeat(41)}`, /nested more than 30 levels/],
  [
    'status',
    '{"conditions": [{"type": "Ready", "status": "True"}]}',
    /type: expected a type that the operator does not/,
  ],
  ['status', '{"conditions": [{"type": "Up", "status": true}]}', /status: expected one of the strings/],
])('refuses a wrong answer of %s: case %#', (name, text, error) => {
  expect(() => parseAnswer(name, text)).toThrow(error);
});

test.each(['', 'null', '{"values": {"answer": 1}}'])('the stored answers %j count as none', (text) => {
  expect(parseStoredAnswers(text)).toEqual({});
});

describe('a command', () => {
  const folder = tempFolder();
  const run = (script, { timeout = 30_000, input = '{}' } = {}) =>
    invoke({ command: [process.execPath, '-e', script, '$HOME; a'], timeout }, input, { folder, searchPath: '/bin' });

  test('gets its arguments as they are, and no variable but PATH', async () => {
    const answer = await run('console.log(JSON.stringify([process.argv[1], process.env, process.cwd()]))');
    expect(JSON.parse(answer)).toEqual(['$HOME; a', { PATH: '/bin' }, folder]);
  });

  test('need not read its input, and leaves no process behind', async () => {
    const script =
      'const c = child_process.spawn("/bin/sleep", ["100"], { stdio: "inherit" }); console.log(c.pid); c.unref()';
    const pid = Number(await run(script, { input: ' '.repeat(2 ** 20) }));
    await until(() => [undefined, 'Z'].includes(processStateOf(pid)?.state));
    expect(pid).toBeGreaterThan(0);
  });

  test.each([
    ['setInterval(() => {}, 1000)', { timeout: 200 }, 'it did not answer within 0.2s'],
    ['for (;;) fs.writeSync(1, "a".repeat(1000))', {}, 'it wrote more than 256 KiB'],
    ['console.error("no disk"); process.exitCode = 3', {}, 'it ended with exit code 3: no disk'],
  ])('fails: %s', async (script, options, error) => {
    await expect(run(script, options)).rejects.toThrow(error);
  });

  test('that does not exist is reported', async () => {
    await expect(invoke({ command: ['./none'], timeout: 1000 }, '', { folder })).rejects.toThrow('started (ENOENT)');
  });
});

test.each([
  ['{values: {}}', 'expected either command or url'],
  ['{values: {command: ./a.sh}}', 'expected a list of a program and its arguments'],
  ['{status: {url: "http://a:b@example.test"}}', 'without a user or password'],
  ['{status: {command: [a], timeout: 2m}}', 'up to 1m'],
  ['{related: [{apiVersion: v1, kind: Secret}]}', 'either name or matchLabels'],
])('refuses the functions %s', async (functions, error) => {
  await expect(loadWatch(`functions: ${functions}`)).rejects.toThrow(error);
});
