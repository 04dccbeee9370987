// The store folder keeps the charts and watch values that releases still run in Secrets of the operator's namespace. A
// new operator image holds only the newest chart. Without the store, a release that a rollout has not reached could not be
// edited after a restart.

import { RECORD_LABELS } from '../../api/labels.ts';
import { backoffDelay } from '../../formats/backoff.ts';
import { messageOf } from '../../formats/errors.ts';
import { digestOf } from '../../formats/json.ts';
import { inputsInUse } from '../../helm/history.ts';
import type { RecordStore } from '../../helm/records.ts';
import type { Inputs } from '../../helm/revision.ts';
import type { WatchInputs } from '../../release/desired.ts';
import type { Watch } from '../../watches/watch.ts';
import type { PreparedWatch } from '../prepare-watch.ts';
import {
  chartSourceOf,
  FILE_ANNOTATIONS,
  fileNameOf,
  isEmptyValues,
  signersOf,
  StoredInputs,
  type StoredFile,
  type StoredInputsOptions,
} from './stored-inputs.ts';
import { encodeWatchValues } from './values-file.ts';

const MAX_CHART_BYTES = 32 * 1024 * 1024;
const ERROR_BACKOFF = { initial: 5000, max: 600_000 };
/** How many earlier watch values stay in memory although no release uses them. */
const UNUSED_VALUES_KEPT = 10;

interface InputStoreOptions extends StoredInputsOptions {
  /** The namespaces that the operator watches. Empty for all. */
  namespaces: string[];
  records: RecordStore;
  /** Nothing is deleted until every release has said what it uses. */
  hasSeenAllReleases: () => boolean;
}

/** Saves the charts and watch values that the releases of one watch use, and deletes those that none uses any more. */
export class InputStore {
  private readonly stored: StoredInputs;
  private readonly scope: string;
  private watch?: Watch;
  /** The digests of charts and of watch values that each resource uses, and how many resources use each digest. */
  private readonly uses = new Map<string, string[]>();
  private readonly userCounts = new Map<string, number>();
  /** Stored digests that none of our releases uses, but another operator's does. Emptied when ours stop using one. */
  private readonly usedByOthers = new Set<string>();
  /** The keys of the resources that pin a version. */
  private readonly pinned = new Set<string>();
  private readonly tooLarge = new Set<string>();
  private syncing?: Promise<void>;
  private errors = { count: 0, retryAt: 0 };

  constructor(private readonly options: InputStoreOptions) {
    this.stored = new StoredInputs(options);
    this.scope = digestOf([options.id, options.namespaces.toSorted()]).slice(0, 8);
  }

  load(): Promise<void> {
    return this.stored.load();
  }

  watchInputsOf(prepared: PreparedWatch): WatchInputs {
    return this.stored.watchInputsOf(prepared);
  }

  setWatch({ watch, values }: PreparedWatch): void {
    this.watch = watch;
    const known = this.stored.values;
    const unused = [...known.keys()].filter((digest) => !this.userCounts.has(digest));
    for (const digest of unused.slice(0, -UNUSED_VALUES_KEPT)) known.delete(digest);
    known.set(values.digest, values);
  }

  /** Says what one resource's release uses now. Saving and deleting happen in the background. */
  setInUse(key: string, inputs: Inputs[], isPinned = false): void {
    if (isPinned) this.pinned.add(key);
    else this.pinned.delete(key);
    const digests = [...new Set(inputs.flatMap(({ chart, watchValues }) => [chart, watchValues]))];
    for (const digest of digests) this.count(digest, +1);
    for (const digest of this.uses.get(key) ?? []) this.count(digest, -1);
    if (digests.length > 0) this.uses.set(key, digests);
    else this.uses.delete(key);
    if (!this.syncing && this.needsSync()) this.syncing = this.sync().finally(() => (this.syncing = undefined));
  }

  /** Resolves when all that is in use has been saved, or saving has failed. It never rejects. */
  async whenSaved(): Promise<void> {
    if (this.unsaved().length > 0) await this.syncing;
  }

  private count(digest: string, change: number): void {
    const count = (this.userCounts.get(digest) ?? 0) + change;
    if (count > 0) return void this.userCounts.set(digest, count);
    this.userCounts.delete(digest);
    this.usedByOthers.clear();
  }

  private needsSync(): boolean {
    return Date.now() >= this.errors.retryAt && this.unsaved().length + this.unused().length > 0;
  }

