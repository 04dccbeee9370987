// src/charts/remote downloads charts from Helm repositories and OCI registries, without running helm for the download.
// This file polls a source for new versions, and puller.ts downloads them. The folder is loaded only when a watch has a
// remote chart.

import type { Logger } from 'pino';
import { messageOf } from '../../formats/errors.ts';
import { isFullVersion } from '../../formats/version-range.ts';
import type { VerifyPolicy } from '../../watches/watch.ts';
import type { CacheUser, Ready } from '../cache.ts';
import type { Chart, ChartChoice, ChartFeed } from '../chart.ts';
import { MAX_PINS, checkPin } from '../pins.ts';
import type { Signers } from '../signers.ts';
import { Puller, type PullOptions } from './puller.ts';
import { PollSchedule } from './schedule.ts';
import { SignaturePolicy } from './signatures/policy.ts';
import { SignatureError } from './signatures/signature-error.ts';

interface RemoteFeedOptions extends Omit<PullOptions, 'policy'> {
  pollPeriod: number;
  verify?: VerifyPolicy;
  signers: Signers;
  log: Logger;
  onChange: () => void;
}

/**
 * A request for a chart, whose result is refreshed at each poll. With neither `pin` nor `recall`, it asks for the
 * newest chart in the watch's range.
 */
interface Lookup {
  /** The version or range in a resource's chart-version annotation. */
  pin?: string;
  /** `pin` comes from the watch, and may lie outside its range. */
  ignoresRange?: boolean;
  /** The exact chart that an existing release was made from. */
  recall?: { digest: string; version: string };
  result: ChartChoice;
  requestedAt: number;
}

const LOADING: ChartChoice = { state: 'loading' };
/** A lookup that has not been requested for this long stops protecting its chart from eviction. */
const LOOKUP_TTL_MS = 3_600_000;
/** How many older versions are tried when the newest one is not validly signed. Each costs requests at every poll. */
const MAX_OLDER_VERSIONS = 10;

/**
 * Provides the charts of a watch whose chart is in a repository or registry, and polls that source for new versions.
 * Lookups return at once from memory, and `onChange` is called when a result changes. If the source fails, the charts
 * that were already downloaded stay in use. With `verify`, no lookup returns a chart that a trusted key has not signed.
 */
export class RemoteFeed implements ChartFeed, CacheUser {
  /** Why the last poll could not list the versions or download the newest one. */
  problem: string | undefined;
  newestVersion: string | undefined;
  private readonly newest: Lookup = { result: LOADING, requestedAt: Infinity };
  private readonly lookups = new Map<string, Lookup>();
  private readonly recalled = new Set<string>();
  /** The result of each version's download since the versions were last listed. Undefined means it does not exist. */
  private readonly pulled = new Map<string, Ready | Error | undefined>();
  private readonly stopped = new AbortController();
  private readonly policy?: SignaturePolicy;
  private readonly puller: Puller;
  private readonly schedule: PollSchedule;
  private listError?: Error;

  constructor(private readonly options: RemoteFeedOptions) {
    const shared = { ...options, signal: this.stopped.signal };
    const onKeysChange = (): void => this.forgetUntrusted();
    this.policy = options.verify && new SignaturePolicy({ ...shared, ...options.verify, onKeysChange });
    this.puller = new Puller({ ...shared, policy: this.policy });
    this.schedule = new PollSchedule(options.pollPeriod, (isPoll) => this.refresh(isPoll));
    options.cache.users.add(this);
  }

  /** The newest chart in the watch's range that also matches `pin`, if one is given. */
  choose(pin?: string): ChartChoice {
    if (pin === undefined) return this.newest.result;
    return this.lookUp(`pin ${pin}`, () => ({
      pin,
      result: checkPin(pin, this.options.range) ?? this.alreadyPulled(pin),
    }));
  }

  chooseAny(range: string): ChartChoice {
    return this.lookUp(`any ${range}`, () => ({ pin: range, ignoresRange: true, result: LOADING }));
  }

