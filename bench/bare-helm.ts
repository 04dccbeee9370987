import { execFile } from 'node:child_process';
import { TUNING } from '../src/helm/binary.ts';
import type { Arena } from './arena.ts';
import { valuesWith, type Contender } from './contender.ts';
import type { Site } from './fleet.ts';
import { cpuOf } from './processes.ts';

/** The floor: helm, tuned, with no operator. It writes no status and repairs nothing. */
export class BareHelm implements Contender {
  readonly concurrency: number;
  private readonly running = new Set<number>();
  private readonly flags = ['--values=-', '--disable-openapi-validation'];

  constructor(private readonly arena: Arena) {
    this.concurrency = arena.options.floorConcurrency;
  }

  async start(): Promise<void> {
    const version = await this.helm(['version', '--short']);
    if (!version.startsWith('v3.')) this.flags.push('--server-side=false');
  }

  async stop(): Promise<void> {}

  install(site: Site): Promise<unknown> {
    return this.apply(['install'], site, 'first');
  }

  edit(site: Site, stamp: string): Promise<unknown> {
    return this.apply(['upgrade', '--reset-values', '--history-max=10'], site, stamp);
  }

  isInstalled(site: Site): boolean {
    return this.arena.fleet.revisionOf(site) > 0;
  }

  pids(): number[] {
    return [...this.running];
  }

  /** Helm is the only child of this process that ends while a phase runs. */
  cpuSeconds(): number {
    return cpuOf(process.pid).ended;
  }

  private apply(verb: string[], { name, namespace }: Site, stamp: string): Promise<string> {
    const args = [...verb, name, this.arena.project.chart, `--namespace=${namespace}`, ...this.flags];
    return this.helm(args, JSON.stringify(valuesWith(stamp)));
  }

  private helm(args: string[], input?: string): Promise<string> {
    const { project, environment, signal } = this.arena;
    return new Promise((resolve, reject) => {
      const options = { env: { ...environment, ...TUNING }, signal };
      const { pid = 0, stdin } = execFile(project.helm, args, options, (error, stdout) => {
        this.running.delete(pid);
        if (error) reject(error);
        else resolve(stdout);
      });
      this.running.add(pid);
      stdin?.on('error', reject).end(input);
    });
  }
}
