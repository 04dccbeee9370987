import { valueAt, type Json, type JsonPath } from '../../../formats/json.ts';
import { readJson, readSmallFile, statusErrorOf } from '../body.ts';
import { digestOf, MANIFEST_HEADERS, nextPageOf } from '../registry-api.ts';
import type { WebRequest, WebResponse } from '../web.ts';
import { SignatureError } from './signature-error.ts';

/** A signature as it was found in a registry. Nothing in it has been checked yet. */
export interface CosignSignature {
  /** Cosign 2 writes "simple signing" by default, and cosign 3 writes a Sigstore bundle. */
  format: 'simple-signing' | 'bundle';
  payload: Buffer;
  signature: Buffer;
}

/** Sends a request to the chart's repository in the registry. */
type Send = (path: string, request?: WebRequest) => Promise<WebResponse>;
/** The same, but undefined unless it succeeds. The statuses in `missing` mean that there is nothing to find. */
type Find = (path: string, request: WebRequest, missing?: number[]) => Promise<WebResponse | undefined>;

const INDEX_HEADERS = { Accept: 'application/vnd.oci.image.index.v1+json' };
const SIMPLE_SIGNING_LAYER = 'application/vnd.dev.cosign.simplesigning.v1+json';
const BUNDLE_LAYER = 'application/vnd.dev.sigstore.bundle.v0.3+json';
/** How registries answer the referrers API if they lack it. */
const NO_REFERRERS_API = [400, 404, 405, 406];
const MAX_REQUESTS = 100;
const TOO_MANY_REQUESTS = `no valid cosign signature was found within ${MAX_REQUESTS} requests. Delete the signatures and attestations that it does not need`;
/** A signature takes a few KiB. A larger layer is an attestation, such as an SBOM, and is passed over. */
const MAX_LAYER_BYTES = 64 * 1024;

/**
 * Yields the cosign signatures of a manifest. It fetches each only when it is asked for the next one. As with cosign, a
 * refused request does not end the search. It is thrown at the end, because it may have hidden a valid signature, and a
 * version that counts as unsigned gives way to an older one.
 */
export async function* cosignSignaturesOf(manifest: string, send: Send): AsyncGenerator<CosignSignature> {
  let requests = 0;
  let refusal: Error | undefined;
  const find: Find = async (path, request, missing = [404]) => {
    if (++requests > MAX_REQUESTS) throw refusal ?? new SignatureError(TOO_MANY_REQUESTS);
    const response = await send(path, request);
    if (response.status === 200) return response;
    response.message.destroy();
    if (!missing.includes(response.status)) refusal ??= statusErrorOf(response);
    return undefined;
  };
  yield* signaturesIn(`${tagOf(manifest)}.sig`, find);
  for await (const referrer of referrersOf(manifest, find)) yield* signaturesIn(referrer, find);
  if (refusal) throw refusal;
}

/**
 * Yields the digests of the manifests that refer to this one. They cannot be filtered by `artifactType`, because the
 * index that cosign writes for a registry without the referrers API has the wrong type.
 */
async function* referrersOf(manifest: string, find: Find): AsyncGenerator<string> {
  const request = { headers: INDEX_HEADERS };
  let page =
    (await find(`referrers/${manifest}`, request, NO_REFERRERS_API)) ??
    (await find(`manifests/${tagOf(manifest)}`, request));
  while (page) {
    yield* listAt((await readJson(page)).json, ['manifests']).flatMap((each) => digestOf(each) ?? []);
    const next = nextPageOf(page);
    page = next ? await find(next, request) : undefined;
  }
}

async function* signaturesIn(reference: string, find: Find): AsyncGenerator<CosignSignature> {
  const found = await find(`manifests/${reference}`, { headers: MANIFEST_HEADERS });
  const manifest = found && (await readJson(found)).json;
  for (const layer of listAt(manifest, ['layers'])) {
    const [type, digest] = [valueAt(layer, ['mediaType']), digestOf(layer)];
    const isSignatureType = type === SIMPLE_SIGNING_LAYER || type === BUNDLE_LAYER;
    if (digest === undefined || !isSignatureType || Number(valueAt(layer, ['size'])) > MAX_LAYER_BYTES) continue;
    const response = await find(`blobs/${digest}`, {}, []);
    const blob = response && (await readSmallFile(response, digest));
    // The size in the manifest is only what the registry claims.
    if (!blob || blob.length > MAX_LAYER_BYTES) continue;
    if (type === SIMPLE_SIGNING_LAYER) {
      const signature = bytesAt(layer, ['annotations', 'dev.cosignproject.cosign/signature']);
      yield { format: 'simple-signing', payload: blob, signature };
    } else {
      const envelope = valueAt(parsePayload(blob), ['dsseEnvelope']);
      // The envelope of a Sigstore bundle has exactly one signature.
      const signature = bytesAt(envelope, ['signatures', 0, 'sig']);
      yield { format: 'bundle', payload: bytesAt(envelope, ['payload']), signature };
    }
  }
}

/** Undefined if it is not JSON. A malformed signature must not hide a valid one that comes after it. */
export function parsePayload(data: Buffer): unknown {
  try {
    return JSON.parse(data.toString());
  } catch {
    return undefined;
  }
}

function tagOf(digest: string): string {
  return digest.replace(':', '-');
}

function listAt(json: unknown, path: JsonPath): Json[] {
  const list = valueAt(json, path);
  return Array.isArray(list) ? list : [];
}

function bytesAt(json: unknown, path: JsonPath): Buffer {
  const text = valueAt(json, path);
  return Buffer.from(typeof text === 'string' ? text : '', 'base64');
}
