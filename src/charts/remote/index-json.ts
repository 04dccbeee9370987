import type { IndexScanner } from './index-file.ts';

/** `{ "entries": { "chart": [ {` */
const ENTRY_DEPTH = 4;
const LONGEST_KEY = 300;

/** Counts brackets down to the chart's list, and parses one entry at a time. `helm repo index --json` writes this form. */
export class JsonIndexScanner implements IndexScanner {
  isIndex = false;
  done = false;
  private depth = 0;
  private inString = false;
  private escaped = false;
  /** The last string at depths 1 and 2, which is the key of whatever opens next. */
  private readonly keys = ['', '', ''];
  private entry?: string;

  constructor(private readonly chart: string) {}

  get pending(): number {
    return this.entry?.length ?? 0;
  }

  scan(text: string): unknown[] {
    const found: unknown[] = [];
    let start = 0;
    for (let at = 0; at < text.length && !this.done; at += 1) {
      const character = text.charAt(at);
      if (this.inString) this.readInString(character);
      else if (character === '"') {
        this.inString = true;
        if (this.depth <= 2) this.keys[this.depth] = '';
      } else if (character === '{' || character === '[') {
        this.depth += 1;
        this.isIndex ||= this.depth === 2 && this.keys[1] === 'entries';
        if (this.depth === ENTRY_DEPTH && this.inChart()) [this.entry, start] = ['', at];
      } else if (character === '}' || character === ']') {
        if (this.depth === ENTRY_DEPTH && this.entry !== undefined) {
          found.push(JSON.parse(this.entry + text.slice(start, at + 1)));
          this.entry = undefined;
        }
        this.done = this.depth === ENTRY_DEPTH - 1 && this.inChart();
        this.depth -= 1;
      }
    }
    if (this.entry !== undefined) this.entry += text.slice(start);
    return found;
  }

  finish(): unknown[] {
    if (this.depth > 0) throw new Error('index.yaml ends in the middle');
    return [];
  }

  private inChart(): boolean {
    return this.keys[1] === 'entries' && this.keys[2] === this.chart;
  }

  private readInString(character: string): void {
    this.inString = this.escaped || character !== '"';
    this.escaped = !this.escaped && character === '\\';
    if (!this.inString || this.depth > 2) return;
    const key = this.keys[this.depth] ?? '';
    if (key.length < LONGEST_KEY) this.keys[this.depth] = key + character;
  }
}
