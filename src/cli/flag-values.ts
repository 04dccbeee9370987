// Parsers for the values of command-line flags. They accept the same syntax as Operator SDK's helm-operator, which is a
// Go program, so that existing Deployments keep working.

import { InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../formats/duration.ts';
import type { Address } from '../manager/listen.ts';

/** 24 days. Node's timers overflow at 2^31 milliseconds, which is a little longer. */
const LONGEST_DURATION_MS = 576 * 3_600_000;

/**
 * Defines a boolean flag. `--flag` alone means true, and Go's forms such as `--flag=false` and `--flag=1` also work.
 */
export function switchFlag(name: string, description: string): Option {
  return new Option(`${name} [true|false]`, description).argParser((text) => {
    if (/^(1|t|true)$/i.test(text)) return true;
    if (/^(0|f|false)$/i.test(text)) return false;
    throw new InvalidArgumentError('Expected true or false.');
  });
}

/** Parses a Go duration such as `1h30m` into milliseconds. */
export function duration(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined || milliseconds > LONGEST_DURATION_MS) {
    throw new InvalidArgumentError('Expected a duration such as 30s or 1h30m, of at most 576h.');
  }
  return milliseconds;
}

/** Defines the `--timeout` of the commands that wait for samples. */
export function timeoutFlag(description: string): Option {
  return new Option('--timeout <duration>', description).argParser(duration).default(120_000, '2m');
}

/** Parses a whole number. The result is at least 1. */
export function count(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  // controller-runtime also treats a concurrency of 0 as 1.
  return Math.max(1, Number(text));
}

/** Parses an amount of memory such as `512Mi` or `2Gi` into bytes. */
export function memorySize(text: string): number {
  const [, amount, unit] = /^([1-9]\d{0,5})(Mi|Gi)$/.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('Expected an amount of memory such as 512Mi or 2Gi.');
  return Number(amount) * (unit === 'Gi' ? 2 ** 30 : 2 ** 20);
}

/**
 * Parses a listen address: `host:port`, or `:port` for every interface. `0` or an empty text gives false: do not
 * listen.
 */
export function address(text: string): Address | false {
  if (text === '0' || text === '') return false;
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError('Expected an address such as :8080 or 127.0.0.1:8080, or 0 for none.');
  }
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

/** Returns a parser that accepts one of the given words, in any letter case. */
export function oneOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text.toLowerCase());
    if (!choice) throw new InvalidArgumentError(`Expected one of ${choices.join(', ')}.`);
    return choice;
  };
}

/**
 * Parses a log level: a name or, as in the zap logger, a verbosity. Verbosity 1 is debug, and anything higher is trace.
 */
export function logLevel(text: string): string {
  if (/^[1-9]\d*$/.test(text)) return text === '1' ? 'debug' : 'trace';
  const name = oneOf(['debug', 'info', 'warn', 'error', 'panic'])(text);
  // pino has no level named panic. Its only level above error is fatal.
  return name === 'panic' ? 'fatal' : name;
}
