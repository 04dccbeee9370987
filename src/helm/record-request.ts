// Helm sends the Secret of a release record as protobuf, and older versions send it as JSON.

import protobuf from 'protobufjs';
import { parseJson } from '../formats/json.ts';
import type { HelmRequest } from './proxy.ts';
import type { RecordSecret } from './records.ts';

/** The length of "k8s\0", which stands before the message. */
const PREFIX_LENGTH = 4;
/** The fields of runtime.Unknown and of v1.Secret that Helm sets. */
const ENVELOPE = protobuf
  .parse(
    `syntax = "proto2";
    message Unknown { optional Secret raw = 2; }
    message Secret { optional ObjectMeta metadata = 1; map<string, bytes> data = 2; optional string type = 3; }
    message ObjectMeta { optional string name = 1; map<string, string> labels = 11; }`,
  )
  .root.lookupType('Unknown');

/** The Secret in a request's body, as JSON would give it. */
export function secretIn(request: HelmRequest): RecordSecret {
  if (!request.headers?.['Content-Type']?.includes('protobuf'))
    return parseJson(request.body.toString()) as RecordSecret;
  const { raw } = ENVELOPE.toObject(ENVELOPE.decode(request.body.subarray(PREFIX_LENGTH))) as {
    raw: { data: { release: Buffer } };
  };
  const data = { release: raw.data.release.toString('base64') };
  return { apiVersion: 'v1', kind: 'Secret', ...raw, data } as RecordSecret;
}