  private ownFiles(): StoredFile[] {
    return this.stored.files.filter(({ scope }) => scope === this.scope);
  }

  /** The digests that are in use and at hand, but not stored. Watch values matter only where a release can stay behind. */
  private unsaved(): string[] {
    // A chart is saved again once a further key is known to have signed it, so that a restart does not lose that.
    const hasAllSigners = (file: StoredFile): boolean =>
      this.signersToSave(file.digest).every((id) => signersOf(file).includes(id));
    const saved = new Set(
      this.ownFiles().flatMap((file) => (file.isComplete && hasAllSigners(file) ? file.digest : [])),
    );
    const mayStayBehind = !!this.watch?.rollout || !!this.watch?.upgrades.length || this.pinned.size > 0;
    const isValuesToSave = (digest: string): boolean =>
      mayStayBehind && this.stored.values.has(digest) && !isEmptyValues(digest);
    return [...this.userCounts.keys()]
      .filter((digest) => !saved.has(digest) && !this.tooLarge.has(digest))
      .filter((digest) => this.options.library.find(digest) ?? isValuesToSave(digest));
  }

  private signersToSave(digest: string): string[] {
    return this.watch?.verify ? this.options.library.signers.of(digest) : [];
  }

  private unused(): StoredFile[] {
    if (!this.options.hasSeenAllReleases()) return [];
    return this.ownFiles().filter(({ digest }) => !this.userCounts.has(digest) && !this.usedByOthers.has(digest));
  }

  /** A failure is logged once, and tried again by a later reconcile. Releases are deployed regardless. */
  private async sync(): Promise<void> {
    try {
      do {
        await this.stored.refresh();
        for (const digest of this.unsaved()) await this.save(digest);
        await this.deleteUnused();
      } while (this.needsSync());
      this.errors = { count: 0, retryAt: 0 };
    } catch (error) {
      const { id, log, operatorNamespace } = this.options;
      const count = this.errors.count + 1;
      this.errors = { count, retryAt: Date.now() + backoffDelay(ERROR_BACKOFF, count) };
      const message = `Cannot store the charts of ${id} in Secrets of namespace ${operatorNamespace}. After a restart, a release on an earlier chart may have to wait for its upgrade before it can be edited`;
      log[count === 1 ? 'warn' : 'debug']({ error: messageOf(error) }, message);
    }
  }

  private async save(digest: string): Promise<void> {
    const { stored, scope, watch } = this;
    const { library, log } = this.options;
    const chart = library.find(digest);
    const values = stored.values.get(digest);
    const content = chart ? await library.exportArchive(chart) : values && encodeWatchValues(values);
    if (!content || !watch) return;
    if (content.length > MAX_CHART_BYTES) {
      this.tooLarge.add(digest);
      return log.warn(
        `Chart ${chart?.name} ${chart?.version} is not stored in the cluster, because it is larger than 32 MiB compressed`,
      );
    }
    // Another version of Node may compress differently, so the parts of an interrupted write cannot be reused.
    for (const partial of this.ownFiles().filter((file) => file.digest === digest)) await this.delete(partial);
    const id = { type: chart ? 'chart' : 'values', digest, scope } as const;
    const signers = this.signersToSave(digest).join(',');
    const details = chart && {
      [FILE_ANNOTATIONS.version]: chart.version,
      [FILE_ANNOTATIONS.source]: chartSourceOf(watch),
      ...(signers && { [FILE_ANNOTATIONS.signers]: signers }),
    };
    stored.files.push({ ...(await stored.secrets.write(fileNameOf(id), content, details ?? {})), ...id });
  }

  /** Operators that split a kind by selector share these files, so the release records have the last word. */
  private async deleteUnused(): Promise<void> {
    if (this.unused().length === 0 || !this.watch) return;
    const { records, namespaces } = this.options;
    const histories = await records.histories({ [RECORD_LABELS.ownerKind]: this.watch.kind }, namespaces);
    const needed = new Set(histories.flatMap(inputsInUse).flatMap(({ chart, watchValues }) => [chart, watchValues]));
    for (const file of this.unused()) {
      if (needed.has(file.digest)) this.usedByOthers.add(file.digest);
      else await this.delete(file);
    }
  }

  private async delete(file: StoredFile): Promise<void> {
    this.stored.files = this.stored.files.filter((other) => other !== file);
    await this.stored.secrets.delete(file);
  }
}
