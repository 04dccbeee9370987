import { createReadStream } from 'node:fs';
import { messageOf } from '../formats/errors.ts';
import type { VersionRange } from '../formats/version-range.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { surveyFile, type Survey } from '../watches/follow-files.ts';
import type { ChartSource } from '../watches/watch.ts';
import { readArchive } from './archive.ts';
import type { ChartCache, Ready } from './cache.ts';
import { readFolder, surveyFolder } from './folder.ts';
import { checkWithHelm } from './helm-check.ts';
import type { ChartReader, Snapshot } from './snapshot.ts';

export interface LocalOptions {
  source: Extract<ChartSource, { path: string }>;
  range?: VersionRange;
  cache: ChartCache;
  helm: HelmBinary;
}

/** A folder or archive on disk. */
export class LocalSource {
  private sizes = new Map<string, number>();

  constructor(private readonly options: LocalOptions) {}

  survey(): Promise<Survey> {
    const { type, path } = this.options.source;
    return type === 'folder' ? surveyFolder(path) : surveyFile(path);
  }

  /** The chart as it stood at `stamp`, or undefined when it has changed since, and so may have been read torn. */
  async read(stamp: string): Promise<Ready | undefined> {
    const { source, cache, helm } = this.options;
    const folder = source.type === 'folder' ? source.path : undefined;
    const files: ChartReader = (limits) =>
      folder === undefined ? readArchive(createReadStream(source.path), limits) : readFolder(folder, limits);
    const moved = async (): Promise<boolean> => (await this.survey()).stamp !== stamp;
    try {
      return await cache.add(source.path, files, async (snapshot, known) => {
        this.checkEdit(snapshot);
        if (!known) await checkWithHelm(helm, snapshot, folder);
        if (await moved()) throw new Error('it changed while it was read');
        this.sizes = snapshot.sizes;
      });
    } catch (cause) {
      if (await moved()) return undefined;
      throw new Error(`cannot use the chart at ${source.path}: ${messageOf(cause)}`, { cause });
    }
  }

  async readSteady(): Promise<{ ready: Ready; stamp: string }> {
    for (let attempt = 0; attempt < 10; attempt += 1) {
      const { stamp } = await this.survey();
      const ready = await this.read(stamp);
      if (ready) return { ready, stamp };
    }
    throw new Error(`cannot use the chart at ${this.options.source.path}: its files keep changing`);
  }

  private checkEdit({ chart, sizes }: Snapshot): void {
    const { range, source } = this.options;
    if (range && !range.includes(chart.version)) {
      throw new Error(`its version ${chart.version} is outside chartVersion ${range.text}`);
    }
    // Helm accepts an empty template, and would delete the objects that it made.
    const emptied = [...sizes].find(([name, size]) => size === 0 && this.sizes.get(name));
    if (emptied && source.type === 'folder') {
      throw new Error(
        `${emptied[0]} was emptied, like a half-written file; if that is meant, delete it or leave a comment`,
      );
    }
  }
}
