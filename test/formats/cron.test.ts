import { expect, test } from 'vitest';
import { isCronExpression, nextTimeOf } from '../../src/formats/cron.ts';

/** A Tuesday. */
const START = Date.parse('2030-01-01T00:00:00Z');

test.each([
  ['0 0/6 * * *', '01-01T06:00 01-01T12:00 01-01T18:00'],
  ['5/15 * * * *', '01-01T00:05 01-01T00:20 01-01T00:35'],
  ['*/90 * * * *', '01-01T01:00 01-01T02:00 01-01T03:00'],
  ['0 3 */1 * 3', '01-02T03:00 01-09T03:00 01-16T03:00'],
  ['0 3 5 * */1', '01-05T03:00 02-05T03:00 03-05T03:00'],
  ['0 3 ? * WED', '01-02T03:00 01-09T03:00 01-16T03:00'],
  ['0 3 1,* * 3', '01-02T03:00 01-09T03:00 01-16T03:00'],
  ['0 3 */10 * 3', '01-01T03:00 01-02T03:00 01-09T03:00'],
  ['0 3 * * mon/2', '01-02T03:00 01-04T03:00 01-07T03:00'],
  ['0 0 1 Feb/3 *', '02-01T00:00 05-01T00:00 08-01T00:00'],
  ['0 1,\t*  * *', '01-01T01:00 01-02T01:00 01-03T01:00'],
  ['@midnight', '01-02T00:00 01-03T00:00 01-04T00:00'],
  ['@every 6h', '01-01T06:00 01-01T12:00 01-01T18:00'],
  ['@every 1h30m', '01-01T01:30 01-01T03:00 01-01T04:30'],
  // A CronJob refuses these two.
  ['0 0 * * 6-7', '01-05T00:00 01-06T00:00 01-12T00:00'],
  ['0 0 L * *', '01-31T00:00 02-28T00:00 03-31T00:00'],
])('%s is due at %s', (schedule, expected) => {
  let time = START;
  const times = [1, 2, 3].map(() => new Date((time = nextTimeOf({ schedule, timeZone: 'UTC' }, time))).toISOString());
  expect(times.map((each) => each.slice(5, 16)).join(' ')).toBe(expected);
  expect(isCronExpression(schedule)).toBe(true);
});

test.each([
  '60 * * * *',
  '*/0 * * * *',
  '5-1 * * * *',
  '0 0 30 2 *',
  ', * * * *',
  '* * * *',
  '* * * * * *',
  '@every 1d',
])('%s is refused', (schedule) => expect(isCronExpression(schedule)).toBe(false));
