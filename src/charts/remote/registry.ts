import path from 'node:path';
import { valueAt } from '../../formats/json.ts';
import { parseOciReference, type OciReference } from '../../formats/oci-reference.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import { parseVersion } from '../../formats/version-range.ts';
import { expectSuccess, readChartArchive, readJson, readSmallFile } from './body.ts';
import { ListingLimits } from './listing-limits.ts';
import { DIGEST, digestOf, MANIFEST_HEADERS, MANIFEST_TYPES, nextPageOf, RegistryApi } from './registry-api.ts';
import { cosignSignaturesOf } from './signatures/cosign-signatures.ts';
import { ADVICE, SignatureError } from './signatures/signature-error.ts';
import type { Download, RemoteSource } from './source.ts';
import type { WebClient } from './web.ts';

const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const PROVENANCE_LAYERS = ['application/vnd.cncf.helm.chart.provenance.v1.prov'];
const MAX_TAG_PAGES = 1000;
const MAX_INDEX_ENTRIES = 100;

/** The digests of the chart archive, the config (Chart.yaml as JSON) and any provenance file. */
interface ChartBlobs {
  chart: string;
  config: string;
  provenance?: string;
}

/**
 * Lists and downloads one chart in an OCI registry. Its versions are the repository's tags, unless the reference has a
 * tag or digest, in which case that is the only version. Tags have `_` where a version has `+`.
 */
export class Registry implements RemoteSource {
  readonly chart: string;
  readonly host: string;
  private readonly api: RegistryApi;
  /** The digest or tag in the reference, if it has one. */
  private readonly tagOrDigest?: string;
  /** The manifest digest and the chart version that `tagOrDigest` last resolved to. */
  private resolved?: { manifest: string; version: string };

  constructor(readonly name: string) {
    const reference = parseOciReference(name) as OciReference;
    this.chart = path.posix.basename(reference.repository);
    this.host = reference.host;
    this.api = new RegistryApi(reference);
    this.tagOrDigest = reference.digest ?? reference.tag;
  }

  async versions(web: WebClient): Promise<string[]> {
    if (this.tagOrDigest === undefined) return this.taggedVersions(web);
    const manifest = DIGEST.test(this.tagOrDigest)
      ? this.tagOrDigest
      : await this.manifestDigestOf(web, this.tagOrDigest);
    if (manifest === undefined) return [];
    if (manifest !== this.resolved?.manifest)
      this.resolved = { manifest, version: await this.versionOf(web, manifest) };
    return [this.resolved.version];
  }

  async locate(web: WebClient, version: string): Promise<Download | undefined> {
    if (!parseVersion(version)) return undefined;
    const manifest =
      version === this.resolved?.version
        ? this.resolved.manifest
        : await this.manifestDigestOf(web, version.replaceAll('+', '_'));
    if (manifest === undefined) return undefined;
    const read = async (): Promise<Buffer> => {
      const { chart } = await this.readManifest(web, manifest);
      return readChartArchive(await this.api.send(web, `blobs/${chart}`), chart);
    };
    const readProvenance = async (): Promise<Buffer> => {
      const { provenance } = await this.readManifest(web, manifest);
      if (provenance === undefined)
        throw new SignatureError(`it was pushed without a provenance file. ${ADVICE.noProvenance}`);
      return readSmallFile(await this.api.send(web, `blobs/${provenance}`), provenance);
    };
    const send = this.api.send.bind(this.api, web);
    return {
      origin: manifest,
      read,
      readProvenance,
      cosign: { manifest, signatures: () => cosignSignaturesOf(manifest, send) },
    };
  }

  /** Other tags, such as those of cosign's signatures, are dropped and do not count towards the limits. */
  private async taggedVersions(web: WebClient): Promise<string[]> {
    const versions: string[] = [];
    const limits = new ListingLimits();
    const yieldIfDue = timeSlices();
    for (let next: string | undefined = 'tags/list', pages = 0; next !== undefined; pages++) {
      if (pages === MAX_TAG_PAGES) throw new Error(`${this.name} lists more than ${MAX_TAG_PAGES} pages of tags`);
      const response = await this.api.send(web, next);
      for (const tag of [valueAt((await readJson(response)).json, ['tags'])].flat()) {
        await yieldIfDue();
        const version = typeof tag === 'string' ? tag.replaceAll('_', '+') : '';
        if (!parseVersion(version)) continue;
        limits.admit(version);
        versions.push(version);
      }
      next = nextPageOf(response);
    }
    return versions;
  }

  /** The digest of a tag's manifest. It tries a HEAD request first, which registries do not count as a pull. */
  private async manifestDigestOf(web: WebClient, tag: string): Promise<string | undefined> {
    const response = await this.api.send(web, `manifests/${tag}`, { method: 'HEAD', headers: MANIFEST_HEADERS });
    response.message.destroy();
    if (response.status === 404) return undefined;
    expectSuccess(response);
    const stated = String(response.message.headers['docker-content-digest']);
    if (DIGEST.test(stated)) return stated;
    return (await readJson(await this.api.send(web, `manifests/${tag}`, { headers: MANIFEST_HEADERS }))).digest;
  }

  /** As for Helm 4, the manifest may be an index that holds the chart beside images, or in a further index. */
  private async readManifest(web: WebClient, root: string): Promise<ChartBlobs> {
    const charts: ChartBlobs[] = [];
    const digests = new Set([root]);
    for (const digest of digests) {
      const response = await this.api.send(web, `manifests/${digest}`, { headers: MANIFEST_HEADERS });
      const { json } = await readJson(response, digest);
      const blobs = chartBlobsIn(json);
      if (blobs) charts.push(blobs);
      for (const entry of digestsAt(json, 'manifests', MANIFEST_TYPES)) digests.add(entry);
      if (digests.size - 1 > MAX_INDEX_ENTRIES)
        throw new Error(`${this.name} is an index of more than ${MAX_INDEX_ENTRIES} manifests`);
    }
    const [first] = charts;
    if (!first) throw new Error(`${this.name} is not a Helm chart`);
    // Helm takes whichever it happens to download last.
    if (charts.some(({ chart }) => chart !== first.chart))
      throw new Error(`${this.name} is an index of several charts. Name one of them by its digest`);
    return first;
  }

  private async versionOf(web: WebClient, manifest: string): Promise<string> {
    const { config } = await this.readManifest(web, manifest);
    const version = valueAt((await readJson(await this.api.send(web, `blobs/${config}`), config)).json, ['version']);
    if (typeof version !== 'string') throw new Error(`${this.name} states no chart version`);
    return version;
  }
}

function chartBlobsIn(manifest: unknown): ChartBlobs | undefined {
  const [chart] = digestsAt(manifest, 'layers', CHART_LAYERS);
  const [provenance] = digestsAt(manifest, 'layers', PROVENANCE_LAYERS);
  const config = digestOf(valueAt(manifest, ['config']));
  return chart && config ? { chart, config, provenance } : undefined;
}

/** The digests of those descriptors in a manifest's list that have one of the media types. */
function digestsAt(manifest: unknown, list: 'layers' | 'manifests', types: string[]): string[] {
  return [valueAt(manifest, [list])]
    .flat()
    .filter((descriptor) => types.includes(valueAt(descriptor, ['mediaType']) as string))
    .flatMap((descriptor) => digestOf(descriptor) ?? []);
}
