import { messageOf } from '../../formats/errors.ts';
import { parseOciReference } from '../../formats/oci-reference.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import { isFullVersion, parseRange, parseVersion, type VersionRange } from '../../formats/version-range.ts';
import type { HelmBinary } from '../../helm/binary.ts';
import type { ChartSource } from '../../watches/watch.ts';
import { readArchive } from '../archive.ts';
import type { ChartCache, Ready } from '../cache.ts';
import type { Chart } from '../chart.ts';
import { checkWithHelm } from '../helm-check.ts';
import { pickVersionInSteps, type VersionError } from '../pins.ts';
import type { SecretReader } from '../secret.ts';
import { credentialsIn, type Credentials } from './credentials.ts';
import { Registry } from './registry.ts';
import { Repository } from './repository.ts';
import { RetryAfter } from './retry-after.ts';
import { checkIdentity, type SignaturePolicy } from './signatures/policy.ts';
import { SignatureError } from './signatures/signature-error.ts';
import type { RemoteSource } from './source.ts';
import { TrustStore } from './trust-store.ts';
import { WebClient, type WebOptions } from './web.ts';

export interface PullOptions {
  helm: HelmBinary;
  /** Supplies the variables for proxies and certificate authorities. */
  environment: NodeJS.ProcessEnv;
  readCredentials: SecretReader;
  source: Exclude<ChartSource, { path: string }>;
  /** The watch's `chartVersion`. */
  range?: VersionRange;
  /** The name of the Secret with the credentials for the source. */
  chartCredentials?: string;
  /** If the watch has `verify`. */
  policy?: SignaturePolicy;
  cache: ChartCache;
  signal?: AbortSignal;
}

/** Lists the versions of one chart in a repository or registry, and downloads them into the chart cache. */
export class Puller {
  private readonly source: RemoteSource;
  /** Whether the OCI reference has a tag or digest. It then selects exactly that chart, even if it is a prerelease. */
  private readonly hasTagOrDigest: boolean;
  /** The tag in the OCI reference, if it is a version and no digest overrides it. */
  private readonly taggedVersion?: string;
  private readonly webOptions: WebOptions;
  private readonly yieldIfDue = timeSlices();
  private listing?: { versions: string[]; web: WebClient };

  constructor(private readonly options: PullOptions) {
    const { source, environment, signal } = options;
    this.webOptions = { environment, signal, trustStore: new TrustStore(environment), retryAfter: new RetryAfter() };
    const reference = source.type === 'oci' ? parseOciReference(source.reference) : undefined;
    this.source = source.type === 'oci' ? new Registry(source.reference) : new Repository(source.url, source.name);
    this.hasTagOrDigest = (reference?.tag ?? reference?.digest) !== undefined;
    const tag = reference?.tag?.replaceAll('_', '+');
    if (tag !== undefined && !reference?.digest && isFullVersion(tag)) this.taggedVersion = tag;
  }

  get name(): string {
    return this.source.name;
  }

  /** Fetches the list of versions. The credentials are read each time, so that rotating them needs no restart. */
  async list(): Promise<void> {
    const web = new WebClient(await this.credentials(), this.webOptions);
    this.listing = { versions: await this.source.versions(web), web };
  }

  /**
   * Picks the newest listed version that matches the watch's range and `pin`, a resource's own version or range.
   * With `below`, it picks only among older versions than that. Returns undefined until `list` has succeeded once.
   */
  async pick(
    pin?: string,
    { below, ignoresRange }: { below?: string; ignoresRange?: boolean } = {},
  ): Promise<string | VersionError | undefined> {
    if (!this.listing) return undefined;
    const { versions } = this.listing;
    const range =
      (ignoresRange ? undefined : this.options.range) ??
      (this.hasTagOrDigest ? parseRange(versions[0] ?? '') : undefined);
    const areTags = this.options.source.type === 'oci' && !this.hasTagOrDigest;
    // A tag such as a commit hash or a date may look like a very high version. As in Helm, it must be named exactly.
    const isVersion = (version: string): boolean =>
      !areTags || isFullVersion(version) || version === pin || version === range?.text;
    const limit = parseVersion(below ?? '');
    const isOlder = (version: string): boolean => !limit || parseVersion(version)?.compare(limit) === -1;
    const isCandidate = (version: string): boolean => isVersion(version) && isOlder(version);
    return pickVersionInSteps(versions, { pin, range, source: this.name, isCandidate, yieldIfDue: this.yieldIfDue });
  }

  isListed(version: string): boolean {
    return this.listing?.versions.includes(version) ?? false;
  }

  /** Downloads and validates a version, unless it is cached. Returns undefined if the source does not have it. */
  async pull(version: string): Promise<Ready | undefined> {
    const { cache, policy } = this.options;
    try {
      const download = this.listing && (await this.source.locate(this.listing.web, version));
      if (!download) return undefined;
      const { origin } = download;
      if (!policy) return await cache.once(origin, async () => this.unpack(origin, await download.read()));
      const ready =
        cache.from(origin).find(({ chart }) => policy.trusts(chart)) ??
        (await policy.admit(download, (archive) => this.unpack(origin, archive)));
      checkIdentity(ready.chart, { name: this.source.chart, version: this.taggedVersion ?? version });
      return ready;
    } catch (cause) {
      const message = `cannot use version ${version} of ${this.name}: ${messageOf(cause)}`;
      throw cause instanceof SignatureError ? new SignatureError(message, { cause }) : new Error(message, { cause });
    }
  }

  /** Lists the versions and downloads the newest in the range, for commands that need the chart only once. */
  async pullNewest(): Promise<Chart> {
    await this.list();
    const picked = await this.pick();
    if (typeof picked !== 'string') throw new Error(picked?.message);
    const ready = await this.pull(picked);
    if (!ready) throw new Error(`${this.name} has no version ${picked}`);
    return ready.chart;
  }

  private unpack(origin: string, archive: Buffer): Promise<Ready> {
    const { cache, helm } = this.options;
    return cache.add(
      origin,
      (limits) => readArchive([archive], limits),
      (snapshot) => checkWithHelm(helm, snapshot),
    );
  }

  private async credentials(): Promise<Credentials> {
    const { chartCredentials, readCredentials } = this.options;
    if (chartCredentials === undefined) return {};
    try {
      return credentialsIn(await readCredentials(chartCredentials), this.source.host);
    } catch (cause) {
      throw new Error(`cannot use the Secret ${chartCredentials}: ${messageOf(cause)}`, { cause });
    }
  }
}