  /**
   * The exact chart that a release was made from. If it is not cached, or its signature has not been checked, it is
   * downloaded again in the background.
   */
  recall({ digest, version }: { digest: string; version: string }): ChartChoice {
    const ready = this.options.cache.recall(digest);
    if (!ready || this.isUntrusted(ready))
      return this.lookUp(`digest ${digest}`, () => ({ recall: { digest, version }, result: LOADING }));
    this.recalled.add(digest);
    return ready;
  }

  use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result> {
    return this.options.cache.use(chart, work);
  }

  stop(): void {
    this.stopped.abort();
    this.schedule.stop();
    this.options.cache.release(this);
  }

  /** The charts that the cache must not evict. */
  held(): Chart[] {
    const recent = [this.newest, ...this.lookups.values()].filter(
      ({ requestedAt }) => Date.now() - requestedAt < LOOKUP_TTL_MS,
    );
    return recent.flatMap(({ result }) => ('chart' in result ? result.chart : []));
  }

  onEvicted(chart: Chart): void {
    let changed = this.recalled.delete(chart.digest);
    for (const [version, outcome] of this.pulled)
      if (outcome && 'chart' in outcome && outcome.chart === chart) this.pulled.delete(version);
    for (const [key, { result }] of this.lookups) {
      if ('chart' in result && result.chart === chart) changed = this.lookups.delete(key);
    }
    if (changed) this.options.onChange();
  }

  /** Returns the current result of a lookup. A new lookup is registered, and resolved in the background. */
  private lookUp(key: string, create: () => Omit<Lookup, 'requestedAt'>): ChartChoice {
    const known = this.lookups.get(key);
    const lookup = known ?? { ...create(), requestedAt: 0 };
    lookup.requestedAt = Date.now();
    // Reinserting the key keeps the map in order of use, so that the least recently used lookup is dropped first.
    this.lookups.delete(key);
    this.lookups.set(key, lookup);
    if (this.lookups.size > MAX_PINS) this.lookups.delete(this.lookups.keys().next().value as string);
    if (!known && lookup.result === LOADING) this.schedule.runNow();
    return lookup.result;
  }

  private isUntrusted(choice: ChartChoice): boolean {
    return 'chart' in choice && this.policy?.trusts(choice.chart) === false;
  }

  /** Called at the start of a poll, so that a removed key has its effect even if the source is down. */
  private forgetUntrusted(): void {
    this.pulled.clear();
    for (const lookup of [this.newest, ...this.lookups.values()])
      if (this.isUntrusted(lookup.result)) lookup.result = LOADING;
    if (!this.stopped.signal.aborted) this.options.onChange();
  }

  /** A pin that is a range needs a search of all versions, which is left to the background. */
  private alreadyPulled(pin: string): ChartChoice {
    const outcome = isFullVersion(pin) && this.puller.isListed(pin) ? this.pulled.get(pin) : undefined;
    return outcome && 'chart' in outcome ? outcome : LOADING;
  }

  /**
   * Updates the lookups, and resolves to whether the source had no errors. A poll lists the versions and updates every
   * lookup. A run between polls only resolves new lookups, from the versions that were last listed.
   */
  private async refresh(isPoll: boolean): Promise<boolean> {
    if (isPoll) {
      this.listError = await this.list();
      const outcome = await this.resolve(this.newest);
      const problem = (this.listError ?? (outcome instanceof Error ? outcome : undefined))?.message;
      const usable = await this.orOlderSigned(this.newest, outcome);
      if (this.stopped.signal.aborted) return true;
      const changed = this.storeResult(this.newest, usable);
      const picked = await this.puller.pick(undefined, { ignoresRange: true });
      const before = this.newestVersion;
      this.newestVersion = typeof picked === 'string' ? picked : undefined;
      if (changed || problem !== this.problem || before !== this.newestVersion) this.reportPoll(problem);
    }
    for (const lookup of [...this.lookups.values()]) {
      if (!isPoll && lookup.result !== LOADING) continue;
      const outcome = await this.orOlderSigned(lookup, await this.resolve(lookup));
      if (this.stopped.signal.aborted) return true;
      if (this.storeResult(lookup, outcome)) this.options.onChange();
      // The version may have been published since the last listing.
      if (!isPoll && lookup.result.state !== 'ready') this.schedule.pollSoon();
    }
    return !this.listError && ![...this.pulled.values()].some((outcome) => outcome instanceof Error);
  }

