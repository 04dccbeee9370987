import { messageOf } from '../../formats/errors.ts';
import { parseOciReference } from '../../formats/oci-reference.ts';
import { parseRange, type VersionRange } from '../../formats/version-range.ts';
import type { ChartSource } from '../../watches/watch.ts';
import { readArchive } from '../archive.ts';
import type { ChartCache, Ready } from '../cache.ts';
import type { Chart } from '../chart.ts';
import { checkWithHelm } from '../helm-check.ts';
import type { LibraryOptions } from '../library.ts';
import { pickVersion, type Refusal } from '../pins.ts';
import { credentialsIn, type Credentials } from './credentials.ts';
import { Registry } from './registry.ts';
import { Repository } from './repository.ts';
import type { RemoteSource } from './source.ts';
import { WebClient } from './web.ts';

export interface PullOptions extends Pick<LibraryOptions, 'helm' | 'environment' | 'readCredentials'> {
  source: Exclude<ChartSource, { path: string }>;
  range?: VersionRange;
  chartCredentials?: string;
  cache: ChartCache;
  signal?: AbortSignal;
}

/** Brings the versions of one remote chart into the cache. */
export class Puller {
  private readonly source: RemoteSource;
  /** A reference with a tag or digest means that very chart, even a prerelease. */
  private readonly fixed: boolean;
  private listing?: { versions: string[]; web: WebClient };

  constructor(private readonly options: PullOptions) {
    const { source } = options;
    const reference = source.type === 'oci' ? parseOciReference(source.reference) : undefined;
    this.source = source.type === 'oci' ? new Registry(source.reference) : new Repository(source.url, source.name);
    this.fixed = (reference?.tag ?? reference?.digest) !== undefined;
  }

  get name(): string {
    return this.source.name;
  }

  /** Asks the source what it has. The Secret is read each time, so a rotation needs no restart. */
  async list(): Promise<void> {
    const web = new WebClient(await this.credentials(), this.options.environment, this.options.signal);
    this.listing = { versions: await this.source.versions(web), web };
  }

  /** By the last listing, or undefined before the first. */
  pick(pin?: string): string | Refusal | undefined {
    if (!this.listing) return undefined;
    const { versions } = this.listing;
    const range = this.options.range ?? (this.fixed ? parseRange(versions[0] ?? '') : undefined);
    return pickVersion(versions, { pin, range, source: this.name });
  }

  /** Undefined when the source does not have the version. */
  async pull(version: string): Promise<Ready | undefined> {
    const { cache, helm } = this.options;
    try {
      const download = this.listing && (await this.source.locate(this.listing.web, version));
      if (!download) return undefined;
      return await cache.once(download.origin, async () => {
        const archive = await download.read();
        return cache.add(
          download.origin,
          (limits) => readArchive([archive], limits),
          (snapshot) => checkWithHelm(helm, snapshot),
        );
      });
    } catch (cause) {
      throw new Error(`cannot use version ${version} of ${this.name}: ${messageOf(cause)}`, { cause });
    }
  }

  async pullNewest(): Promise<Chart> {
    await this.list();
    const picked = this.pick();
    if (typeof picked !== 'string') throw new Error(picked?.message);
    const ready = await this.pull(picked);
    if (!ready) throw new Error(`${this.name} has no version ${picked}`);
    return ready.chart;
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
