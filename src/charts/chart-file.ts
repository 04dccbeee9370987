export interface ChartFile {
  /** From the chart's root, with forward slashes. */
  name: string;
  data: Buffer;
}

const MIB = 1024 * 1024;

/** Helm's own limit on an unpacked chart. */
export const LARGEST_CHART = 100 * MIB;
/** Each file passes through memory. Newer versions of Helm stop at 5 MiB. */
const LARGEST_FILE = 20 * MIB;
const MOST_FILES = 20_000;

/** Counts the files and folders of one chart, packed subcharts included, before each is read. */
export class ChartLimits {
  private bytes = 0;
  private files = 0;

  admit(name: string, size: number): void {
    this.bytes += size;
    this.files += 1;
    if (size > LARGEST_FILE) throw new Error(`${name} is larger than ${LARGEST_FILE / MIB} MiB`);
    if (this.bytes > LARGEST_CHART) throw new Error(`it unpacks to more than ${LARGEST_CHART / MIB} MiB`);
    if (this.files > MOST_FILES) throw new Error(`it has more than ${MOST_FILES} files`);
  }
}