  /** Reads the keys and lists the versions. Resolves with the error if either fails. */
  private async list(): Promise<Error | undefined> {
    try {
      await this.policy?.readKeys();
      await this.puller.list();
      this.pulled.clear();
      return undefined;
    } catch (error) {
      return error as Error;
    }
  }

  /** Finds the chart for one lookup, and downloads it if necessary. */
  private async resolve({ pin, ignoresRange, recall, result }: Lookup): Promise<ChartChoice | Error> {
    const pinError = pin === undefined || ignoresRange ? undefined : checkPin(pin, this.options.range);
    if (pinError) return pinError;
    if (result.state === 'ready' && (recall || this.listError)) return result;
    const version = recall?.version ?? (await this.puller.pick(pin, { ignoresRange }));
    if (typeof version !== 'string') return this.listError ?? version ?? LOADING;
    const outcome = await this.pullOnce(version);
    if (!outcome)
      return this.listError ?? { state: 'unavailable', message: `${this.puller.name} has no version ${version}` };
    if (outcome instanceof Error || !recall || outcome.chart.digest === recall.digest) return outcome;
    return {
      state: 'unavailable',
      message: `version ${version} of ${this.puller.name} was republished with different files`,
    };
  }

  /**
   * If `outcome` is that the newest version is not validly signed, this looks for the newest one that is. The last good
   * version would otherwise stay in use only until a restart.
   */
  private async orOlderSigned(
    { pin, ignoresRange, recall, result }: Lookup,
    outcome: ChartChoice | Error,
  ): Promise<ChartChoice | Error> {
    if (recall || !(outcome instanceof SignatureError)) return outcome;
    let version = await this.puller.pick(pin, { ignoresRange });
    for (let tries = 0; tries < MAX_OLDER_VERSIONS && typeof version === 'string'; tries++) {
      // The version in use has been republished without a valid signature. Its signed files stay in use.
      if ('chart' in result && result.chart.version === version) return outcome;
      version = await this.puller.pick(pin, { below: version, ignoresRange });
      const older = typeof version === 'string' ? await this.pullOnce(version) : undefined;
      if (!(older instanceof SignatureError)) return older && 'chart' in older ? older : outcome;
    }
    return outcome;
  }

  private async pullOnce(version: string): Promise<Ready | Error | undefined> {
    if (!this.pulled.has(version))
      this.pulled.set(version, await this.puller.pull(version).catch((error: Error) => error));
    return this.pulled.get(version);
  }

  /** Stores a lookup's result, and returns whether it changed. An error never replaces a chart that is ready. */
  private storeResult(lookup: Lookup, outcome: ChartChoice | Error): boolean {
    const before = lookup.result;
    if (outcome instanceof Error && before.state === 'ready') return false;
    const after: ChartChoice =
      outcome instanceof Error ? { state: 'unavailable', message: messageOf(outcome) } : outcome;
    const sameMessage = 'message' in before && 'message' in after && before.message === after.message;
    if (after === before || sameMessage) return false;
    // Releases still use the chart that is being replaced, so this marks it to be evicted last.
    if ('chart' in before) this.options.cache.recall(before.chart.digest);
    lookup.result = after;
    return true;
  }

  /** Logs the outcome of a poll, and calls `onChange`. */
  private reportPoll(problem: string | undefined): void {
    const { log, onChange } = this.options;
    const { result } = this.newest;
    this.problem = problem;
    if (problem !== undefined) log.warn(problem);
    else if (!('chart' in result)) log.warn('message' in result ? result.message : '');
    else log.info({ version: result.chart.version, digest: result.chart.digest }, `Using ${this.puller.name}`);
    onChange();
  }
}
