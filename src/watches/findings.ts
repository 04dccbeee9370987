import { toDottedPath, toPointer, type JsonPath } from '../formats/json.ts';

interface Finding {
  line: number;
  cause: string;
}

/** What is wrong with a watches file, and on which line. Paths start with the index of the watch. */
export class Findings {
  private readonly faults: Finding[] = [];
  private readonly cautions: Finding[] = [];
  private readonly lines = new Map<string, number>();

  constructor(
    private readonly file: string,
    private readonly strict: boolean,
  ) {}

  place(path: JsonPath, line: number): void {
    this.lines.set(toPointer(path), line);
  }

  /** For a key that is missing, the line of the map that lacks it. */
  lineOf(path: JsonPath): number {
    return this.lines.get(toPointer(path)) ?? (path.length > 0 ? this.lineOf(path.slice(0, -1)) : 1);
  }

  fault(where: JsonPath | number, cause: string): void {
    this.faults.push(this.finding(where, cause));
  }

  warn(where: JsonPath | number, cause: string): void {
    this.cautions.push(this.finding(where, cause));
  }

  /** Something that Operator SDK passes over in silence, so only a strict load may refuse it. */
  doubt(where: JsonPath | number, cause: string): void {
    (this.strict ? this.faults : this.cautions).push(this.finding(where, cause));
  }

  /** The warnings, or one error with every fault. Warnings join it, since a misspelt key often explains a missing one. */
  conclude(): string[] {
    if (this.faults.length === 0) return this.format(this.cautions);
    const cautions = this.cautions.map(({ line, cause }) => ({ line, cause: `warning: ${cause}` }));
    throw new Error(this.format([...this.faults, ...cautions]).join('\n'));
  }

  private finding(where: JsonPath | number, cause: string): Finding {
    if (typeof where === 'number') return { line: where, cause };
    return { line: this.lineOf(where), cause: where.length > 1 ? `${toDottedPath(where.slice(1))}: ${cause}` : cause };
  }

  private format(findings: Finding[]): string[] {
    const sorted = findings.toSorted((one, other) => one.line - other.line);
    return [...new Set(sorted.map(({ line, cause }) => `${this.file}:${line}: ${cause}`))];
  }
}
