import { parseDocument } from 'yaml';
import type { IndexScanner } from './index-file.ts';

const KEY = /^(["']?)([^\s"']+)\1\s*:(?:\s|$)/;
const DASH = /^-(\s|$)/;
const NEEDED_KEYS = ['version', 'urls', 'digest'];

/** Follows indentation down to the chart's list, and hands the parser only the few lines of each entry that matter. */
export class YamlIndexScanner implements IndexScanner {
  isIndex = false;
  done = false;
  private place: 'top' | 'entries' | 'chart' = 'top';
  private partialLine = '';
  private chartIndent?: number;
  private dashIndent?: number;
  private keyIndent?: number;
  private keeping = false;
  /** In `{…}` and `[…]` indentation means nothing, so every line is kept. */
  private flow = false;
  private entry: string[] = [];
  private entrySize = 0;
  private readonly found: unknown[] = [];

  constructor(private readonly chart: string) {}

  get pending(): number {
    return this.partialLine.length + this.entrySize;
  }

  scan(text: string): unknown[] {
    const lines = (this.partialLine + text).split('\n');
    this.partialLine = lines.pop() ?? '';
    for (const line of lines) if (!this.done) this.readLine(line);
    return this.found.splice(0);
  }

  finish(): unknown[] {
    this.readLine(this.partialLine);
    this.closeEntry();
    return this.found.splice(0);
  }

  private readLine(line: string): void {
    const indent = line.search(/\S/);
    if (indent < 0 || line[indent] === '#') return;
    if (this.place === 'chart') return this.readChartLine(line, indent);
    if (indent === 0) {
      this.place = KEY.exec(line)?.[2] === 'entries' ? 'entries' : 'top';
      this.isIndex ||= this.place === 'entries';
    } else if (this.place === 'entries' && indent === (this.chartIndent ??= indent)) {
      const [key = '', , name] = KEY.exec(line.slice(indent)) ?? [];
      if (name !== this.chart) return;
      this.place = 'chart';
      const inline = line.slice(indent + key.length);
      this.flow = inline.trimStart().startsWith('[');
      if (this.flow) this.keep(inline);
    }
  }

  private readChartLine(line: string, indent: number): void {
    const dashed = DASH.test(line.slice(indent, indent + 2));
    if (indent < (this.chartIndent ?? 0) || (indent === this.chartIndent && !dashed && line[indent] !== ']')) {
      this.closeEntry();
      this.done = true;
    } else if (dashed && indent === (this.dashIndent ??= indent)) {
      this.closeEntry();
      this.readLine(line.replace('-', ' '));
    } else {
      if (this.keyIndent === undefined) this.flow ||= line[indent] === '{' || line[indent] === '[';
      this.keyIndent ??= indent;
      if (indent === this.keyIndent && !dashed)
        this.keeping = NEEDED_KEYS.includes(KEY.exec(line.slice(indent))?.[2] ?? '');
      if (this.keeping || this.flow) this.keep(line);
    }
  }

  private keep(line: string): void {
    this.entry.push(line);
    this.entrySize += line.length;
  }

  private closeEntry(): void {
    const document = parseDocument([...this.entry, ''].join('\n'), {
      schema: 'failsafe',
      uniqueKeys: false,
      logLevel: 'error',
    });
    if (document.errors.length === 0) this.found.push(...[document.toJS() as unknown].flat());
    this.entry = [];
    this.entrySize = 0;
    this.keyIndent = undefined;
    this.flow = false;
  }
}
