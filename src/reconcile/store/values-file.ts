import { isInteger, parse, stringify } from 'lossless-json';
import { hasSettings, withDigest, type WatchValues } from '../../values/layers.ts';

/**
 * A watch's values as JSON. A bigint reaches a chart as an int64 and a number as a float64, even if it is whole. To keep
 * them apart, numbers are written with an exponent, such as `5e+0`.
 */
export function encodeWatchValues({ under, over, overrides, settings, rules }: WatchValues): Buffer {
  const floats = {
    test: (value: unknown) => Number.isFinite(value),
    stringify: (value: unknown) => (value as number).toExponential(),
  };
  const content = { under, over, overrides, rules, ...(hasSettings(settings) && { settings }) };
  return Buffer.from(stringify(content, undefined, undefined, [floats]) ?? '');
}

/** Undefined if the content is damaged, which shows in its digest. */
export function decodeWatchValues(content: Buffer, digest: string): WatchValues | undefined {
  try {
    const parseNumber = (text: string): bigint | number => (isInteger(text) ? BigInt(text) : Number(text));
    const {
      under,
      over,
      overrides,
      settings = {},
      rules,
    } = parse(content.toString(), null, parseNumber) as WatchValues;
    const values = withDigest({ under, over, overrides, settings, rules });
    return values.digest === digest ? values : undefined;
  } catch {
    return undefined;
  }
}
